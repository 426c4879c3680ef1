import { useEffect, useState } from "react";
import { useAccess } from "../api/queries";
import { Dialog } from "./Dialog";

/** A link that can only read. For whoever follows one, the controls that would be refused are hidden. */
export function Sharing() {
  const { data: access } = useAccess();
  const [link, setLink] = useState<string>();
  useEffect(() => void document.body.classList.toggle("read-only", access?.read_only ?? false), [access]);
  if (!access) return null;
  if (access.read_only) return <span className="status">Read-only</span>;
  const share = () => {
    const address = new URL(location.href);
    address.searchParams.set("token", access.read_token);
    setLink(address.href);
  };
  return (
    <>
      <button className="quiet" onClick={share}>Share</button>
      {link && (
        <Dialog title="Share this view" onClose={() => setLink(undefined)}>
          <p className="note text">Whoever has this link can see everything in this service, and change nothing.</p>
          <textarea aria-label="Read-only link" readOnly rows={3} value={link} onFocus={({ target }) => target.select()} />
        </Dialog>
      )}
    </>
  );
}
