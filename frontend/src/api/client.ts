/** The typed REST client, and the helpers that connect it to TanStack Query. */

import { keepPreviousData, useQuery, type QueryKey, type UseQueryOptions } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import { BASE_PATH } from "../urls";
import { ApiError } from "./errors";
import type { paths } from "./schema";
import type { Run } from "./types";

type ApiResponse<Body> = Promise<{ data?: Body; error?: unknown; response: Response }>;

export const api = createClient<paths>({ baseUrl: BASE_PATH });

/** Query options for data that never changes, such as the machine of a finished run. */
export const IMMUTABLE = { staleTime: Infinity };
/** Query options that keep the previous data on screen while the data for a new key loads. */
export const KEEP_PREVIOUS = { placeholderData: keepPreviousData };
/** Query options for data that a user may have changed elsewhere while this tab was hidden. */
export const EDITABLE = { refetchOnWindowFocus: true };

export const PAGE_SIZE = 25;
export const FAST_POLL_MS = 500;
export const SLOW_POLL_MS = 2000;

/** Returns the request options for a route whose only path parameter is `id`. */
export const byId = <Query = undefined>(id: string, query?: Query) => ({
  params: { path: { id }, query: query as NoInfer<Query> },
});

/** Returns the query parameters that select one page of a list. Pages are numbered from 0. */
export const pageQuery = (page: number) => ({ offset: page * PAGE_SIZE, limit: PAGE_SIZE });

/** Returns whether a run, an experiment or an analysis has yet to finish. */
export const isActive = ({ status }: Pick<Run, "status">) => status === "queued" || status === "running";

/** Returns query options that poll a run, an experiment or an analysis until it has finished. */
export const pollWhileActive = (intervalMs: number) => ({
  refetchInterval: ({ state }: { state: { data?: Pick<Run, "status"> | null } }) =>
    state.data && isActive(state.data) ? intervalMs : false,
});

/**
 * Returns the body of a successful response.
 * @throws ApiError if the response has an error status.
 */
export async function unwrap<Body>(request: ApiResponse<Body>): Promise<Body> {
  const { data, error, response } = await request;
  if (!response.ok) throw new ApiError(response.status, (error as { detail?: unknown } | undefined)?.detail);
  return data as Body;
}

/** Runs a request as a query that is cached under `queryKey`. */
export function useApiQuery<Body>(
  queryKey: QueryKey,
  send: () => ApiResponse<Body>,
  options?: Partial<UseQueryOptions<NoInfer<Body>>>,
) {
  return useQuery({ queryKey, queryFn: () => unwrap(send()), ...options });
}
