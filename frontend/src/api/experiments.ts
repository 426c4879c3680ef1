/** Queries and mutations of experiments. */

import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useConfirmDuration } from "../forms/DurationCheck";
import { replaceAfterWrite } from "./cache";
import {
  api,
  byId,
  EDITABLE,
  KEEP_PREVIOUS,
  pageQuery,
  pollWhileActive,
  SLOW_POLL_MS,
  unwrap,
  useApiQuery,
} from "./client";
import type { Experiment } from "./types";
import { useIdempotencyKey } from "./useIdempotencyKey";

/** A change to an experiment. An object adds that number of seeds. */
type ExperimentCommand = "cancel" | "retry" | "resume" | "remove seeds" | { seeds: number };

export function useExperiments(page: number) {
  const send = () => api.GET("/api/v1/experiments", { params: { query: pageQuery(page) } });
  return useApiQuery(["experiments", page], send, { refetchInterval: SLOW_POLL_MS, ...KEEP_PREVIOUS });
}

export function useExperiment(id: string) {
  const send = () => api.GET("/api/v1/experiments/{id}", byId(id));
  return useApiQuery(["experiment", id], send, { ...pollWhileActive(SLOW_POLL_MS), ...EDITABLE });
}

/** Fetches the mean learning curve of each variant. The curves change only when another run succeeds. */
export function useCurveBands({ id, counts }: Experiment) {
  const send = () => api.GET("/api/v1/experiments/{id}/curves", byId(id));
  return useApiQuery(["bands", id, counts.succeeded], send, KEEP_PREVIOUS);
}

export function useExperimentCommand({ id, spec, counts, table }: Experiment) {
  const confirmDuration = useConfirmDuration();
  const queryClient = useQueryClient();
  const idempotencyKey = useIdempotencyKey();
  const send = (command: ExperimentCommand) => {
    if (command === "remove seeds") return api.DELETE("/api/v1/experiments/{id}/seeds", byId(id));
    if (command === "cancel") return api.POST("/api/v1/experiments/{id}/cancel", byId(id));
    if (command === "retry" || command === "resume") {
      return api.POST("/api/v1/experiments/{id}/retry", byId(id, { cancelled: command === "resume" }));
    }
    const params = { path: { id }, header: idempotencyKey.getHeader(command) };
    return api.POST("/api/v1/experiments/{id}/seeds", { params, body: command });
  };
  const countQueuedRuns = (command: ExperimentCommand) => {
    if (typeof command === "object") return command.seeds * table.length;
    if (command === "resume") return (counts.failed ?? 0) + (counts.cancelled ?? 0);
    return command === "retry" ? (counts.failed ?? 0) : 0;
  };
  return useMutation({
    mutationFn: async (command: ExperimentCommand) => {
      const numRuns = countQueuedRuns(command);
      return numRuns > 0 && !(await confirmDuration(spec, numRuns)) ? null : unwrap(send(command));
    },
    onSuccess: async (experiment) => {
      if (!experiment) return;
      idempotencyKey.reset();
      await replaceAfterWrite(queryClient, ["experiment", id], experiment);
    },
  });
}
