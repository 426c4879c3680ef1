import { useGuestShares } from "../../api/shares";
import type { MachineResult } from "../../api/types";
import { LinkButton } from "../../components/inputs";
import { useView, type Panel } from "../view";

const scrollTo = (id: string, block: ScrollLogicalPosition) => document.getElementById(id)?.scrollIntoView({ block });

/** Says what to do with a finished run, and opens the part of the page that does it. */
export function NextStep({ result: { verdict, plan, reading, states, hidden_states } }: { result: MachineResult }) {
  const [, setView] = useView();
  const isGuest = useGuestShares() !== null;
  if (verdict.outcome === "failed")
    return <span>Next: read the warnings, and clone the run with other settings or data.</span>;
  const link = (panel: Panel, text: string) => {
    const open = () => {
      void setView({ panel, step: null, state: null });
      scrollTo("panel-tabs", "nearest");
    };
    return <LinkButton onClick={open}>{text}</LinkButton>;
  };
  let action = states > 1 ? link("differ", "see why two states differ") : link("play", "sample some steps");
  if (reading && !isGuest) action = link("log", "find a log's anomalies");
  if (plan && !plan.hidden_states) action = link("plan", "step through the plan");
  return (
    <span>
      Next: {action}.{" "}
      {verdict.advice?.use === "generator" && !hidden_states && (
        <>
          To predict, use <LinkButton onClick={() => scrollTo("generator", "start")}>the generator</LinkButton>.
        </>
      )}
    </span>
  );
}
