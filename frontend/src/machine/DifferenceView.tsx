import type { Difference } from "../api/types";
import { WithDetail } from "../components/WithDetail";
import { formatCount, formatNumber, formatProbability, formatShort, joinSentences } from "../format";
import { DataTable, type Columns } from "../tables/DataTable";
import { HistorySteps } from "./HistorySteps";

const MAX_LISTED_OUTCOMES = 8;
const STRENGTH_WARNINGS: Partial<Record<Difference["strength"], string>> = {
  unsupported: "Too little of the data follows this history to rule out sampling error.",
  slight: "This difference is within sampling error.",
};

type Outcome = Difference["outcomes"][number];

const formatOutcome = ({ observation, reward, ends }: Outcome, hasRewards: boolean) =>
  `${observation ?? "no observation"}${hasRewards ? `, reward ${formatShort(reward)}` : ""}${ends ? ", terminal" : ""}`;

/** Tells someone who plays an experiment from one of two states which outcome tells them apart. */
export function describeWhatToWatch({ history, outcomes }: Difference, states: number[]): string {
  const [outcome] = outcomes;
  if (!outcome) return "";
  const name = formatOutcome(
    outcome,
    outcomes.some(({ reward }) => reward !== 0),
  );
  const probabilities = outcome.probabilities.map(
    (probability, side) =>
      `${probability === null ? "unknown" : formatProbability(probability)} from state ${states[side]}`,
  );
  const earlier = history.steps.map(({ observation }) => observation).join(" › ");
  return joinSentences(
    `Watch whether the last step gives “${name}”. Its probability is ${probabilities.join(", and ")}.`,
    earlier && `That holds if the earlier steps give “${earlier}”.`,
  );
}

/**
 * Shows an experiment that distinguishes two states or two machines: a history, an action, and the distribution over
 * outcomes that each of them then predicts. `names` holds the headings of the two distributions.
 */
export function DifferenceView({ difference, names }: { difference: Difference; names: [string, string] }) {
  const { history, opening: differsAtStart, action, outcomes, tries, strength, success } = difference;
  const hasRewards = [...outcomes, ...history.steps].some(({ reward }) => reward !== 0);
  const hasHistory = history.steps.length > 0 || history.opening !== null;
  const probability = history.probability ?? 1;
  const lowerBound = probability < 1 && ` with a probability of at least ${formatShort(Math.min(probability, 0.999))}`;
  const numHidden = outcomes.length - MAX_LISTED_OUTCOMES;

  let instruction = (
    <>
      {hasHistory ? "Then take" : "Take"} <strong>{action}</strong>, and observe the outcome:
    </>
  );
  if (action === null) instruction = <>Observe the next symbol:</>;
  if (differsAtStart) instruction = <>Look at the first observation:</>;

  const probabilityColumns: Columns<Outcome> = names.map((name, side) => ({
    header: <WithDetail text={name} detail={`(n = ${formatNumber(tries[side]!)})`} />,
    className: "number",
    cell: ({ probabilities }) => (probabilities[side] == null ? "never tried" : formatProbability(probabilities[side])),
  }));
  const columns: Columns<Outcome> = [
    { header: "Outcome", className: "wrap", cell: (outcome) => formatOutcome(outcome, hasRewards) },
    ...probabilityColumns,
  ];
  return (
    <>
      {hasHistory && <p className="note">Follow this history, which both allow{lowerBound}:</p>}
      {hasHistory && <HistorySteps history={history} showRewards={hasRewards} />}
      <p className="wrap space-above">{instruction}</p>
      <DataTable label="Predicted outcomes" columns={columns} rows={outcomes.slice(0, MAX_LISTED_OUTCOMES)} />
      {numHidden > 0 && (
        <p className="note">The table omits {formatCount(numHidden, "outcome")} with a smaller difference.</p>
      )}
      {strength === "clear" && success !== null && (
        <p className="note">A single trial distinguishes them with probability {formatProbability(success)}.</p>
      )}
      {STRENGTH_WARNINGS[strength] && <p className="warning-text">{STRENGTH_WARNINGS[strength]}</p>}
    </>
  );
}
