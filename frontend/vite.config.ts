import { defineConfig } from "vite";

const service = "http://127.0.0.1:8000";

export default defineConfig({
  // The server gives each page a <base>, so that the dashboard works under any path prefix.
  base: "./",
  build: {
    outDir: "unifilar_ui/static",
    chunkSizeWarningLimit: 2000,
    assetsInlineLimit: 0,
    rolldownOptions: {
      input: ["index.html", "docs.html"],
      // Libraries' "use client" lines mean nothing without a server that renders.
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
  worker: { format: "es" },
  server: { proxy: { "/api": service, "/openapi.json": service } },
});
