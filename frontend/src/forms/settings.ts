/** What the forms call the settings of a run, which of them they show first, and which apply. Keys are dotted paths. */

import type { FormValues, JsonSchema } from "./jsonSchema";

/** The settings whose name in a spec would not explain itself. */
export const SETTING_NAMES: Record<string, string> = {
  seconds: "Time limit in seconds",
  states: "Number of hidden states",
  episodes: "Episodes",
  "collection.steps": "Steps to collect",
  "collection.episodes": "Random episodes",
  "collection.max_steps": "Episode step limit",
  max_steps: "Episode step limit",
  "encoder.hidden": "Hidden units",
  "encoder.updates": "Gradient updates",
  updates: "Gradient updates",
  "encoder.from_run": "Encoder to reuse",
  "encoder.size": "Embedding size",
  "encoder.order": "Training order",
  "encoder.offline_share": "Offline fraction of the budget",
  "encoder.grids": "Encoding of grids",
  discount: "Discount factor γ",
  "analysis.discount": "Discount factor γ",
  num_envs: "Parallel environments",
  train_freq: "Environment steps per update",
  burn_in: "Burn-in steps",
  buffer_size: "Replay buffer size",
  sampler: "Replay sampler",
  learning_starts: "Steps before learning starts",
  tau: "Target update rate τ",
  losses: "Loss weights",
  history: "History length",
  checkpoint_seconds: "Checkpoint interval in seconds",
  "memory.hidden": "Hidden units",
  "memory.latent": "Latent dimension",
  "head.hidden": "Hidden units",
  "head.td_lambda": "TD(λ) parameter",
  "head.huber": "Huber loss",
  "head.target_epsilon": "Expected-SARSA ε",
  "head.monte_carlo_weight": "Monte Carlo weight",
  "head.n_steps": "n-step return length",
  "exploration.fraction": "Exploration fraction",
  "exploration.final_epsilon": "Final ε",
  "exploration.go_explore": "Go-Explore fraction",
  "exploration.action_repeats": "Extended ε-greedy fraction",
  "optimiser.beta2": "Adam β₂",
  "optimiser.epsilon": "Adam ε",
  "optimiser.max_grad_norm": "Maximum gradient norm",
  "optimiser.final_rate_factor": "Final learning rate factor",
  "evaluation.every": "Evaluation interval in steps",
  "evaluation.curve_episodes": "Episodes per curve point",
  "evaluation.recorded": "Recorded episodes",
  "evaluation.epsilon": "Evaluation ε",
  alpha: "Significance level α",
  test: "Invariance test",
  side: "Image size",
  points: "Keypoints",
  environments: "Training environments",
  hidden: "Columns of the hidden vector",
  "environment.dataset.id": "Dataset",
  "environment.agent-run.id": "Agent",
  "environment.pixel-run.id": "Agent",
  "environment.gymnasium.id": "Environment ID",
};

/** Returns the label of a setting. A title that was generated from a name, such as "Batch Size", gets sentence case. */
export function getSettingName(setting: string, { title = setting }: JsonSchema): string {
  return SETTING_NAMES[setting] ?? title.replace(/ [A-Z][a-z]+\b/g, (word) => word.toLowerCase());
}

/** For each kind of run, the settings that its form shows at once, beside the environment. */
export const MAIN_SETTINGS: Record<string, string[]> = {
  machine: ["name", "learner", "collection.steps", "states", "seconds", "seed"],
  agent: ["name", "method", "input", "episodes", "steps", "learning_rate", "seed", "gpu"],
  "pixel-agent": ["name", "method", "steps", "learning_rate", "seed", "gpu"],
  invariance: ["name", "test", "alpha", "variables", "targets", "seed"],
  misa: ["name", "goal", "variation", "environments", "steps", "seed", "gpu"],
  probe: ["name", "steps", "hidden", "seed"],
};

export function getSetting(values: FormValues, setting: string): unknown {
  return setting.split(".").reduce<unknown>((value, name) => (value as FormValues | undefined)?.[name], values);
}

export function withSetting(values: FormValues, setting: string, value: unknown): FormValues {
  const [name = "", ...rest] = setting.split(".");
  const inner = rest.length > 0 ? withSetting(values[name] as FormValues, rest.join("."), value) : value;
  return { ...values, [name]: inner };
}

/** Returns false if a setting has no effect, given the others. `isOnLog` says that the environment is a recorded log. */
export function doesApply(setting: string, kind: string, values: FormValues, isOnLog: boolean): boolean {
  const isAnyOf = (...names: string[]) => names.some((name) => `${setting}.`.startsWith(`${name}.`));
  if (kind === "machine") {
    if (isOnLog && isAnyOf("collection", "analysis.dqn_steps", "analysis.evaluation_episodes")) return false;
    return values.learner !== "search" || !isAnyOf("discretiser", "encoder", "analysis.dqn_steps");
  }
  if (kind === "probe") {
    return getSetting(values, "environment.kind") === "dataset" ? !isAnyOf("steps", "max_steps") : !isAnyOf("hidden");
  }
  return setting !== "history" || values.input === "history";
}

/** Returns a hyperparameter's default for one method. Its description lists them, as in "Default: 16 for dqn; 128 for…". */
export function findDefault(description: string | undefined, method: unknown): string | undefined {
  const cases = description?.match(/Default: (.*?)\.(?: |$)/)?.[1]?.split("; ") ?? [];
  for (const [value, methods] of cases.map((text) => text.split(" for "))) {
    // The defaults of a user's own algorithm, which is named as module:Class, are not listed.
    if (methods ? methods.split(", ").includes(String(method)) : !String(method).includes(":")) return value;
  }
  return undefined;
}
