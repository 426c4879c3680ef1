import { useState } from "react";
import { ApiError } from "../api/client";
import { useUpload } from "../api/datasets";
import { useSchemas } from "../api/queries";
import { Trouble } from "../components/Trouble";
import { Fields } from "../form/Fields";
import type { Values } from "../form/schema";

// A browser reports a refused upload as a broken connection, so the size is checked here too.
const MAX_BYTES = 200_000_000;

export function UploadForm({ initial = {} }: { initial?: Values }) {
  const { data: schemas } = useSchemas();
  const [file, setFile] = useState<File>();
  const [inputs, setInputs] = useState<File>();
  const [reading, setReading] = useState(initial);
  const upload = useUpload();
  const problems = upload.error instanceof ApiError ? upload.error.problems : [];
  const tooLarge = (file?.size ?? 0) + (inputs?.size ?? 0) > MAX_BYTES;
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (file) upload.mutate({ file, inputs, reading });
      }}
    >
      <div className="row">
        <input type="file" aria-label="File" onChange={(e) => setFile(e.target.files?.[0])} />
        <button className="primary" disabled={!file || tooLarge || upload.isPending}>
          {upload.isPending ? "Reading…" : "Upload"}
        </button>
      </div>
      {tooLarge && <Trouble error={new ApiError(413, "the limit on an upload is 200 MB")} />}
      <Trouble error={upload.error} />
      <details open={upload.isError || undefined}>
        <summary>How to read it</summary>
        <p className="note">{schemas?.Reading?.description}</p>
        {schemas?.Reading && (
          <Fields
            schema={schemas.Reading}
            values={reading}
            onChange={setReading}
            path={["body", "reading"]}
            context={{ schemas, problems }}
          />
        )}
        <label className="row spaced">
          Inputs, for a sequence that answers another
          <input type="file" onChange={(e) => setInputs(e.target.files?.[0])} />
        </label>
      </details>
    </form>
  );
}
