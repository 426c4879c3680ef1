/** The text of an edge's label and of its tooltip. */

import type { Transition } from "../api/types";
import {
  formatPercent,
  formatProbability,
  formatShort,
  formatWait,
  shortenNames,
  truncateMiddle,
  wrapWords,
} from "../format";
import { sum } from "../math";

const MAX_OUTCOMES_PER_LABEL = 3;
// An outcome and its actions take two lines or more, so fewer of them are listed.
const MAX_OUTCOMES_WITH_ACTIONS = 2;
const MAX_TOOLTIP_LINES = 12;
const MAX_LABEL_TEXT_LENGTH = 36;
// Short lines keep long chains of states, and the labels of self-loops, from crowding each other.
const ACTION_WRAP_LENGTH = 13;
// In a flow diagram whose path has at most this many steps, there is room for two lines in each label.
export const MAX_WRAPPED_STEPS = 9;

export interface LabelOptions {
  /** The reward that labels leave out. */
  defaultReward: number;
  /** This is false when states are merged, because a group of states has no transition probabilities of its own. */
  showProbabilities: boolean;
  /** The unit of the transitions' waits, if they have any. */
  waitUnit?: "seconds" | null;
}

const byProbability = (transitions: Transition[]) => transitions.toSorted((a, b) => b.probability - a.probability);

const formatReward = ({ reward }: Transition, { defaultReward }: LabelOptions) =>
  reward === defaultReward ? "" : `, reward ${formatShort(reward)}`;

/** Formats a transition's median wait, unless most of its steps had none, as the first event of a case has none. */
export const formatTypicalWait = (
  { wait, count }: Pick<Transition, "wait" | "count">,
  unit: "seconds" | null = null,
) => (wait && 2 * wait.count >= count ? formatWait(wait.median, unit) : undefined);

function formatMedianWait(transition: Transition, { showProbabilities, waitUnit }: LabelOptions) {
  const wait = showProbabilities && formatTypicalWait(transition, waitUnit);
  return wait ? ` [${wait}]` : "";
}

const formatProbabilitySuffix = (probability: number, { showProbabilities }: LabelOptions) =>
  probability > 1 - 1e-9 || !showProbabilities ? "" : ` : ${formatProbability(probability)}`;

function formatOutcome(transition: Transition, options: LabelOptions, maxLength: number) {
  return (
    truncateMiddle(transition.observation ?? "stop", maxLength) +
    formatReward(transition, options) +
    formatProbabilitySuffix(transition.probability, options) +
    formatMedianWait(transition, options)
  );
}

/** Formats a probability as a whole percentage, which is never rounded to impossible or certain. */
export function formatWholePercent(probability: number): string {
  if (probability > 0 && probability < 0.005) return "<1%";
  return probability < 1 && probability >= 0.995 ? ">99%" : formatPercent(probability, 0);
}

/**
 * Returns the lines of an edge's label: the most likely outcomes, each under the actions that lead to it. If they are
 * too many, each action's outcomes are counted instead of being listed.
 */
export function formatEdgeLabel(transitions: Transition[], options: LabelOptions): string[] {
  const sorted = byProbability(transitions);
  const describe = (transition: Transition) => formatOutcome(transition, options, MAX_LABEL_TEXT_LENGTH);
  const hasActions = sorted[0]!.action !== null;
  const maxOutcomes = hasActions ? MAX_OUTCOMES_WITH_ACTIONS : MAX_OUTCOMES_PER_LABEL;
  let outcomes = [...Map.groupBy(sorted, describe)];
  if (hasActions && outcomes.length > maxOutcomes) {
    const byAction = Map.groupBy(sorted, ({ action }) => action);
    const summarise = (transition: Transition) => {
      const row = byAction.get(transition.action)!;
      const total = sum(row.map(({ probability }) => probability));
      return row.length === 1
        ? describe(transition)
        : `${row.length} outcomes${formatProbabilitySuffix(total, options)}`;
    };
    outcomes = [...Map.groupBy(sorted, summarise)];
  }
  const lines = outcomes.slice(0, maxOutcomes).flatMap(([outcome, group]) => {
    const names = [...new Set(group.flatMap(({ action }) => action ?? []))].toSorted();
    const actions = shortenNames(names, ", ", MAX_LABEL_TEXT_LENGTH);
    const wrapLength = outcomes.length > 1 ? 2 * ACTION_WRAP_LENGTH : ACTION_WRAP_LENGTH;
    return actions ? [...wrapWords(`${actions}\u00a0/`, wrapLength), outcome] : [outcome];
  });
  const numHidden = outcomes.length - maxOutcomes;
  return numHidden > 0 ? [...lines, `and ${numHidden} more`] : lines;
}

/**
 * Returns the lines of an edge's label in a flow diagram, which names only its most likely event.
 *
 * @param isOnPath Whether the edge is a step of the usual path, which gets more room.
 * @param numSteps The length of that path.
 */
export function formatFlowLabel(transitions: Transition[], options: LabelOptions, isOnPath: boolean, numSteps: number) {
  const [first, ...others] = byProbability(transitions) as [Transition, ...Transition[]];
  const isWrapped = numSteps <= MAX_WRAPPED_STEPS;
  const maxLength = isOnPath ? 50 : isWrapped ? 28 : 20;
  const percent = options.showProbabilities && first.probability < 1 ? ` ${formatWholePercent(first.probability)}` : "";
  const details =
    formatReward(first, options) +
    percent +
    (isOnPath ? formatMedianWait(first, options).replace(/(?<=\d) /, "\u00a0") : "") +
    (others.length > 0 ? `, +${others.length}\u00a0more` : "");
  const text = dropMiddleWords(first.observation ?? "end", maxLength) + details;
  return isWrapped && text.length > 24 ? splitInHalf(text) : [text];
}

/** Returns a line for each of an edge's transitions, with its names in full. */
export function formatEdgeTooltip(transitions: Transition[], options: LabelOptions): string {
  const lines = byProbability(transitions)
    .slice(0, MAX_TOOLTIP_LINES)
    .map((t) => (t.action === null ? "" : `${t.action} / `) + formatOutcome(t, options, Infinity));
  const numHidden = transitions.length - lines.length;
  return (numHidden > 0 ? [...lines, `and ${numHidden} more`] : lines).join("\n");
}

/** Shortens a name by leaving out words before its last one, or characters if that is not enough. */
function dropMiddleWords(name: string, maxLength: number): string {
  const last = name.slice(name.lastIndexOf(" ") + 1);
  const shortened = `${wrapWords(name, maxLength - last.length - 3)[0]} … ${last}`;
  return name.length > maxLength && shortened.length <= maxLength ? shortened : truncateMiddle(name, maxLength);
}

/** Breaks text at the space that is nearest to its middle. */
function splitInHalf(text: string): string[] {
  const offsets = [...text.matchAll(/ /g)].map(({ index }) => index);
  const [cut] = offsets.toSorted((a, b) => Math.abs(2 * a - text.length) - Math.abs(2 * b - text.length));
  return cut === undefined ? [text] : [text.slice(0, cut), text.slice(cut + 1)];
}
