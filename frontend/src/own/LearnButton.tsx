import { Link } from "react-router";
import type { RunSpec } from "../api/client";
import { useSubmit } from "../api/queries";
import { Trouble } from "../components/Trouble";

interface Props {
  kind: "dataset" | "gymnasium";
  id: string;
  name: string;
  /** Whether an agent can act in it, as it cannot in a log. */
  playable: boolean;
}

export function LearnButton({ kind, id, name, playable }: Props) {
  const submit = useSubmit();
  // The service fills in the defaults.
  const spec = { name, environment: { kind, id } } as RunSpec;
  return (
    <>
      <button className="primary" disabled={submit.isPending} onClick={() => submit.mutate(spec)}>
        Learn its machine
      </button>
      <Link to={`/new?${new URLSearchParams({ kind, id, name })}`}>Change the settings first</Link>
      {playable && <Link to={`/new?${new URLSearchParams({ kind, id, name, agent: "" })}`}>Train an agent</Link>}
      <Trouble error={submit.error} />
    </>
  );
}
