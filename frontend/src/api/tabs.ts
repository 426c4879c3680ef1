/** Keeps the dashboard's tabs in one browser up to date with each other. */

import type { QueryClient } from "@tanstack/react-query";
import { BASE_PATH } from "../urls";
import { hasStatus } from "./errors";

type TabEvent = "write" | "sign-in";

// These are the first parts of the keys of queries whose data a user can change.
const EDITABLE_QUERIES = ["run", "runs", "dataset", "datasets", "experiment", "experiments", "tags", "shares"];

const channel = new BroadcastChannel(`unifilar ${BASE_PATH}`);

export const tellOtherTabs = (event: TabEvent) => channel.postMessage(event);

/** Fetches again whatever another tab may have changed, and leaves the sign-in page once another tab has signed in. */
export function listenToOtherTabs(queryClient: QueryClient) {
  channel.addEventListener("message", ({ data }: MessageEvent<TabEvent>) => {
    if (data === "write") {
      for (const key of EDITABLE_QUERIES) void queryClient.invalidateQueries({ queryKey: [key] });
    } else if (hasStatus(queryClient.getQueryState(["access"])?.error ?? null, 401)) {
      location.reload();
    }
  });
}
