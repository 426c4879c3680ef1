/** The pages on which the user chooses how to read a new file, or the file of an existing dataset. */

import { useParams } from "react-router";
import { useDataset, useUpload } from "../api/datasets";
import { LoadingPage } from "../components/Loading";
import { ReadingEditor } from "../datasets/ReadingEditor";
import type { Reading } from "../datasets/readingOptions";

export function UploadPage() {
  const { id = "" } = useParams();
  const { data: upload, error } = useUpload(id);
  if (!upload) return <LoadingPage error={error} />;
  return <ReadingEditor key={id} source={{ collection: "uploads", id }} name={upload.name} initial={{}} />;
}

export function RereadPage() {
  const { id = "" } = useParams();
  const { data: dataset, error } = useDataset(id);
  if (!dataset) return <LoadingPage error={error} />;
  const initial = dataset.reading as Reading;
  return <ReadingEditor key={id} source={{ collection: "datasets", id }} name={dataset.name} initial={initial} />;
}
