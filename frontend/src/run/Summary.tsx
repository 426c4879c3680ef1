import type { Result } from "../api/client";
import { Remarks } from "../components/Remarks";
import { Tile } from "../components/Tile";
import { counted, fixed } from "../format";

const METHODS = [
  ["dijkstra", "Dijkstra's return"],
  ["value_iteration", "Value iteration's return"],
  ["dqn", "DQN's return"],
  ["point_based", "Return, planned on the generator"],
  ["random", "Random play"],
] as const;

export function Summary({ result }: { result: Result }) {
  const { truth, verdict, data, true_states: told } = result;
  const source = counted(data.episodes, data.recording ? "recording" : "episode");
  return (
    <>
      <dl className="tiles">
        <Tile name="Causal states" value={String(result.states)}>
          {result.states_before_minimising} before minimising
        </Tile>
        {verdict.advice && (
          <Tile name="To predict, use" value={verdict.advice.use === "machine" ? "The machine" : "The generator"}>
            {verdict.advice.use === "machine" ? "a generator is not clearly better" : `it has ${counted(verdict.advice.hidden_states, "hidden state")}`}
          </Tile>
        )}
        {truth && (
          <Tile name="True machine" value={truth.exact ? "Exact" : "Not exact"}>
            it has {counted(truth.states, "state")}
          </Tile>
        )}
        {told && (
          <Tile name="True state told" value={`${fixed(100 * told.agreement, 1)}%`}>
            of held-out steps; {fixed(100 * told.last_observation, 1)}% by the last observation
          </Tile>
        )}
        {METHODS.filter(([method]) => result.returns[method] != null).map(([method, name]) => (
          <Tile key={method} name={name} value={fixed(result.returns[method], 2)}>
            ± {fixed(result.return_errors[method], 2)} standard error
            <br />
            {fixed(result.discounted_returns[method], 2)} ±{" "}
            {fixed(result.discounted_return_errors[method], 2)} at&nbsp;γ&nbsp;=&nbsp;{result.discount}
          </Tile>
        ))}
        <Tile name="Steps learned from" value={data.steps.toLocaleString("en")}>
          in {source}
        </Tile>
      </dl>
      <Remarks notes={result.reading?.notes} warnings={verdict.warnings.map(({ message }) => message)} />
    </>
  );
}
