import { useEffect } from "react";
import { Link } from "react-router";
import { UploadCard } from "../datasets/UploadCard";
import { loadPlotly } from "../figures/Plot";
import { preloadLayoutWorker } from "../graph/useLayout";
import { PresetGallery } from "../home/PresetGallery";
import { RunList } from "../home/RunList";

const PRELOAD_DELAY_MS = 1000;

/** The home page, with an upload, the presets and the list of runs. */
export function HomePage() {
  // The next page will probably need Graphviz and Plotly, so both are loaded while the user reads this one.
  useEffect(() => {
    const timers = [preloadLayoutWorker, loadPlotly].map((load) => setTimeout(load, PRELOAD_DELAY_MS));
    return () => timers.forEach(clearTimeout);
  }, []);
  return (
    <>
      <title>Unifilar</title>
      <h1>Find the hidden states that matter</h1>
      <p className="lead">
        Unifilar observes a partially observable system, learns its causal states, draws them as a graph and plans on
        it.
      </p>
      <div className="starting-points">
        <UploadCard>
          <p className="note space-above">
            You can also <Link to="/datasets">use an earlier dataset or a Gymnasium environment</Link>.
          </p>
        </UploadCard>
        <PresetGallery />
      </div>
      <RunList />
    </>
  );
}
