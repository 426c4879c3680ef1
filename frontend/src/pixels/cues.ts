import { COLOURS } from "../theme";

/** The same cue gets the same colour in every figure. */
export function cueColour(cue: string, cues: string[]): string {
  return Object.values(COLOURS)[cues.toSorted().indexOf(cue)] ?? COLOURS.grey;
}
