/** One-sentence explanations of the statistics on the pages, by their names. */

export const CAUSAL_STATES_PAPER = "Zhang et al. (2019)";

/** The first pattern that matches a name in lower case gives its explanation. */
const ENTRIES: [name: RegExp, explanation: string][] = [
  [/^causal states$/, "A causal state is a set of histories that all predict the same future."],
  [/^hidden states$/, "The generator is always in one of these states, but the data shows only how likely each is."],
  [
    /^recommended model$/,
    "This is the model to predict with: the machine, whose state follows from the history, or a generator, whose state is hidden.",
  ],
  [/^recommended policy$/, "This is the way of choosing actions that the run expects to earn the most reward."],
  [
    /^true machine$|^exactly the true one$/,
    "This says whether the learned machine has the true machine's graph and predicts as well as it does.",
  ],
  [
    /^same graph as the true machine$/,
    "This says whether the states and the edges match the true machine's, whatever their probabilities.",
  ],
  [/^true-state accuracy$/, "This is how often the model's state identifies the true state that the log recorded."],
  [
    /agreement with the true state$/,
    "This is the share of steps on which the learned state identifies the environment's true state.",
  ],
  [/^steps learned from$/, "A step is one observation, with any action and reward that came with it."],
  [
    /^the (machine|generator) \(/,
    "This is the mean surprise at steps that were kept out of training, so lower is better.",
  ],
  [
    /^a model with no memory$/,
    "This baseline ignores the history, so its distance from the machine is what memory gains.",
  ],
  [/^a markov chain of order/, "This baseline predicts from a fixed number of the latest steps."],
  [/^context-tree weighting$/, "This baseline averages over every way to choose how far back to look."],
  [/^the best generator/, "This is the best of the fitted models whose state need not follow from the history."],
  [/^the rnn/, "This is the recurrent network that the run trained to predict the next step."],
  [/^the true machine$/, "No model can expect a lower loss than this, apart from chance."],
  [/^held-out steps with probability 0$/, "The machine would call this share of new, normal steps impossible."],
  [
    /^states from a quarter of the data$/,
    "If this is well below the number of states, more data would probably reveal more of them.",
  ],
  [/^rarely visited states$/, "These states have so few steps that their probabilities are unreliable."],
  [/^untried actions$/, "The data never took these actions in these states, so the machine cannot say what they do."],
  [/^entropy rate$/, "This is how unpredictable the next step remains when the whole history is known."],
  [
    /^statistical complexity$/,
    "This is the memory that prediction needs, measured as the entropy of the states' frequencies.",
  ],
  [/^excess entropy$/, "This is the total extra surprise of an observer who joins without knowing the state."],
  [
    /^synchronisation length$/,
    "This is the mean number of steps that an observer who joins midway needs to be sure of the state.",
  ],
  [
    /^states in \d+ resamples$/,
    "These are the numbers of states that were found when the data was resampled, and how often each was.",
  ],
  [
    /^distance within a state/,
    `This bounds how differently two histories of one state can behave (Theorem 3 of ${CAUSAL_STATES_PAPER}).`,
  ],
  [
    /^value gap within a state/,
    `This bounds the difference in value between two histories of one state (Theorem 4 of ${CAUSAL_STATES_PAPER}).`,
  ],
  [
    /^regret of planning on the machine/,
    `This bounds the return that is lost by planning on the machine (Theorem 5 of ${CAUSAL_STATES_PAPER}).`,
  ],
  [/^value gap$/, "This is how much more discounted reward the best policy earns from one state than from the other."],
  [/^upper bound on the gap$/, "The gap cannot exceed the states' bisimulation distance divided by 1 − γ."],
  [
    /^(.+'s return|return, planned.+|random policy), at γ/,
    "This is the mean total reward of an episode, with each later step weighted by a further factor γ.",
  ],
  [/^(.+'s return|return, planned.+|random policy)$/, "This is the mean total reward of an episode under that policy."],
  [/^visits$/, "This is the number of training steps that were taken from the state, and their share of all steps."],
  [
    /^value at γ/,
    "This is the reward that the best policy expects from here, with each later step weighted by a further factor γ.",
  ],
  [/^return at γ/, "This is the discounted reward of the best policy that sees only the merged states."],
  [/^added log-loss$/, "This is how much more surprising each step is to someone who sees only the merged states."],
  [
    /^steps with probability zero$/,
    "The model calls these steps impossible, because its training data had nothing like them.",
  ],
  [
    /^surprise at the possible steps/,
    "This is the log-loss without the impossible steps, and one bit is the surprise of a coin toss.",
  ],
  [/^surprise at all steps/, "This is the log-loss when each impossible step is given a small probability."],
  [
    /^anomalous episodes, at/,
    "The threshold is set so that about this percentage of normal episodes would also pass it.",
  ],
  [
    /^unfinished episodes$/,
    "These stop where the model allows no ending, so they count as still running and not as anomalous.",
  ],
  [
    /^anomaly score$/,
    "This is the surprise in bits at the episode's worst step, less an allowance for how late it came.",
  ],
];

/** Returns the explanation of a statistic, or undefined if there is none. */
export function explain(name: string): string | undefined {
  const key = name.toLowerCase().replace(/^machine: /, "");
  return ENTRIES.find(([pattern]) => pattern.test(key))?.[1];
}
