/** An edit of a name, tags and notes, which keeps the edits that were made elsewhere in the meantime. */

import type { DetailsUpdate } from "../api/resources";
import { splitCommas } from "../format";

/** The text of the form's inputs. */
export interface Details {
  name: string;
  tags: string;
  notes: string;
}

export interface DetailsEdit {
  /** The stored details from which the edit began. */
  base: Details;
  values: Details;
}

/** Returns the request for an edit. It holds only what changed, and names the texts that it means to replace. */
export function toUpdate({ base, values }: DetailsEdit, storedTags: string[]): DetailsUpdate {
  const oldTags = splitCommas(base.tags);
  const newTags = splitCommas(values.tags);
  const wasRemoved = (tag: string) => oldTags.includes(tag) && !newTags.includes(tag);
  return {
    ...(values.name !== base.name && { name: values.name, previous_name: base.name }),
    ...(values.notes !== base.notes && { notes: values.notes, previous_notes: base.notes }),
    ...(values.tags !== base.tags && {
      add_tags: newTags.filter((tag) => !oldTags.includes(tag)),
      // A tag that was set over REST may contain a comma, and then appears in the input as several tags.
      remove_tags: storedTags.filter((tag) => splitCommas(tag).some(wasRemoved)),
    }),
  };
}

/** Moves an edit onto the details that are stored now. If both changed the notes, the result holds both texts. */
export function rebase({ base, values }: DetailsEdit, stored: Details): DetailsEdit {
  const name = values.name === base.name ? stored.name : values.name;
  return {
    base: { ...stored, tags: base.tags },
    values: { name, tags: values.tags, notes: mergeNotes(base.notes, stored.notes, values.notes) },
  };
}

function mergeNotes(base: string, theirs: string, ours: string): string {
  if (ours === base || ours === theirs) return theirs;
  if (theirs === base) return ours;
  // If both added to the end, the text that they share appears once.
  const addition = ours.startsWith(base) && theirs.startsWith(base) ? ours.slice(base.length) : ours;
  return [theirs.trimEnd(), addition.trimStart()].filter(Boolean).join("\n\n");
}
