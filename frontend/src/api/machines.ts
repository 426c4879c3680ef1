/** Queries and mutations of the machine that a run learned. In every hook, `id` is the ID of the run. */

import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { refetchAfterWrite, replaceAfterWrite } from "./cache";
import { api, byId, FAST_POLL_MS, IMMUTABLE, KEEP_PREVIOUS, pollWhileActive, unwrap, useApiQuery } from "./client";
import { decodeHeatmap } from "./heatmap";
import type { Metric, PlanQuery, PlayRequest, ScreenPicture } from "./types";

/** A discount factor. Undefined stands for the discount of the run itself. */
type Discount = number | undefined;

/** Selects the bisimulation metric of a run's machine, which the heatmap and the merges are computed from. */
interface MetricQuery {
  metric: Metric;
  discount: Discount;
}

export function useMachine(id: string) {
  return useApiQuery(["machine", id], () => api.GET("/api/v1/runs/{id}/machine", byId(id)), IMMUTABLE);
}

/** Fetches the automaton that a probe extracted from a policy. */
export function usePolicyMachine(id: string) {
  return useApiQuery(["policy machine", id], () => api.GET("/api/v1/runs/{id}/policy-machine", byId(id)), IMMUTABLE);
}

/** Polls a run that is in progress until its search has produced a machine. */
export function usePreliminaryMachine(id: string) {
  return useApiQuery(["first machine", id], () => api.GET("/api/v1/runs/{id}/first-machine", byId(id)), {
    refetchInterval: ({ state }) => (state.data ? false : FAST_POLL_MS),
  });
}

/** Fetches a sample of the generator's belief states, projected to two dimensions. */
export function useBeliefs(id: string) {
  return useApiQuery(["beliefs", id], () => api.GET("/api/v1/runs/{id}/beliefs", byId(id)), IMMUTABLE);
}

/** Fetches the transitions of a generator of symbols that are worth drawing. */
export function useGeneratorGraph(id: string, enabled: boolean) {
  const send = () => api.GET("/api/v1/runs/{id}/generator/graph", byId(id));
  return useApiQuery(["generator graph", id], send, { enabled, ...IMMUTABLE });
}

/** Fetches the bisimulation distances between a generator's states, which the service computes on request. */
export function useGeneratorHeatmap(id: string, metric: Metric, enabled: boolean) {
  const send = () => api.GET("/api/v1/runs/{id}/bisimulation", byId(id, { metric, model: "generator" as const }));
  return useApiQuery(["generator heatmap", id, metric], send, { enabled, retry: false, ...IMMUTABLE });
}

/** Has the service write a graph that is on a run's page as a file. */
export function convertPicture(id: string, format: "pdf" | "tikz", body: ScreenPicture): Promise<Blob> {
  const params = { path: { id, format } };
  return unwrap(api.POST("/api/v1/runs/{id}/picture/{format}", { params, body, parseAs: "blob" }));
}

/** Fetches the table, the graph and the plots of a generator of measurements. */
export function useHiddenStates(id: string) {
  const send = () => api.GET("/api/v1/runs/{id}/hidden-states", byId(id));
  return useApiQuery(["hidden states", id], send, IMMUTABLE);
}

export function useStateList(id: string, discount: Discount) {
  const send = () => api.GET("/api/v1/runs/{id}/states", byId(id, { discount }));
  return useApiQuery(["states", id, discount], send, KEEP_PREVIOUS);
}

export function useStateDetail(id: string, state: number, discount: Discount) {
  const send = () =>
    api.GET("/api/v1/runs/{id}/states/{state}", { params: { path: { id, state }, query: { discount } } });
  return useApiQuery(["states", id, discount, state], send, KEEP_PREVIOUS);
}

export function useRenameState(id: string, state: number) {
  const queryClient = useQueryClient();
  const params = { path: { id, state } };
  return useMutation({
    mutationFn: (name: string) => unwrap(api.PATCH("/api/v1/runs/{id}/states/{state}", { params, body: { name } })),
    onSuccess: () => refetchAfterWrite(queryClient, ["states", id]),
  });
}

export function usePlan(id: string, query: PlanQuery, enabled: boolean) {
  const send = () => api.GET("/api/v1/runs/{id}/plan", byId(id, query));
  return useApiQuery(["plan", id, query], send, { enabled, ...IMMUTABLE });
}

/** Fetches the recommended policy as a finite-state controller, which the service computes on request. */
export function useController(id: string, maxNodes: number, enabled: boolean) {
  const send = () => api.GET("/api/v1/runs/{id}/controller", byId(id, { max_nodes: maxNodes }));
  return useApiQuery(["controller", id, maxNodes], send, { enabled, ...IMMUTABLE });
}

/** Plays a sequence of actions from the start of an episode. The seed fixes the result, so it can be cached. */
export function usePlayedEpisode(id: string, body: PlayRequest, enabled: boolean) {
  const send = () => api.POST("/api/v1/runs/{id}/play", { ...byId(id), body });
  return useApiQuery(["play", id, body], send, { enabled, ...IMMUTABLE, ...KEEP_PREVIOUS });
}

/** Fetches the bisimulation distances between all pairs of states, in a binary form that is faster than JSON. */
export function useHeatmap(id: string, query: MetricQuery, enabled: boolean) {
  // The binary route takes the same parameters as the JSON route, but it is private and so has no generated type.
  const route = "/api/v1/runs/{id}/_packed-bisimulation" as "/api/v1/runs/{id}/bisimulation";
  const send = () => api.GET(route, { ...byId(id, query), parseAs: "arrayBuffer" });
  const queryFn = async () => decodeHeatmap(await unwrap(send()), query.metric);
  // Structural sharing would compare up to a million numbers with the previous result, for no benefit.
  return useQuery({ queryKey: ["heatmap", id, query], queryFn, enabled, structuralSharing: false, ...IMMUTABLE });
}

/** Fetches each level of the hierarchical clustering of the states. */
export function useMerges(id: string, query: MetricQuery, enabled: boolean) {
  const send = () => api.GET("/api/v1/runs/{id}/merges", byId(id, query));
  return useApiQuery(["merges", id, query], send, { enabled, ...IMMUTABLE });
}

/**
 * Fetches the experiment that best distinguishes two states. `hasDistances` is in the key because the response gains
 * a bound on the value gap when the distances have been computed.
 */
export function useStateComparison(
  id: string,
  first: number | null,
  second: number | null,
  discount: Discount,
  hasDistances: boolean,
) {
  const send = () => api.GET("/api/v1/runs/{id}/distinction", byId(id, { first: first!, second: second!, discount }));
  const enabled = first !== null && second !== null;
  return useApiQuery(["state comparison", id, first, second, discount, hasDistances], send, { enabled, ...IMMUTABLE });
}

/** Polls the background job that computes the distances of a large machine. The data is null if there is no job. */
export function useAnalysisJob(id: string, query: MetricQuery, enabled: boolean) {
  const send = () => api.GET("/api/v1/runs/{id}/analyses", byId(id, query));
  return useApiQuery(["analysis", id, query], send, { enabled, ...pollWhileActive(FAST_POLL_MS) });
}

export function useStartAnalysisJob(id: string, body: MetricQuery) {
  const queryClient = useQueryClient();
  return useMutation({
    mutationFn: () => unwrap(api.POST("/api/v1/runs/{id}/analyses", { ...byId(id), body })),
    onSuccess: (job) => replaceAfterWrite(queryClient, ["analysis", id, body], job),
  });
}
