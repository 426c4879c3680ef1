import { useId } from "react";
import { Link, useSearchParams } from "react-router";
import { useRun } from "../api/runs";
import { useFormSchemas, usePresetGuides, usePresets, useSubmitSpec } from "../api/service";
import type { AnySpec } from "../api/types";
import { Banner, ErrorBanner } from "../components/Banner";
import { Loading } from "../components/Loading";
import { PageHeader } from "../components/PageHeader";
import { formatDuration } from "../format";
import { CopyRequestButtons } from "../forms/CopyRequestButtons";
import { DraftForm } from "../forms/Form";
import { findSchema, getDefaults, getSchemaKind, type FormValues } from "../forms/jsonSchema";
import { SpecFields } from "../forms/SpecFields";
import { useDraft } from "../forms/useDraft";
import { getRunKind } from "../run/kinds";
import { newRunPath } from "../urls";

/**
 * The form for a new run. The query string chooses its initial values:
 * - `preset=NAME` starts from a preset, which is the default;
 * - `clone=ID` copies the settings of a run, and `reuse=ID` also reuses its trained encoder;
 * - `kind=KIND` with `id`, or with `features` and `layout`, starts from the defaults for that environment. A parameter
 *   that is named after a kind of run, such as `agent`, selects that kind, and `hidden` names a probe's columns.
 */
export function NewRunPage() {
  const [query] = useSearchParams();
  const runId = query.get("reuse") || query.get("clone");
  return (
    <>
      <PageHeader title="New run" />
      {runId ? (
        <FromRun id={runId} reuseEncoder={Boolean(query.get("reuse"))} />
      ) : query.get("kind") ? (
        <FromEnvironment />
      ) : (
        <FromPreset />
      )}
    </>
  );
}

function FromPreset() {
  const [query, setQuery] = useSearchParams();
  const { data: allPresets = {}, error } = usePresets();
  const presets = Object.entries(allPresets).flatMap(([name, spec]) =>
    spec.kind === "experiment" ? [] : { name, spec },
  );
  const presetName = query.get("preset") ?? presets[0]?.name ?? "";
  const preset = presets.find(({ name }) => name === presetName);
  const guide = usePresetGuides().data?.[presetName];
  const selectId = useId();
  return (
    <>
      <ErrorBanner error={error} />
      <div className="row lead">
        <label htmlFor={selectId}>Preset</label>
        <select id={selectId} value={presetName} onChange={({ target }) => setQuery({ preset: target.value })}>
          {[...Map.groupBy(presets, ({ spec }) => getRunKind(spec).presetGroup)].map(([label, group]) => (
            <optgroup key={label} label={label}>
              {group.map(({ name, spec }) => (
                <option key={name} value={name}>
                  {spec.name}
                </option>
              ))}
            </optgroup>
          ))}
        </select>
        {guide && `${guide.about} It takes about ${formatDuration(guide.seconds)}.`}
        <Link className="controls" to={newRunPath({ kind: "agent-run", probe: "", name: "Untitled probe" })}>
          Probe an agent or a log instead
        </Link>
      </div>
      {preset && <SpecForm key={presetName} initial={preset.spec} />}
    </>
  );
}

function FromRun({ id, reuseEncoder }: { id: string; reuseEncoder: boolean }) {
  const { data: run, error } = useRun(id);
  if (!run) return <Loading error={error} />;
  const { spec } = run;
  let initial: FormValues = spec;
  let introduction = `This run starts with the settings of “${spec.name}”.`;
  if (reuseEncoder) {
    if (!("encoder" in spec && "from_run" in spec.encoder)) {
      return <Banner tone="error">That run did not learn a machine, so it has no encoder to reuse.</Banner>;
    }
    initial = { ...spec, encoder: { ...spec.encoder, from_run: id } };
    introduction = `This run reuses the encoder of “${spec.name}”, so it needs no training. Do not change the environment, the collection or the seed.`;
  }
  return (
    <>
      <p className="lead wrap">{introduction}</p>
      <SpecForm initial={initial} />
    </>
  );
}

function FromEnvironment() {
  const { data: schemas, error } = useFormSchemas();
  const query = Object.fromEntries(useSearchParams()[0]);
  if (!schemas) return <Loading error={error} />;
  const schema = schemas.specs.find((spec) => getSchemaKind(spec) in query) ?? findSchema(schemas.specs, "machine");
  const { kind, id = null, features, layout, hidden, name = id ?? kind } = query;
  const defaults = getDefaults(findSchema(schema?.properties?.environment?.oneOf, kind));
  const environment = { ...defaults, kind, ...(features ? { features, layout: Number(layout) } : { id }) };
  return <SpecForm initial={{ ...getDefaults(schema), environment, name, ...(hidden && { hidden }) }} />;
}

/** The form for every setting of a spec. */
function SpecForm({ initial }: { initial: FormValues }) {
  const { data: schemas, error } = useFormSchemas();
  const [query] = useSearchParams();
  const sourceId = query.get("clone") ?? query.get("reuse") ?? query.get("id");
  const [values, setValues, draft] = useDraft(`run ${sourceId} ${initial.kind} ${initial.name}`, initial);
  const submit = useSubmitSpec({ draft });
  const schema = findSchema(schemas?.specs, initial.kind);
  if (!schema) return <Loading error={error} />;
  return (
    <DraftForm
      className="card"
      noValidate
      draft={draft}
      request={submit}
      submitLabel="Run"
      extraButtons={<CopyRequestButtons spec={values} />}
      onSubmit={() => submit.mutate(values as AnySpec)}
    >
      <SpecFields
        kind={String(initial.kind)}
        schema={schema}
        values={values}
        onChange={setValues}
        path={["body"]}
        error={submit.error}
        draftName={draft.name}
      />
    </DraftForm>
  );
}
