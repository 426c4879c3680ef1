/** The entry point of the dashboard. */

import { MutationCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { NuqsAdapter } from "nuqs/adapters/react-router/v7";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router";
import { listenToOtherTabs, tellOtherTabs } from "./api/tabs";
import { App } from "./app/App";
import { preloadLayoutWorker } from "./graph/useLayout";
import { BASE_PATH } from "./urls";
import "./styles/page.css";
import "./styles/figures.css";

// Most run pages show a graph, so Graphviz loads in parallel with the run's data.
if (location.pathname.startsWith(`${BASE_PATH}/runs/`)) preloadLayoutWorker();

const queryClient = new QueryClient({
  mutationCache: new MutationCache({ onSuccess: () => tellOtherTabs("write") }),
  defaultOptions: {
    // Retries are off because ConnectionBanner refetches failed queries when the service is reachable again.
    queries: { retry: false, refetchOnWindowFocus: false, networkMode: "always" },
    // The service usually runs on localhost, so requests must not pause when the browser is offline.
    mutations: { networkMode: "always" },
  },
});
listenToOtherTabs(queryClient);

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <BrowserRouter basename={BASE_PATH}>
        <NuqsAdapter>
          <App />
        </NuqsAdapter>
      </BrowserRouter>
    </QueryClientProvider>
  </StrictMode>,
);
