/** Short names for the types that are generated from the service's OpenAPI document. */

import type { components, paths } from "./schema";

type Schemas = components["schemas"];

export type Run = Schemas["Run"];
export type MachineSpec = Schemas["RunSpec"];
export type MachineResult = Schemas["Result"];
export type ControllerView = Schemas["ControllerView"];
export type RecommendedPolicy = Schemas["RecommendedPolicy"];
export type AgentSpec = Schemas["AgentSpec"];
export type AgentResult = Schemas["AgentResult"];
export type PixelSpec = Schemas["PixelSpec"];
export type InvarianceSpec = Schemas["InvarianceSpec"];
export type InvarianceResult = Schemas["InvarianceResult"];
export type MisaSpec = Schemas["MisaSpec"];
export type MisaResult = Schemas["MisaResult"];
export type ProbeSpec = Schemas["ProbeSpec"];
export type ProbeResult = Schemas["ProbeResult"];
export type BeliefProbeResult = Schemas["BeliefProbeResult"];
export type ExperimentSpec = Schemas["ExperimentSpec"];
export type AnySpec = Run["spec"] | ExperimentSpec;
export type AnyResult = NonNullable<Run["result"]>;

/** A run whose spec and result have been narrowed to those of one kind of run. */
export type RunOf<Spec, Result> = Omit<Run, "spec" | "result"> & { spec: Spec; result: Result };

export type Machine = Omit<Schemas["Machine"], "emissions">;
export type Transition = Schemas["Transition"];
export type HiddenStateView = Schemas["HiddenStateView"];
export type Plan = Schemas["Plan"];
export type Heatmap = Omit<Schemas["Heatmap"], "partial" | "approximate">;
export type Metric = Heatmap["metric"];
export type Merges = Schemas["Merges"];
export type AnalysisJob = Schemas["AnalysisJob"];
export type StateList = Schemas["StateList"];
export type StateSummary = StateList["states"][number];
export type StateDetail = Schemas["StateDetail"];
export type History = Schemas["History"];
export type StateComparison = Schemas["StateComparison"];
export type Difference = Schemas["Difference"];
export type Equivalence = Schemas["Equivalence"];
export type PlayRequest = Schemas["PlayRequest"];
export type ScreenPicture = Schemas["ScreenPicture"];
export type GeneratorGraph = Schemas["GeneratorGraph"];
export type LogStep = Schemas["LogStep"];
export type LogReview = Schemas["LogReview"];
export type Statistic = Schemas["FormattedFigure"];
export type Curve = Schemas["Curve"];
export type IcpTarget = InvarianceResult["targets"][number];
export type EpisodeVideo = Schemas["Film"];
export type SpriteSheet = EpisodeVideo["real"];
export type FloorPlan = Schemas["FloorPlan"];
export type StateEmbedding = Schemas["StateMap"];

export type Experiment = Schemas["Experiment"];
export type ExperimentSummary = Schemas["ExperimentSummary"];
export type VariantSummary = Experiment["table"][number];
export type CurveBand = Schemas["CurveBand"];
export type Dataset = Schemas["Dataset"];
export type Preview = Dataset["preview"];
export type Upload = Schemas["Upload"];
export type FileOverview = Schemas["FileOverview"];
export type SourceColumn = Schemas["SourceColumn"];
export type ComparisonResult = Schemas["ComparisonResult"];
export type Job = Schemas["Job"];
export type Share = Schemas["Share"];

export type RunQuery = NonNullable<paths["/api/v1/runs"]["get"]["parameters"]["query"]>;
export type DatasetQuery = NonNullable<paths["/api/v1/datasets"]["get"]["parameters"]["query"]>;
export type PlanQuery = NonNullable<paths["/api/v1/runs/{id}/plan"]["get"]["parameters"]["query"]>;
