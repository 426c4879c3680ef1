/** Queries about the service as a whole, and the submission of specs. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { useConfirmDuration } from "../forms/DurationCheck";
import { extractFormSchemas } from "../forms/jsonSchema";
import { discardDrafts, type Draft } from "../forms/useDraft";
import { BASE_PATH } from "../urls";
import { api, IMMUTABLE, SLOW_POLL_MS, unwrap, useApiQuery } from "./client";
import { hasStatus } from "./errors";
import type { AnySpec } from "./types";
import { useIdempotencyKey } from "./useIdempotencyKey";

const ACCESS_POLL_MS = 3000;

interface SubmitOptions {
  /** The draft of the form, which is discarded once it has been submitted. */
  draft?: Draft;
  /** Whether the new page replaces the current one in the browser's history. */
  replace?: boolean;
}

export function usePresets() {
  return useApiQuery(["presets"], () => api.GET("/api/v1/presets", { params: { query: { kind: "all" } } }), IMMUTABLE);
}

/** Fetches the description and the typical running time of each preset. */
export const usePresetGuides = () => useApiQuery(["guides"], () => api.GET("/api/v1/preset-guides"), IMMUTABLE);

export function useWorkers() {
  return useApiQuery(["workers"], () => api.GET("/api/v1/workers"), { refetchInterval: SLOW_POLL_MS });
}

/** Fetches the JSON Schemas that forms are generated from. */
export function useFormSchemas() {
  const queryFn = async () => {
    const [document, methods] = await Promise.all([
      fetch(`${BASE_PATH}/openapi.json`).then((response) => response.json()),
      unwrap(api.GET("/api/v1/methods")),
    ]);
    return extractFormSchemas(document, methods);
  };
  return useQuery({ queryKey: ["schemas"], queryFn, ...IMMUTABLE });
}

/** Polls what the current credentials allow, because the service may restart with a different token. */
export function useAccess() {
  return useApiQuery(["access"], () => api.GET("/api/v1/access"), {
    refetchInterval: ({ state }) => (hasStatus(state.error, 401) ? false : ACCESS_POLL_MS),
    staleTime: Infinity,
    retryOnMount: false,
  });
}

/**
 * Submits the spec of a run or an experiment, and then opens its page. If it would take hours, the user is asked first.
 * The result is the path of the page, or null if the user declined.
 */
export function useSubmitSpec({ draft, replace = false }: SubmitOptions = {}) {
  const navigate = useNavigate();
  const idempotencyKey = useIdempotencyKey();
  const confirmDuration = useConfirmDuration();
  return useMutation({
    mutationFn: async (body: AnySpec) => {
      if (!(await confirmDuration(body))) return null;
      const params = { header: idempotencyKey.getHeader(body) };
      return body.kind === "experiment"
        ? `/experiments/${(await unwrap(api.POST("/api/v1/experiments", { params, body }))).id}`
        : `/runs/${(await unwrap(api.POST("/api/v1/runs", { params, body }))).id}`;
    },
    onSuccess: async (path) => {
      if (!path) return;
      if (draft) discardDrafts(draft.name);
      await navigate(path, { replace });
    },
  });
}
