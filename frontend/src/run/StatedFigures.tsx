import type { StatedFigure } from "../api/client";
import { Figures } from "../components/Figures";

/** One group, in the service's own words, so that the page agrees with the report and Python. */
export function StatedFigures({ figures, group }: { figures: StatedFigure[]; group: StatedFigure["group"] }) {
  const own = figures.filter((one) => one.group === group);
  return (
    <>
      <p className="note text">{[...new Set(own.map(({ settings }) => settings))].join(" ")}</p>
      <Figures rows={own.map(({ name, text }) => [name, text])} />
    </>
  );
}
