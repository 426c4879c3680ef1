import { ApiError } from "../api/errors";
import { useExperiment } from "../api/experiments";
import { useRun } from "../api/runs";
import { useFormSchemas, useSubmitSpec } from "../api/service";
import type { Experiment, ExperimentSpec } from "../api/types";
import { Card } from "../components/Card";
import { Loading } from "../components/Loading";
import { DraftForm } from "../forms/Form";
import { findSchema } from "../forms/jsonSchema";
import { useDraft } from "../forms/useDraft";
import { formatSeeds, listSettingPaths, locateIssues, omitExperimentFields, toAxes, toSpecFields } from "./grid";
import { GridFields } from "./GridFields";

/** Runs a modified copy of an experiment. */
export function CloneCard({ id }: { id: string }) {
  const { data: experiment, error } = useExperiment(id);
  const note = experiment && `This starts with the settings of “${experiment.name}”.`;
  return (
    <Card title="Clone an experiment" note={note}>
      {experiment ? <CloneForm experiment={experiment} /> : <Loading error={error} />}
    </Card>
  );
}

/** The name, the seeds and a grid of plain values have inputs. The rest of the spec is edited as JSON. */
function CloneForm({ experiment: { id, spec, table } }: { experiment: Experiment }) {
  const { name, seeds, grid, kind: _, ...rest } = spec;
  const axes = toAxes(grid);
  const json = JSON.stringify(axes ? rest : { ...rest, grid }, null, 2);
  const [form, setForm, draft] = useDraft(`clone ${id}`, { name, seeds: formatSeeds(seeds), axes: axes ?? [], json });
  const submit = useSubmitSpec({ draft });
  // The spec of one of its runs has every setting that could be varied.
  const runSpec = useRun(table[0]!.runs[0]!.run!).data?.spec;
  const schema = findSchema(useFormSchemas().data?.specs, runSpec?.kind);
  const { fields, error } = parseFields(form.json);
  const submitClone = () => {
    const inputs = toSpecFields(form);
    submit.mutate({ ...fields, ...inputs, grid: { ...fields?.grid, ...inputs.grid } } as ExperimentSpec);
  };
  return (
    <DraftForm
      draft={draft}
      request={error ? { error, isPending: false } : submit}
      submitLabel="Run the clone"
      canSubmit={!error}
      onSubmit={submitClone}
    >
      <GridFields
        values={form}
        settings={axes ? listSettingPaths(omitExperimentFields<unknown>(runSpec), schema) : []}
        hasDatasets={runSpec?.environment.kind === "dataset"}
        error={locateIssues(submit.error, form.axes)}
        onChange={(changes) => setForm({ ...form, ...changes })}
      />
      <details className="more-settings">
        <summary>Variants and shared settings, as JSON</summary>
        <textarea
          className="spec"
          aria-label="Rest of the spec"
          rows={18}
          spellCheck={false}
          value={form.json}
          onChange={({ target }) => setForm({ ...form, json: target.value })}
        />
      </details>
    </DraftForm>
  );
}

function parseFields(text: string): { fields?: Partial<ExperimentSpec>; error?: Error } {
  try {
    return { fields: JSON.parse(text) };
  } catch (error) {
    return { error: new ApiError(422, `The spec is not valid JSON: ${(error as Error).message}`) };
  }
}
