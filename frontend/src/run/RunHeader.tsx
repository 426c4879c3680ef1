import { Link } from "react-router";
import { isActive } from "../api/client";
import { useHasCheckpoint, useRunCommand } from "../api/runs";
import { getSharedPath, useGuestShares } from "../api/shares";
import type { Run } from "../api/types";
import { ErrorBanner } from "../components/Banner";
import { ExportMenu, type LinkItem } from "../components/ExportMenu";
import { ignoreDoubleClick } from "../components/inputs";
import { PageHeader } from "../components/PageHeader";
import { TagLinks } from "../components/tags";
import { formatDateTime, formatDuration } from "../format";
import { DeleteButton } from "../forms/DeleteButton";
import { DetailsButton } from "../forms/DetailsButton";
import { getRequestedDiscount, useView } from "../machine/view";
import { newRunPath } from "../urls";
import { getRunKind } from "./kinds";

/** Returns links to the experiment that a run belongs to, and to the dataset or the run that it learns from. */
function listSourceLinks({ experiment, spec }: Run): LinkItem[] {
  const { environment } = spec;
  const links = experiment === null ? [] : [{ label: "Its experiment", path: `/experiments/${experiment}` }];
  if (environment.kind === "dataset") links.push({ label: "Its dataset", path: `/datasets/${environment.id}` });
  if (environment.kind === "pixel-run") links.push({ label: "Its pixel run", path: `/runs/${environment.id}` });
  if (environment.kind === "agent-run") links.push({ label: "Its agent", path: `/runs/${environment.id}` });
  const encoderRun = "encoder" in spec && "from_run" in spec.encoder && spec.encoder.from_run;
  if (encoderRun) links.push({ label: "The run of its encoder", path: `/runs/${encoderRun}` });
  return links;
}

/** The top of a run's page: its name and status, its buttons, links to related pages, and its tags and notes. */
export function RunHeader({ run }: { run: Run }) {
  const { id, spec, result, seconds } = run;
  const kind = getRunKind(spec);
  const command = useRunCommand(id);
  const guestShares = useGuestShares();
  const discount = getRequestedDiscount(useView()[0]);
  const canOpen = ({ path }: LinkItem) => !guestShares || guestShares.some((share) => path === getSharedPath(share));
  const links = listSourceLinks(run).filter(canOpen);
  const followUps = result ? kind.listFollowUps({ ...run, result }).filter(canOpen) : [];
  return (
    <>
      <PageHeader title={spec.name} status={run.status}>
        {isActive(run) && (
          <button className="needs-write" onClick={ignoreDoubleClick(() => command.mutate("cancel"))}>
            Cancel
          </button>
        )}
        {!isActive(run) && !result && <ResumeButton runId={id} onClick={() => command.mutate("resume")} />}
        {followUps.map(({ label, path }) => (
          <Link key={path} className="needs-write button suggested" to={path}>
            {label}
          </Link>
        ))}
        <DetailsButton type="run" resource={run} />
        <Link className="needs-write button" to={newRunPath({ clone: id })}>
          Clone
        </Link>
        {!guestShares && (
          <Link className="button" to={`/compare?first=${id}`}>
            Compare
          </Link>
        )}
        {result && <ExportMenu basePath={`/runs/${id}`} links={kind.listDownloads(result, discount)} />}
        {!run.experiment && <DeleteButton type="run" resources={[run]} />}
      </PageHeader>
      <p className="lead">
        Run {id} · seed {spec.seed} · {kind.describeMethod(spec, result)} · submitted {formatDateTime(run.created_at)}
        {result && seconds !== null && ` · took ${formatDuration(seconds)}`}
        {links.map(({ label, path }) => (
          <span key={path}>
            {" · "}
            <Link to={path}>{label}</Link>
          </span>
        ))}
        <TagLinks tags={run.tags} listPath="/" />
      </p>
      {run.notes && <p className="card run-notes">{run.notes}</p>}
      <ErrorBanner error={command.error} />
    </>
  );
}

/** This takes the place of Cancel, so it ignores the second half of a double click on that. */
function ResumeButton({ runId, onClick }: { runId: string; onClick: () => void }) {
  const hasCheckpoint = useHasCheckpoint(runId);
  return (
    <button className="needs-write" onClick={ignoreDoubleClick(onClick)}>
      Resume{hasCheckpoint !== undefined && (hasCheckpoint ? " from its checkpoint" : " from the beginning")}
    </button>
  );
}
