/** Queries and mutations that apply alike to runs, datasets and experiments. */

import { useMutation, useQueries, useQueryClient } from "@tanstack/react-query";
import { refetchAfterWrite, replaceAfterWrite } from "./cache";
import { api, byId, unwrap } from "./client";
import { hasStatus } from "./errors";
import type { Dataset, ExperimentSummary, Run } from "./types";

export const LIST_PATHS = { run: "/", experiment: "/experiments", dataset: "/datasets" };

export type ResourceType = keyof typeof LIST_PATHS;
export type Resource = Run | Dataset | ExperimentSummary;

/** The body of a PATCH request. Experiments have no tags. */
export interface DetailsUpdate {
  name?: string;
  notes?: string;
  previous_name?: string;
  previous_notes?: string;
  add_tags?: string[];
  remove_tags?: string[];
}

export const getName = (resource: Resource) => ("name" in resource ? resource.name : resource.spec.name);

export function fetchResource(type: ResourceType, id: string) {
  return unwrap<unknown>(api.GET(`/api/v1/${type}s/{id}`, byId(id))) as Promise<Resource>;
}

export function useResources(type: ResourceType, ids: string[]) {
  return useQueries({ queries: ids.map((id) => ({ queryKey: [type, id], queryFn: () => fetchResource(type, id) })) });
}

/** Returns a function that changes the name, the notes or the tags of a resource, and updates the cache. */
export function useUpdateDetails(type: ResourceType) {
  const queryClient = useQueryClient();
  return async (id: string, update: DetailsUpdate) => {
    const request = api.PATCH(`/api/v1/${type}s/{id}`, { ...byId(id), body: update as never });
    await replaceAfterWrite(queryClient, [type, id], await unwrap<unknown>(request));
    for (const key of [`${type}s`, "tags"]) void refetchAfterWrite(queryClient, [key]);
  };
}

/** Returns a function that deletes a resource. One that was already deleted elsewhere counts as a success. */
export function useDelete(type: ResourceType) {
  const queryClient = useQueryClient();
  return async (id: string) => {
    await unwrap(api.DELETE(`/api/v1/${type}s/{id}`, byId(id))).catch((error: Error) => {
      if (!hasStatus(error, 404)) throw error;
    });
    queryClient.removeQueries({ queryKey: [`${type}s`], type: "inactive" });
    void queryClient.invalidateQueries({ queryKey: [type, id], refetchType: "none" });
  };
}

/**
 * Applies a request to each of several resources, and continues after a failure. Its result is the list of failures.
 * The newest go first, because a run can only depend on an older one.
 */
export function useForEach(type: ResourceType, send: (id: string) => Promise<void>) {
  const queryClient = useQueryClient();
  return useMutation({
    mutationFn: async (resources: Resource[]) => {
      const failures: { resource: Resource; error: Error }[] = [];
      for (const resource of resources.toSorted((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at))) {
        await send(resource.id).catch((error: Error) => failures.push({ resource, error }));
      }
      return failures;
    },
    onSuccess: () => void refetchAfterWrite(queryClient, [`${type}s`]),
  });
}
