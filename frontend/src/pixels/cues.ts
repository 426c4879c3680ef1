// From Okabe and Ito's scheme, which colour-blind readers can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];

/** The same cue gets the same colour in every figure. */
export function cueColour(cue: string, cues: string[]): string {
  return COLOURS[cues.toSorted().indexOf(cue) % COLOURS.length] ?? "#94a0b2";
}
