/** Forms that are submitted by a script, without a page load. */

import { Fragment, useEffect, useRef, type ComponentProps, type ReactNode } from "react";
import { ErrorBanner } from "../components/Banner";
import type { Draft } from "./useDraft";

type FormProps = Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit: () => void };

export function Form({ onSubmit, ...rest }: FormProps) {
  const handleSubmit = (event: { preventDefault(): void }) => {
    event.preventDefault();
    onSubmit();
  };
  return <form onSubmit={handleSubmit} {...rest} />;
}

interface DraftFormProps extends FormProps {
  draft: Draft;
  /** The state of the request that the form sends. */
  request: { error: Error | null; isPending: boolean };
  submitLabel: string;
  canSubmit?: boolean;
  extraButtons?: ReactNode;
}

/**
 * A form whose values are a draft. Its buttons and its error stay in view however long it is.
 * After a failed submission, it unfolds and focuses the first invalid field.
 */
export function DraftForm(props: DraftFormProps) {
  const { draft, request, submitLabel, canSubmit = true, extraButtons, children, ...rest } = props;
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    if (!request.error) return;
    form.current?.querySelector("details:has(.inline-error)")?.setAttribute("open", "");
    form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [request.error]);
  return (
    <Form ref={form} {...rest}>
      <Fragment key={draft.revision}>{children}</Fragment>
      <div className="form-actions">
        <ErrorBanner error={request.error} />
        <div className="row">
          <button className="primary" disabled={!canSubmit || request.isPending}>
            {submitLabel}
          </button>
          {extraButtons}
          {draft.isDirty && (
            <span className="controls muted">
              Your changes are kept as a draft.
              <button type="button" onClick={draft.discard}>
                Discard them
              </button>
            </span>
          )}
        </div>
      </div>
    </Form>
  );
}
