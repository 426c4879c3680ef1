/** Queries and mutations of uploaded datasets. */

import { useMutation, useQueryClient } from "@tanstack/react-query";
import type { Reading } from "../datasets/readingOptions";
import { refetchAfterWrite } from "./cache";
import { api, byId, EDITABLE, IMMUTABLE, KEEP_PREVIOUS, unwrap, useApiQuery } from "./client";
import { ApiError } from "./errors";
import type { Dataset, DatasetQuery, FileOverview } from "./types";

const MAX_UPLOAD_MEGABYTES = 200;

/** A file in the service, which is either a new upload or the file of a dataset. */
export interface FileSource {
  collection: "uploads" | "datasets";
  id: string;
}

/** Selects an uploaded log, and which of a run's models scores it. */
interface ReviewQuery {
  dataset: string;
  model: "machine" | "generator";
}

export function useDatasets(query: DatasetQuery) {
  return useApiQuery(["datasets", query], () => api.GET("/api/v1/datasets", { params: { query } }), KEEP_PREVIOUS);
}

export const useDataset = (id: string, enabled = true) =>
  useApiQuery(["dataset", id], () => api.GET("/api/v1/datasets/{id}", byId(id)), { enabled, ...EDITABLE });

/** Fetches the IDs of the Gymnasium environments that the service allows. */
export const useGymEnvironments = () => useApiQuery(["environments"], () => api.GET("/api/v1/environments"), IMMUTABLE);

/** Fetches the result of the test of whether one system produced two logs. */
export function useLogComparison(id: string, other: string) {
  const send = () => api.GET("/api/v1/datasets/{id}/comparison/{other}", { params: { path: { id, other } } });
  return useApiQuery(["log comparison", id, other], send, IMMUTABLE);
}

/** Fetches the loss and the anomalies of a log under a run's model. It waits until a dataset has been chosen. */
export function useLogReview(runId: string, query: ReviewQuery) {
  const send = () => api.GET("/api/v1/runs/{id}/review", byId(runId, query));
  return useApiQuery(["review", runId, query], send, { enabled: query.dataset !== "", ...IMMUTABLE });
}

/** Fetches a log's most anomalous episodes again, with a search or with a longer list. */
export function useLogAnomalies(
  runId: string,
  query: ReviewQuery & { search: string; limit: number },
  enabled: boolean,
) {
  const send = () => api.GET("/api/v1/runs/{id}/review", byId(runId, query));
  return useApiQuery(["review", runId, query], send, { enabled, ...IMMUTABLE, ...KEEP_PREVIOUS });
}

/** Fetches the steps of a log that surround the row with the given index. */
export function useLogSteps(runId: string, query: ReviewQuery, rowIndex: number | null) {
  const send = () => api.GET("/api/v1/runs/{id}/review/steps", byId(runId, { ...query, at: rowIndex! }));
  const enabled = query.dataset !== "" && rowIndex !== null;
  return useApiQuery(["review", runId, query, rowIndex], send, { enabled, ...IMMUTABLE });
}

/** Uploads a file, whatever it holds. The service keeps it for a day. */
export function useUploadFile() {
  return useMutation({
    mutationFn: async (file: File) => {
      // The browser would report the service's refusal of a large file as a lost connection.
      if (file.size > MAX_UPLOAD_MEGABYTES * 1e6) {
        throw new ApiError(413, `The file is larger than the limit of ${MAX_UPLOAD_MEGABYTES} MB.`);
      }
      const form = new FormData();
      form.set("file", file);
      // The cast is needed because the generated type describes a file as a string.
      return unwrap(api.POST("/api/v1/uploads", { body: form as never }));
    },
  });
}

export const useUpload = (id: string) => useApiQuery(["upload", id], () => api.GET("/api/v1/uploads/{id}", byId(id)));

/** Deletes uploads that are no longer needed. A failure is ignored, because they expire anyway. */
export function discardUploads(ids: (string | undefined)[]) {
  for (const id of ids) if (id) api.DELETE("/api/v1/uploads/{id}", byId(id)).catch(() => undefined);
}

/** Returns the request options for reading a file. `inputs` is the ID of an upload that holds a sequence's actions. */
function getReadingRequest(id: string, reading: Reading, inputs: string | undefined) {
  const body = Object.fromEntries(Object.entries(reading).filter(([, value]) => value != null));
  return { params: { path: { id }, query: { inputs } }, body } as never;
}

/** Fetches the first rows of a file, and what results from reading it with some options. */
export function useOverview({ collection, id }: FileSource, reading: Reading, inputs: string | undefined) {
  const send = () => api.POST(`/api/v1/${collection}/{id}/overview`, getReadingRequest(id, reading, inputs));
  return useApiQuery<FileOverview>(["overview", id, reading, inputs], send, IMMUTABLE);
}

/** Returns a function that creates a dataset from a file and some reading options. */
export function useSaveReading({ collection, id }: FileSource) {
  const queryClient = useQueryClient();
  return async (reading: Reading, inputs: string | undefined) => {
    const request = api.POST(`/api/v1/${collection}/{id}/readings`, getReadingRequest(id, reading, inputs));
    const dataset = await unwrap<Dataset>(request);
    void refetchAfterWrite(queryClient, ["datasets"]);
    return dataset;
  };
}
