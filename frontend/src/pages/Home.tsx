import { PresetGallery } from "../home/PresetGallery";
import { RunList } from "../home/RunList";

export function Home() {
  return (
    <>
      <title>Unifilar</title>
      <h1>Find the hidden states that matter</h1>
      <p className="lead">Unifilar watches a partially observable system, learns its causal states, draws them as a graph and plans on it.</p>
      <PresetGallery />
      <RunList />
    </>
  );
}
