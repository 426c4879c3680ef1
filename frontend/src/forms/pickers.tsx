/** Drop-downs for the settings that hold the ID of a dataset or of a finished run. */

import type { ComponentProps, ReactNode } from "react";
import { api, useApiQuery } from "../api/client";
import { useDatasets } from "../api/datasets";
import { describeContents } from "../datasets/contents";
import { formatDateTime } from "../format";

const MAX_CHOICES = 100;

type PickerProps = ComponentProps<"select"> & { value: string };

/** The picker of each such setting, by its dotted path. The path of an environment's setting includes its kind. */
export const PICKERS: Record<string, (props: PickerProps) => ReactNode> = {
  "environment.dataset.id": DatasetPicker,
  "environment.agent-run.id": (props) => <RunPicker kind="agent" {...props} />,
  "environment.pixel-run.id": (props) => <RunPicker kind="pixel-agent" {...props} />,
  "encoder.from_run": (props) => <RunPicker kind="machine" {...props} />,
};

export function DatasetPicker(props: PickerProps) {
  const datasets = useDatasets({ limit: MAX_CHOICES }).data?.datasets ?? [];
  const choices = datasets.map(({ id, name, preview }) => ({ id, name, detail: describeContents(preview) }));
  return <IdSelect choices={choices} {...props} />;
}

function RunPicker({ kind, ...props }: PickerProps & { kind: string }) {
  const query = { kind, status: "succeeded", limit: MAX_CHOICES } as const;
  const runs = useApiQuery(["runs", query], () => api.GET("/api/v1/runs", { params: { query } })).data?.runs ?? [];
  const choices = runs.map(({ id, spec, created_at }) => ({ id, name: spec.name, detail: formatDateTime(created_at) }));
  return <IdSelect choices={choices} {...props} />;
}

/** Lists the latest items. A value that is not among them is shown as its ID, so that the form shows what it sends. */
function IdSelect({ choices, ...props }: PickerProps & { choices: { id: string; name: string; detail: string }[] }) {
  return (
    <select {...props}>
      <option value="">None chosen</option>
      {props.value && !choices.some(({ id }) => id === props.value) && <option>{props.value}</option>}
      {choices.map(({ id, name, detail }) => (
        <option key={id} value={id}>
          {`${name} (${id.slice(0, 6)}, ${detail})`}
        </option>
      ))}
    </select>
  );
}
