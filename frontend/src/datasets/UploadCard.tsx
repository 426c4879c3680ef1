import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { useUploadFile } from "../api/datasets";
import { ErrorBanner } from "../components/Banner";
import { Card } from "../components/Card";
import { FileInput } from "../components/inputs";

const NOTE =
  "Upload a table (CSV, Excel, Parquet, JSON Lines), an event log (XES), sequences, arrays (.npz, HDF5), or a model " +
  "to simulate (.POMDP, .dot). You will see its first rows, and how it is read, before anything runs.";

/** Uploads a file as soon as it is chosen or dropped, and then opens the page that asks how to read it. */
export function UploadCard({ children }: { children?: ReactNode }) {
  const navigate = useNavigate();
  const upload = useUploadFile();
  const send = (file: File) => upload.mutate(file, { onSuccess: ({ id }) => navigate(`/uploads/${id}`) });
  return (
    <div className="needs-write upload">
      <Card title="Use your own data" note={NOTE}>
        <div className="drop-zone">
          <FileInput label="File" disabled={upload.isPending} onChoose={send} />
          <span className="button primary">{upload.isPending ? "Uploading…" : "Choose a file"}</span>
          <span className="muted">or drop it here</span>
        </div>
        <ErrorBanner error={upload.error} />
        {children}
      </Card>
    </div>
  );
}
