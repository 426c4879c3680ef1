import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { Link, useMatch } from "react-router";
import { useAccess } from "../api/service";
import { getSharedPath, useCreateShare, useShares, useWithdrawShare } from "../api/shares";
import type { Share } from "../api/types";
import { ErrorBanner, InlineError } from "../components/Banner";
import { Dialog } from "../components/Dialog";
import { ignoreDoubleClick } from "../components/inputs";
import { Loading } from "../components/Loading";
import { formatDateTime } from "../format";

/**
 * Creates a read-only link to the current run or experiment, and lists all active links.
 *
 * A read-only user gets a badge instead, and the `read-only` class on the body hides every control that writes.
 */
export function ShareButton() {
  const { data: access } = useAccess();
  const { collection, id } = useMatch("/:collection/:id")?.params ?? {};
  const createShare = useCreateShare();
  const [isOpen, setIsOpen] = useState(false);
  useEffect(() => void document.body.classList.toggle("read-only", access?.read_only ?? false), [access]);
  if (!access) return null;
  if (access.read_only) return <span className="status">Read-only</span>;

  const isShareable = id !== undefined && (collection === "runs" || collection === "experiments");
  const open = () => {
    setIsOpen(true);
    if (isShareable) createShare.mutate({ collection, id });
  };
  const close = () => {
    setIsOpen(false);
    createShare.reset();
  };
  return (
    <>
      <button className="subtle" onClick={open}>
        {isShareable ? "Share" : "Shared links"}
      </button>
      {isOpen && (
        <Dialog title={isShareable ? "Share this view" : "Shared links"} onClose={close}>
          <ErrorBanner error={createShare.error} />
          <ShareList newShare={createShare.data} onNavigate={close} />
        </Dialog>
      )}
    </>
  );
}

function ShareList({ newShare, onNavigate }: { newShare: Share | undefined; onNavigate: () => void }) {
  const { data: shares, error } = useShares();
  const withdraw = useWithdrawShare();
  if (!shares) return <Loading error={error} height={60} />;
  const isWithdrawn = newShare && !shares.some(({ id }) => id === newShare.id);
  return (
    <>
      {isWithdrawn && (
        <p className="note" role="status">
          The link to this page was withdrawn.
        </p>
      )}
      {newShare && !isWithdrawn && <ShareUrl share={newShare} />}
      <h3>Active links</h3>
      {shares.length === 0 && (
        <p className="note">There are none. To create one, press Share on a run or an experiment.</p>
      )}
      {shares.map((share) => (
        <div key={share.id} className="row space-above">
          <Link className="wrap" to={getSharedPath(share)} onClick={onNavigate}>
            {share.name}
          </Link>
          <small>
            {share.run ? "Run" : "Experiment"} · shared {formatDateTime(share.created_at)}
          </small>
          <button
            className="controls"
            aria-label={`Withdraw the link to ${share.name}`}
            disabled={withdraw.isPending}
            onClick={ignoreDoubleClick(() => withdraw.mutate(share.id))}
          >
            Withdraw
          </button>
        </div>
      ))}
      <ErrorBanner error={withdraw.error} />
    </>
  );
}

/** The URL of the current view, with the token of a shared link. */
function ShareUrl({ share }: { share: Share }) {
  const url = new URL(location.href);
  url.searchParams.set("token", share.token ?? "");
  const textarea = useRef<HTMLTextAreaElement>(null);
  const copy = useMutation({
    mutationFn: async () => {
      textarea.current?.select();
      // The clipboard API is not available over plain HTTP, where the older command still copies the selection.
      if (!document.execCommand("copy")) await navigator.clipboard.writeText(url.href);
    },
  });
  return (
    <>
      <p className="note wrap">
        Until you withdraw this link, anyone who has it can see{" "}
        {share.run ? "this run" : "this experiment and its runs"}, including notes, logs, files and any samples of the
        data in them. They cannot see anything else or make changes.
      </p>
      <textarea
        ref={textarea}
        aria-label="Read-only link"
        readOnly
        rows={3}
        value={url.href}
        onFocus={(e) => e.target.select()}
      />
      <button onClick={() => copy.mutate()}>{copy.isSuccess ? "Copied" : "Copy"}</button>{" "}
      {copy.isError && (
        <InlineError>The browser refused. The link is selected, so copy it with the keyboard.</InlineError>
      )}
    </>
  );
}
