import { instance, type Graph } from "@viz-js/viz";

self.onmessage = async ({ data }: MessageEvent<Graph>) => {
  try {
    self.postMessage((await instance()).renderJSON(data));
  } catch {
    self.postMessage(null);
  }
};
