import { useFormSchemas, useSubmitSpec } from "../api/service";
import type { ExperimentSpec, Run } from "../api/types";
import { ErrorBanner } from "../components/Banner";
import { DraftForm } from "../forms/Form";
import { findSchema, type FormValues } from "../forms/jsonSchema";
import { getSetting } from "../forms/settings";
import { SpecFields } from "../forms/SpecFields";
import { useDraft } from "../forms/useDraft";
import { getRunKind } from "../run/kinds";
import { listSettingPaths, locateIssues, omitExperimentFields, toSpecFields, type Axis } from "./grid";
import { GridFields } from "./GridFields";

/** A form for an experiment that runs every combination of some settings. It starts from the settings of `baseSpec`. */
export function GridForm({ baseSpec }: { baseSpec: Run["spec"] }) {
  const { kind } = baseSpec;
  const { data: schemas, error } = useFormSchemas();
  const initial = {
    name: "Untitled experiment",
    seeds: "10",
    base: omitExperimentFields<unknown>(baseSpec),
    axes: [getRunKind(baseSpec).grid!] as Axis[],
  };
  const [form, setForm, draft] = useDraft(`grid ${kind}`, initial);
  const submit = useSubmitSpec({ draft });
  if (!schemas) return <ErrorBanner error={error} />;
  const update = (changes: Partial<typeof form>) => setForm({ ...form, ...changes });
  const schema = { properties: omitExperimentFields(findSchema(schemas.specs, kind)?.properties) };
  const base: FormValues = { ...form.base, kind };
  const submitGrid = () => submit.mutate({ ...toSpecFields(form), base } as ExperimentSpec);
  const located = locateIssues(submit.error, form.axes);
  return (
    <DraftForm draft={draft} request={submit} submitLabel="Run the grid" onSubmit={submitGrid}>
      <GridFields
        values={form}
        settings={listSettingPaths(form.base, schema)}
        hasDatasets={getSetting(base, "environment.kind") === "dataset"}
        error={located}
        onChange={update}
      />
      <h3>Settings for all variants</h3>
      <SpecFields
        kind={kind}
        schema={schema}
        values={form.base}
        onChange={(values) => update({ base: values })}
        path={["base"]}
        error={located}
        draftName={draft.name}
      />
    </DraftForm>
  );
}
