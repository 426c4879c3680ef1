import type { AgentResult } from "../api/client";
import { Tile } from "../components/Tile";
import { counted, figure } from "../format";

export function ReturnTiles({ result, episodes }: { result: AgentResult; episodes: number }) {
  return (
    <>
      <Tile name="Mean return" value={figure(result.mean_return)}>
        ± {figure(result.return_error)} standard error, over {counted(episodes, "test episode")} of this one seed
      </Tile>
      {result.random_return != null && (
        <Tile name="Random play" value={figure(result.random_return)}>
          ± {figure(result.random_error)}, from the same starts
        </Tile>
      )}
      {result.views != null && (
        <Tile name="Views of the grid" value={figure(result.views)}>
          Each was read as a symbol, since random play seldom found a new one
        </Tile>
      )}
    </>
  );
}
