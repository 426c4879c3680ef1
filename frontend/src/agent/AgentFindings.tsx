import type { AgentResult, AgentSpec, Run } from "../api/client";
import { Remarks } from "../components/Remarks";
import { Tile } from "../components/Tile";
import { counted, figure } from "../format";
import { Workbench } from "../machine/Workbench";
import { CurveCards } from "../run/CurveCards";
import { EpisodesCard } from "./EpisodesCard";
import { ReturnTiles } from "./ReturnTiles";

interface Props {
  run: Run;
  spec: AgentSpec;
  result: AgentResult;
}

export function AgentFindings({ run, spec, result }: Props) {
  return (
    <>
      <dl className="tiles">
        <ReturnTiles result={result} episodes={spec.evaluation.episodes} />
        <Tile name="Discounted return" value={figure(result.discounted_return)}>
          at&nbsp;γ&nbsp;=&nbsp;{result.discount}
        </Tile>
        <Tile name="Steps of training" value={result.steps.toLocaleString("en")}>
          in {counted(result.episodes, "episode")}
          {result.encoder_episodes > 0 &&
            `, of which ${result.encoder_episodes.toLocaleString("en")} were for the encoder`}
        </Tile>
        {result.states !== null && (
          <Tile name="Causal states" value={String(result.states)}>
            by the {spec.encoder.discretiser ?? "evidence"} discretiser
          </Tile>
        )}
      </dl>
      <Remarks warnings={result.warnings} />
      <CurveCards run={run} />
      {spec.evaluation.recorded > 0 && <EpisodesCard id={run.id} />}
      {result.states !== null && <Workbench id={run.id} />}
    </>
  );
}
