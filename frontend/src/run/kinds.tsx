/**
 * The registry of kinds of run. Everything in the dashboard that depends on the kind of a run is looked up here, so
 * supporting a new kind takes one entry in `RUN_KINDS`.
 */

import type { ReactNode } from "react";
import { AgentResults } from "../agent/AgentResults";
import type {
  AgentResult,
  AgentSpec,
  AnyResult,
  BeliefProbeResult,
  InvarianceResult,
  InvarianceSpec,
  MachineResult,
  MachineSpec,
  MisaResult,
  MisaSpec,
  PixelSpec,
  ProbeResult,
  ProbeSpec,
  Run,
  RunOf,
} from "../api/types";
import type { LinkItem } from "../components/ExportMenu";
import { InvarianceResults } from "../invariance/InvarianceResults";
import { MisaLosses } from "../invariance/MisaLosses";
import { MisaResults } from "../invariance/MisaResults";
import { MachineProgress, MachineResults } from "../machine/results/MachineResults";
import { PixelCurves, PixelResults } from "../pixels/PixelResults";
import { BeliefProbeResults } from "../probe/BeliefProbeResults";
import { ProbeResults } from "../probe/ProbeResults";
import { newRunPath } from "../urls";
import { CurveCards } from "./CurveCards";
import {
  CURVES_DOWNLOAD,
  ENCODER_DOWNLOAD,
  listAgentDownloads,
  listMachineDownloads,
  listProbeDownloads,
  RUN_DOWNLOAD,
  STATISTICS_DOWNLOAD,
} from "./downloads";
import { VERDICTS } from "./verdicts";

const MAX_NAME_LENGTH = 200;

export const GALLERY_TABS = {
  machine: "Machines",
  agent: "Agents",
  invariance: "Causal features",
  experiment: "Experiments",
};

/** The few results that lists of runs show. A kind leaves out those that it does not have. */
interface RunSummary {
  states?: number | null;
  meanReturn?: number | null;
  numWarnings?: number;
  verdict?: keyof typeof VERDICTS;
}

/** How the dashboard presents one kind of run. */
interface RunKind<Spec = Run["spec"], Result = AnyResult> {
  /** The heading of this kind's presets in the "New run" form. */
  presetGroup: string;
  /** The tab of the home page that lists this kind's presets. */
  galleryTab: keyof typeof GALLERY_TABS;
  /** The body of the run's page while it has no result. */
  ProgressView: (props: { run: Run }) => ReactNode;
  /** The body of the run's page once it has a result. */
  ResultView: (props: { run: RunOf<Spec, Result> }) => ReactNode;
  /** Returns a few words about the method, for the line under the run's name. */
  describeMethod: (spec: Spec, result: Result | null) => string;
  summarise: (result: Result) => RunSummary;
  /** Returns the items of the Export menu, given the discount that the user has chosen on the page, if any. */
  listDownloads: (result: Result, discount: number | undefined) => LinkItem[];
  /** Returns links to forms for runs that build on this finished one. */
  listFollowUps: (run: RunOf<Spec, Result>) => LinkItem[];
  /** If this is given, the run's page lists the runs that build on it, under this title. */
  followUpsTitle?: string;
  /** If this is given, the grid form of experiments offers this kind, and starts by varying this setting. */
  grid?: { label: string; setting: string; values: string };
}

/** What a kind gets for anything that its entry leaves out. A kind without an entry gets all of it. */
const DEFAULTS: RunKind = {
  presetGroup: "Other",
  galleryTab: "agent",
  ProgressView: CurveCards,
  ResultView: CurveCards,
  describeMethod: ({ kind }) => kind,
  summarise: () => ({}),
  listDownloads: () => [RUN_DOWNLOAD],
  listFollowUps: () => [],
};

/** Completes an entry with the defaults. The service guarantees that a run's result has the type of its kind. */
function defineKind<Spec, Result>(entry: Partial<RunKind<Spec, Result>>): RunKind {
  return { ...DEFAULTS, ...entry } as RunKind;
}

function summariseAgent({ states, mean_return, warnings }: AgentResult | ProbeResult): RunSummary {
  return { states, meanReturn: mean_return, numWarnings: warnings.length };
}

const countWarnings = ({ warnings }: { warnings: unknown[] }): RunSummary => ({ numWarnings: warnings.length });

/** The entry of each kind of run, by the `kind` field of its spec. */
export const RUN_KINDS: Record<Run["spec"]["kind"], RunKind> = {
  machine: defineKind<MachineSpec, MachineResult>({
    presetGroup: "Learn a machine",
    galleryTab: "machine",
    ProgressView: MachineProgress,
    ResultView: MachineResults,
    describeMethod: ({ learner, discretiser }) =>
      learner === "rnn" ? `${discretiser} discretiser` : `${learner} learner`,
    summarise: ({ states, hidden_states, policy, verdict }) => ({
      states: hidden_states?.states.length ?? states,
      meanReturn: policy?.return,
      numWarnings: verdict.warnings.length,
      verdict: verdict.outcome,
    }),
    listDownloads: listMachineDownloads,
    listFollowUps: ({ id, spec }) =>
      spec.learner === "rnn" ? [{ label: "Try another discretiser", path: newRunPath({ reuse: id }) }] : [],
    grid: { label: "Learners", setting: "learner", values: "rnn, search" },
  }),
  agent: defineKind<AgentSpec, AgentResult>({
    presetGroup: "Train an agent",
    ResultView: AgentResults,
    describeMethod: (spec, result) => {
      const input = result?.input ?? spec.input;
      return `method ${spec.method}${input ? ` · input ${input}` : ""}`;
    },
    summarise: summariseAgent,
    listDownloads: listAgentDownloads,
    listFollowUps: ({ id, spec, result }) => {
      // An older result does not say whether its agent is recurrent.
      const isRecurrent =
        result.recurrent ?? (spec.method === "drqn" || ["continuous-state", "discrete-state"].includes(result.input));
      if (!isRecurrent || result.continuous_actions || result.states !== null) return [];
      if (spec.environment.kind === "dataset") return [];
      const name = `Probe of ${spec.name}`.slice(0, MAX_NAME_LENGTH);
      return [{ label: "Probe its memory", path: newRunPath({ kind: "agent-run", id, probe: "", name }) }];
    },
    followUpsTitle: "Probes of this agent",
    grid: { label: "Agents", setting: "method", values: "dqn, drqn" },
  }),
  "pixel-agent": defineKind<PixelSpec, AgentResult>({
    presetGroup: "Train an agent on pixels",
    ProgressView: PixelCurves,
    ResultView: PixelResults,
    describeMethod: ({ method }) => `method ${method}`,
    summarise: summariseAgent,
    listDownloads: listAgentDownloads,
    listFollowUps: ({ id, spec, result }) => {
      if (result.continuous_actions) return [];
      const name = `Machine of ${spec.name}`.slice(0, MAX_NAME_LENGTH);
      return [{ label: "Discretise", path: newRunPath({ kind: "pixel-run", id, name }) }];
    },
    followUpsTitle: "Machines of this agent",
    grid: { label: "Agents on pixels", setting: "losses.observation", values: "0, 0.1" },
  }),
  invariance: defineKind<InvarianceSpec, InvarianceResult>({
    presetGroup: "Find causal features",
    galleryTab: "invariance",
    ResultView: InvarianceResults,
    describeMethod: ({ test }) => `${test} test`,
    summarise: countWarnings,
    listDownloads: () => [RUN_DOWNLOAD, STATISTICS_DOWNLOAD],
  }),
  misa: defineKind<MisaSpec, MisaResult>({
    presetGroup: "Learn an invariant representation",
    galleryTab: "invariance",
    ProgressView: MisaLosses,
    ResultView: MisaResults,
    describeMethod: ({ goal }) => `goal ${goal}`,
    summarise: countWarnings,
    listDownloads: () => [ENCODER_DOWNLOAD, RUN_DOWNLOAD, STATISTICS_DOWNLOAD, CURVES_DOWNLOAD],
  }),
  probe: defineKind<ProbeSpec, ProbeResult | BeliefProbeResult>({
    ResultView: ({ run: { result, ...run } }) =>
      "r2" in result ? <BeliefProbeResults run={{ ...run, result }} /> : <ProbeResults run={{ ...run, result }} />,
    summarise: (result) =>
      "r2" in result ? { states: result.states, ...countWarnings(result) } : summariseAgent(result),
    listDownloads: listProbeDownloads,
  }),
};

export const getRunKind = ({ kind }: Pick<Run["spec"], "kind">): RunKind => RUN_KINDS[kind] ?? DEFAULTS;

export const summariseRun = ({ spec, result }: Run): RunSummary => (result ? getRunKind(spec).summarise(result) : {});
