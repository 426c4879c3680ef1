/** The sentences that explain a graph. They are derived from what it holds, so they never promise more. */

import { formatShort, joinSentences } from "../format";
import { getEdgeKey, type Graph } from "../graph/graph";

/** Explains the highlighted path and any impossible steps. */
export function describeMarks({ edges }: Graph, pathEdges: Set<string>, pathName: string): string {
  const numDrawn = edges.filter((edge) => pathEdges.has(getEdgeKey(edge))).length;
  return joinSentences(
    numDrawn > 0 && numDrawn === pathEdges.size && `The orange line is ${pathName}.`,
    numDrawn > 0 && numDrawn < pathEdges.size && `The orange line is the part of ${pathName} that the filters leave.`,
    edges.some(({ isImpossible }) => isImpossible) &&
      "A dashed red line is a step that the machine rules out, and leads to a guess at the next state.",
  );
}

interface Notation {
  hasActions: boolean;
  hasWaits?: boolean;
  isMerged?: boolean;
  /** The reward that labels leave out. */
  defaultReward: number;
}

/** Explains the labels, the widths and the outlines. */
export function describeNotation(graph: Graph, { hasActions, hasWaits, isMerged, defaultReward }: Notation): string {
  const { hasEdgeLabels, edges, startNodes, nodes } = graph;
  const subject = hasActions ? "“action / observation”" : "the observation";
  return joinSentences(
    hasEdgeLabels && `Each edge shows ${subject}${isMerged ? "" : ", and its probability if that is not 1"}.`,
    hasEdgeLabels && hasWaits && !isMerged && "Brackets hold the median wait before the event.",
    hasEdgeLabels && defaultReward !== 0 && `The reward is ${formatShort(defaultReward)} unless another is shown.`,
    edges.some(({ traffic }) => traffic) && "Wider edges were taken more often.",
    [...startNodes].some((node) => nodes.has(node)) && "A double outline marks a start state.",
    isMerged && "“+2” means that two other states are merged into a state.",
  );
}
