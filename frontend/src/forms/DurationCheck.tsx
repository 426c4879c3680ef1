/** Asks for confirmation before work that would take hours is queued. */

import { createContext, use, useState, type ReactNode } from "react";
import { api } from "../api/client";
import type { AnySpec } from "../api/types";
import { Dialog } from "../components/Dialog";
import { ignoreDoubleClick } from "../components/inputs";
import { formatCount, formatDuration } from "../format";

const LONG_SECONDS = 3600;

interface Question {
  runs: number;
  seconds: number;
  answer: (isConfirmed: boolean) => void;
}

const AskContext = createContext<(question: Question) => void>(({ answer }) => answer(false));

/**
 * Returns a function that resolves to whether a spec may be queued, and asks the user if it would take long. With
 * `numRuns`, only that many of the spec's runs are counted.
 */
export function useConfirmDuration() {
  const ask = use(AskContext);
  return async (spec: AnySpec, numRuns?: number): Promise<boolean> => {
    const { data: estimate } = await api.POST("/api/v1/estimate", { body: spec });
    // A spec that has no estimate is invalid, and its submission reports why.
    if (!estimate) return true;
    const runs = numRuns ?? estimate.runs;
    const seconds = (estimate.seconds * runs) / estimate.runs;
    return seconds < LONG_SECONDS || new Promise<boolean>((answer) => ask({ runs, seconds, answer }));
  };
}

/** Shows the question that `useConfirmDuration` asks inside it. */
export function DurationCheck({ children }: { children: ReactNode }) {
  const [question, setQuestion] = useState<Question>();
  const answer = (isConfirmed: boolean) => {
    question?.answer(isConfirmed);
    setQuestion(undefined);
  };
  return (
    <AskContext value={setQuestion}>
      {children}
      {question && (
        <Dialog title="This may take a long time" onClose={() => answer(false)}>
          <p>
            This queues {formatCount(question.runs, "run")}, and would take roughly{" "}
            <strong>{formatDuration(question.seconds)}</strong> on one CPU core. A GPU or more workers can shorten that.
            You can cancel at any time.
          </p>
          <div className="row">
            <button className="primary" onClick={ignoreDoubleClick(() => answer(true))}>
              Queue {formatCount(question.runs, "run")}
            </button>
            <button onClick={ignoreDoubleClick(() => answer(false))}>Do not start</button>
          </div>
        </Dialog>
      )}
    </AskContext>
  );
}
