import { useState } from "react";
import { useSearchParams } from "react-router";
import { ApiError, type RunSpec } from "../api/client";
import { usePresets, useRun, useSchemas, useSubmit } from "../api/queries";
import { Trouble } from "../components/Trouble";
import { Fields } from "../form/Fields";
import { PresetPicker } from "../form/PresetPicker";
import { defaultsOf, kindOf, type Values } from "../form/schema";

const SCHEMA_NAMES: Record<string, string> = { agent: "AgentSpec", "pixel-agent": "PixelSpec", invariance: "InvarianceSpec", misa: "MisaSpec" };

export function NewRun() {
  const [query] = useSearchParams();
  const [source, kind, id, features] = ["reuse", "kind", "id", "features"].map((name) => query.get(name));
  const settings = features ? { features, layout: Number(query.get("layout")) } : { id };
  const own = kind && <FromOwn environment={{ kind, ...settings }} name={query.get("name") ?? id ?? kind} />;
  return (
    <>
      <title>New run · Unifilar</title>
      <h1>New run</h1>
      {source ? <FromRun id={source} /> : own || <FromPreset />}
    </>
  );
}

function FromPreset() {
  const [query, setQuery] = useSearchParams();
  const { data: all = {}, error } = usePresets();
  const presets = Object.fromEntries(Object.entries(all).filter(([, spec]) => spec.kind !== "experiment"));
  const name = query.get("preset") ?? Object.keys(presets)[0] ?? "";
  const spec = presets[name];
  return (
    <>
      <Trouble error={error} />
      <div className="row lead">
        <PresetPicker presets={presets} value={name} onChange={(preset) => setQuery({ preset })} />
      </div>
      {spec && <SpecForm key={name} initial={spec} />}
    </>
  );
}

function FromRun({ id }: { id: string }) {
  const { data: run, error } = useRun(id);
  if (run?.spec.kind !== "machine") return <Trouble error={error} />;
  return (
    <>
      <p className="lead">
        This run reuses the encoder of “{run.spec.name}”, so it needs no training. Keep the
        environment, the collection and the seed as they are.
      </p>
      <SpecForm initial={{ ...run.spec, encoder: { ...run.spec.encoder, from_run: id } }} />
    </>
  );
}

function FromOwn({ environment, name }: { environment: Values; name: string }) {
  const { data: schemas, error } = useSchemas();
  const [query] = useSearchParams();
  const schema = schemas?.[Object.entries(SCHEMA_NAMES).find(([kind]) => query.has(kind))?.[1] ?? "RunSpec"];
  if (!schemas || !schema) return <Trouble error={error} />;
  const own = Object.values(schemas).find((option) => kindOf(option) === environment.kind);
  const whole = { ...defaultsOf(own ?? {}), ...environment };
  return <SpecForm initial={{ ...defaultsOf(schema), environment: whole, name }} />;
}

function SpecForm({ initial }: { initial: Values }) {
  const { data: schemas, error } = useSchemas();
  const [values, setValues] = useState<Values>(initial);
  const submit = useSubmit();
  const schema = schemas?.[SCHEMA_NAMES[String(initial.kind)] ?? "RunSpec"];
  if (!schemas || !schema) return <Trouble error={error} />;
  const problems = submit.error instanceof ApiError ? submit.error.problems : [];
  return (
    <form
      className="card"
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        submit.mutate(values as RunSpec);
      }}
    >
      <Fields
        schema={schema}
        values={values}
        onChange={setValues}
        path={["body"]}
        context={{ schemas, problems }}
      />
      {problems.length ? (
        <p className="banner bad">The run was not started. See the marked settings above.</p>
      ) : (
        <Trouble error={submit.error} />
      )}
      <button className="primary" disabled={submit.isPending}>
        Run
      </button>
    </form>
  );
}
