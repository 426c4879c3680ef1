/** Queries and mutations of runs. */

import { useMutation, useQuery, useQueryClient, type UseQueryResult } from "@tanstack/react-query";
import { replaceAfterWrite } from "./cache";
import {
  api,
  byId,
  EDITABLE,
  FAST_POLL_MS,
  IMMUTABLE,
  isActive,
  KEEP_PREVIOUS,
  PAGE_SIZE,
  pageQuery,
  pollWhileActive,
  SLOW_POLL_MS,
  unwrap,
  useApiQuery,
} from "./client";
import type { InvarianceResult, Run, RunQuery } from "./types";

const MAX_CURVE_POINTS = 3000;
const MAX_LINKED_RUNS = 5;

/** Polls one page of the list of runs, and prefetches the next page. */
export function useRuns(page: number, filters: RunQuery) {
  const optionsFor = (pageNumber: number) => {
    const query = { ...filters, ...pageQuery(pageNumber) };
    return { queryKey: ["runs", query], queryFn: () => unwrap(api.GET("/api/v1/runs", { params: { query } })) };
  };
  const current = useQuery({ ...optionsFor(page), refetchInterval: SLOW_POLL_MS, ...KEEP_PREVIOUS });
  const hasNextPage = !current.isPlaceholderData && (current.data?.total ?? 0) > (page + 1) * PAGE_SIZE;
  useQuery({ ...optionsFor(page + 1), enabled: hasNextPage });
  return current;
}

/** Fetches the latest runs that build on a dataset or on another run, and polls while one of them is unfinished. */
export function useLinkedRuns(source: string) {
  const query = { source, limit: MAX_LINKED_RUNS };
  return useApiQuery(["runs", query], () => api.GET("/api/v1/runs", { params: { query } }), {
    refetchInterval: ({ state }) => (state.data?.runs.some(isActive) ? SLOW_POLL_MS : false),
    ...EDITABLE,
  });
}

export const useRunTags = () => useApiQuery(["tags"], () => api.GET("/api/v1/runs/tags"));

export function useRun(id: string) {
  return useApiQuery(["run", id], () => api.GET("/api/v1/runs/{id}", byId(id)), {
    ...pollWhileActive(FAST_POLL_MS),
    ...EDITABLE,
  });
}

/** Returns whether a run has a checkpoint. It polls, because a cancelled run may still be saving one. */
export function useHasCheckpoint(id: string) {
  const send = () => api.GET("/api/v1/runs/{id}/artifacts", byId(id));
  const { data: artifacts } = useApiQuery(["artifacts", id], send, { refetchInterval: SLOW_POLL_MS });
  return artifacts?.some(({ name }) => name.startsWith("checkpoint-"));
}

/** Fetches the software versions and the hardware of a run. They are recorded when the run starts. */
export function useProvenance({ id, status, stage }: Run) {
  const queryKey = ["provenance", id, status, stage === "Starting"];
  return useApiQuery(queryKey, () => api.GET("/api/v1/runs/{id}/provenance", byId(id)));
}

/** Fetches a run's training curves. The status is in the key so that the last points are fetched when the run ends. */
export function useCurves(run: Pick<Run, "id" | "status">) {
  const send = () => api.GET("/api/v1/runs/{id}/metrics", byId(run.id, { points: MAX_CURVE_POINTS }));
  const refetchInterval = isActive(run) && FAST_POLL_MS;
  return useApiQuery(["curves", run.id, run.status], send, { refetchInterval, ...KEEP_PREVIOUS });
}

export function useRunLog(run: Run) {
  const send = () => api.GET("/api/v1/runs/{id}/logs", byId(run.id));
  const refetchInterval = isActive(run) && SLOW_POLL_MS;
  return useApiQuery(["log", run.id, run.status], send, { refetchInterval, ...KEEP_PREVIOUS });
}

/** Fetches a run's verdict and statistics, already formatted by the service. */
export function useStatistics(id: string) {
  return useApiQuery(["figures", id], () => api.GET("/api/v1/runs/{id}/figures", byId(id)), IMMUTABLE);
}

export function useRunComparison(first: Run, second: Run) {
  const params = { path: { id: first.id, other: second.id } };
  const queryKey = ["comparison", first.id, second.id, first.status, second.status];
  return useApiQuery(queryKey, () => api.GET("/api/v1/runs/{id}/comparison/{other}", { params }));
}

export function useRecordedEpisodes(id: string, enabled = true) {
  const send = () => api.GET("/api/v1/runs/{id}/episodes", byId(id));
  return useApiQuery(["episodes", id], send, { enabled, ...IMMUTABLE });
}

/** Fetches the videos, the paths and the state embedding that a pixel agent's evaluation recorded. */
export function usePixelStudy(id: string) {
  return useApiQuery(["study", id], () => api.GET("/api/v1/runs/{id}/study", byId(id)), IMMUTABLE);
}

/** Fetches the result of the causal feature selection that a run performed before it started to learn. */
export function useCausalFeatures(id: string) {
  const params = { path: { id, name: "causal-features.json" } };
  const send = () => api.GET("/api/v1/runs/{id}/artifacts/{name}", { params });
  return useApiQuery<unknown>(["features", id], send, IMMUTABLE) as UseQueryResult<InvarianceResult>;
}

/** Cancels or resumes a run. */
export function useRunCommand(id: string) {
  const queryClient = useQueryClient();
  return useMutation({
    mutationFn: (command: "cancel" | "resume") => unwrap(api.POST(`/api/v1/runs/{id}/${command}`, byId(id))),
    onSuccess: (run) => replaceAfterWrite(queryClient, ["run", id], run),
  });
}
