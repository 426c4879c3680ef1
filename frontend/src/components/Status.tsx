import type { Run } from "../api/client";

export function Status({ run }: { run: Run }) {
  return <span className={`status ${run.status}`}>{run.status}</span>;
}
