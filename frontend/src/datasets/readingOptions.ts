/** What the pages call the options for reading a file, and the translation of the readers' messages into those terms. */

/** The reading options. One that is missing, null or "auto" is inferred from the file. */
export type Reading = Record<string, string | null | undefined>;

/** As the value of a role's option, this says that no column has the role. */
export const NO_COLUMN = "none";

/** The options that name columns, with the most common ones first. */
export const ROLE_NAMES: Record<string, string> = {
  observation: "Observation",
  action: "Action",
  reward: "Reward",
  episode: "Episode or case",
  time: "Time",
  step: "Step number",
  terminated: "Terminated",
  truncated: "Truncated",
  next_observation: "Next observation",
  worker: "Parallel worker",
  first: "First row of episode",
  last: "Last row of episode",
  lifecycle: "Lifecycle stage",
  true_state: "True state",
  environment: "Environment",
};

interface OptionText {
  label: string;
  /** The text of each value. A value that is not listed is shown as it is. */
  choices?: Record<string, string>;
}

const OPTION_TEXTS: Record<string, OptionText> = {
  format: {
    label: "Format",
    choices: {
      table: "CSV table",
      parquet: "Parquet",
      excel: "Excel workbook",
      json: "JSON or JSON Lines",
      xes: "XES event log",
      sequence: "Sequence of symbols",
      pautomac: "PAutomaC sample",
      abbadingo: "Abbadingo sample",
      stamina: "STAMINA sample",
      aalpy: "AALpy traces",
      arrays: "NumPy arrays (.npz)",
      npy: "NumPy array (.npy)",
      hdf5: "HDF5",
      dot: "Model in DOT",
      machine: "Unifilar machine",
      pomdp: "POMDP model",
      transitions: "Transition table",
    },
  },
  encoding: { label: "Text encoding" },
  sheet: { label: "Sheet" },
  timing: { label: "Order within a row", choices: { after: "Action first", before: "Observation first" } },
  treat_as: { label: "Numeric observations", choices: { symbols: "Symbols", numbers: "Measurements" } },
  treat_actions_as: { label: "Numeric actions", choices: { symbols: "Names", numbers: "Quantities" } },
  split: { label: "Symbols", choices: { characters: "Single characters", tokens: "Separated words" } },
  starts: { label: "Episode starts", choices: { fresh: "At the system's start", midway: "While it is running" } },
  ends: { label: "Episode ends", choices: { complete: "Terminated", open: "Truncated" } },
  time_limit: { label: "Step limit of an episode" },
  pause: { label: "Pause between episodes" },
  dates: {
    label: "Order of dates",
    choices: { "day-first": "Day first", "month-first": "Month first", "year-first": "Year first" },
  },
  missing: { label: "Missing values" },
  autoreset: { label: "Autoreset mode", choices: { "next-step": "Next step", "same-step": "Same step", none: "None" } },
  axes: {
    label: "Axes of the arrays",
    choices: {
      steps: "Steps",
      "episodes-steps": "Episodes, steps",
      "steps-copies": "Steps, environments",
      "copies-steps": "Environments, steps",
    },
  },
};

export const isRole = (option: string) => Object.hasOwn(ROLE_NAMES, option);

export const isSet = (value: Reading[string]): value is string => value != null && value !== "auto";

export const getOptionLabel = (option: string) => ROLE_NAMES[option] ?? OPTION_TEXTS[option]?.label ?? option;

export function getChoiceText(option: string, value: string): string {
  if (isRole(option) && value === NO_COLUMN) return "No column";
  const choices = OPTION_TEXTS[option]?.choices ?? {};
  return Object.hasOwn(choices, value) ? choices[value]! : value;
}

const OPTION_NAMES = [...Object.keys(ROLE_NAMES), ...Object.keys(OPTION_TEXTS)].join("|");
// This matches an option's name, as in "the option time" or "set ends to", or a value, as in "to 'open'".
const MENTION = new RegExp(
  `\\b(?:the option |(?<=\\b[Ss]et |\\bor )(?=\\w+ to '))(${OPTION_NAMES})\\b|(?<=\\b(?:to|or) )'([^']+)'`,
  "g",
);

/** A message of a reader, in the page's terms. */
export interface Advice {
  text: string;
  /** The options that it mentions. */
  options: string[];
  /** The settings that it suggests. */
  fixes: [option: string, value: string][];
}

/** Rewrites a message such as "set ends to 'open'" with the names of the page's controls. */
export function translateMessage(message: string): Advice {
  const advice: Advice = { text: "", options: [], fixes: [] };
  advice.text = message.replace(MENTION, (match, name: string | undefined, value: string) => {
    if (name) {
      advice.options.push(name);
      return `${isRole(name) ? "the role " : ""}“${getOptionLabel(name)}”`;
    }
    const option = advice.options.at(-1);
    const choices = Object.keys(OPTION_TEXTS[option ?? ""]?.choices ?? {});
    if (!option || !(value === NO_COLUMN || option === "missing" || choices.includes(value))) return match;
    advice.fixes.push([option, value]);
    return `“${getChoiceText(option, value)}”`;
  });
  return advice;
}
