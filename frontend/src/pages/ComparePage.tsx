import { parseAsString, useQueryStates } from "nuqs";
import { useRun } from "../api/queries";
import { Waiting } from "../components/Trouble";
import { Comparison } from "../compare/Comparison";
import { RunChooser } from "../compare/RunChooser";

const VIEW = { first: parseAsString, second: parseAsString };

export function ComparePage() {
  const [{ first, second }, change] = useQueryStates(VIEW);
  return (
    <>
      <title>Compare · Unifilar</title>
      <h1>Compare two runs</h1>
      <p className="lead">Their curves, the settings that differ, and whether they learned the same machine.</p>
      <div className="columns">
        <RunChooser title="Run A" id={first} onChoose={(id) => void change({ first: id })} />
        <RunChooser title="Run B" id={second} onChoose={(id) => void change({ second: id })} />
      </div>
      {first && second && <Both first={first} second={second} />}
    </>
  );
}

function Both({ first, second }: { first: string; second: string }) {
  const [a, b] = [useRun(first), useRun(second)];
  if (a.data && b.data) return <Comparison key={first + second} runs={[a.data, b.data]} />;
  // Each chooser says what is wrong with its own run.
  return !a.error && !b.error && <Waiting error={null} />;
}
