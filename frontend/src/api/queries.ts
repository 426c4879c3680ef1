import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import type { Schema } from "../form/schema";
import { answer, api, type AnySpec, type InvarianceResult, type Metric, type Run } from "./client";

export const PAGE_SIZE = 25;
const LIVE_MS = 500;
const LIST_MS = 2000;

export function isLive({ status }: Pick<Run, "status">): boolean {
  return status === "queued" || status === "running";
}

const ofRun = (id: string) => ({ params: { path: { id } } });

export function usePresets() {
  return useQuery({
    queryKey: ["presets"],
    queryFn: () => answer(api.GET("/api/v1/presets", { params: { query: { kind: "all" } } })),
    staleTime: Infinity,
    retryOnMount: false,
  });
}

export function useSchemas() {
  return useQuery({
    queryKey: ["schemas"],
    queryFn: async () => {
      const document = await (await fetch("/openapi.json")).json();
      return document.components.schemas as Record<string, Schema>;
    },
    staleTime: Infinity,
  });
}

export function useRuns(page: number) {
  const query = { offset: page * PAGE_SIZE, limit: PAGE_SIZE };
  return useQuery({
    queryKey: ["runs", page],
    queryFn: () => answer(api.GET("/api/v1/runs", { params: { query } })),
    refetchInterval: LIST_MS,
    placeholderData: keepPreviousData,
  });
}

export function useRun(id: string) {
  return useQuery({
    queryKey: ["run", id],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}", ofRun(id))),
    refetchInterval: ({ state }) => (state.data && isLive(state.data) ? LIVE_MS : false),
  });
}

export function useCurves(run: Run) {
  return useQuery({
    // The status is in the key so that the last points are fetched when the run ends.
    queryKey: ["curves", run.id, run.status],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/metrics", ofRun(run.id))),
    refetchInterval: isLive(run) ? LIVE_MS : false,
    placeholderData: keepPreviousData,
  });
}

export function useMachine(id: string) {
  return useQuery({
    queryKey: ["machine", id],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/machine", ofRun(id))),
    staleTime: Infinity,
  });
}

export function useEpisodes(id: string) {
  return useQuery({
    queryKey: ["episodes", id],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/episodes", ofRun(id))),
    staleTime: Infinity,
  });
}

export function useStudy(id: string) {
  return useQuery({
    queryKey: ["study", id],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/study", ofRun(id))),
    staleTime: Infinity,
  });
}

export function useFoundFeatures(id: string) {
  const params = { path: { id, name: "causal-features.json" } };
  return useQuery({
    queryKey: ["features", id],
    queryFn: async () => (await answer(api.GET("/api/v1/runs/{id}/artifacts/{name}", { params }))) as unknown as InvarianceResult,
    staleTime: Infinity,
  });
}

export function useHeatmap(id: string, metric: Metric) {
  const params = { path: { id }, query: { metric } };
  return useQuery({
    queryKey: ["heatmap", id, metric],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/bisimulation", { params })),
    staleTime: Infinity,
  });
}

/** Without a start or a goal there is nothing to fetch: the result holds that plan. */
export function usePlan(id: string, start?: number, goal?: number) {
  const params = { path: { id }, query: { start, goal } };
  return useQuery({
    queryKey: ["plan", id, start, goal],
    queryFn: () => answer(api.GET("/api/v1/runs/{id}/plan", { params })),
    enabled: start !== undefined || goal !== undefined,
    staleTime: Infinity,
  });
}

export function useSubmit() {
  const navigate = useNavigate();
  return useMutation({
    mutationFn: async (body: AnySpec) =>
      body.kind === "experiment"
        ? `/experiments/${(await answer(api.POST("/api/v1/experiments", { body }))).id}`
        : `/runs/${(await answer(api.POST("/api/v1/runs", { body }))).id}`,
    onSuccess: (page) => navigate(page),
  });
}

export function useChangeRun(id: string) {
  const queries = useQueryClient();
  return useMutation({
    mutationFn: (change: "cancel" | "resume") => answer(api.POST(`/api/v1/runs/{id}/${change}`, ofRun(id))),
    onSuccess: (run) => queries.setQueryData(["run", id], run),
  });
}
