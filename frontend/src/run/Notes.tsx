import { useState } from "react";
import type { Run } from "../api/client";
import { useAnnotate } from "../api/queries";
import { Dialog } from "../components/Dialog";
import { Trouble } from "../components/Trouble";

export function NotesButton({ run }: { run: Run }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button className="writes" onClick={() => setOpen(true)}>Tags and notes</button>
      {open && <Editor run={run} onClose={() => setOpen(false)} />}
    </>
  );
}

function Editor({ run, onClose }: { run: Run; onClose: () => void }) {
  const [tags, setTags] = useState(run.tags.join(", "));
  const [notes, setNotes] = useState(run.notes);
  const annotate = useAnnotate(run.id);
  return (
    <Dialog title="Tags and notes" onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          annotate.mutate({ notes, tags: tags.split(",").filter((tag) => tag.trim()) }, { onSuccess: onClose });
        }}
      >
        <label className="field spaced">
          Tags, with commas between
          <input value={tags} onChange={({ target }) => setTags(target.value)} />
        </label>
        <label className="field spaced">
          Notes
          <textarea className="prose" rows={6} maxLength={20_000} value={notes} onChange={({ target }) => setNotes(target.value)} />
        </label>
        <Trouble error={annotate.error} />
        <button className="primary spaced" disabled={annotate.isPending}>
          Save
        </button>
      </form>
    </Dialog>
  );
}
