/** Messages that report a result, a warning or an error. */

import type { ComponentProps, ReactNode } from "react";
import { ApiError } from "../api/errors";

export type Tone = "info" | "success" | "warning" | "error";

/** A coloured box that holds a message. `title` is an opening sentence in bold. */
export function Banner({ tone, title, className = "", children, ...rest }: { tone: Tone } & ComponentProps<"div">) {
  return (
    <div className={`banner ${tone} ${className}`} role={tone === "error" ? "alert" : undefined} {...rest}>
      {title && <strong>{title} </strong>}
      {children}
    </div>
  );
}

export const describeError = (error: Error) =>
  error instanceof ApiError ? error.message : "The service could not be reached.";

/** Shows why a request failed. It renders nothing if there is no error. */
export function ErrorBanner({ error }: { error: Error | null }) {
  if (!error) return null;
  return <Banner tone="error">{describeError(error)}</Banner>;
}

/** A short error message beside the control that it concerns. */
export function InlineError({ children }: { children: ReactNode }) {
  return (
    <span className="inline-error" role="alert">
      {children}
    </span>
  );
}

/** A banner for each warning, followed by one for each note. */
export function Notices({ warnings = [], notes = [] }: { warnings?: string[]; notes?: string[] }) {
  return (
    <>
      {warnings.map((warning) => (
        <Banner key={warning} tone="warning" title="Warning.">
          {warning}
        </Banner>
      ))}
      {notes.map((note) => (
        <Banner key={note} tone="info">
          {note}
        </Banner>
      ))}
    </>
  );
}
