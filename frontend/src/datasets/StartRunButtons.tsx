import { Link } from "react-router";
import { useSubmitSpec } from "../api/service";
import type { Preview, Run } from "../api/types";
import { ErrorBanner } from "../components/Banner";
import { RunButton } from "../forms/RunButton";
import { newRunPath } from "../urls";
import { findHiddenVectors, getUsualRun, type OwnEnvironment } from "./contents";

interface Props {
  environment: OwnEnvironment;
  name: string;
  /** The preview of a dataset. A Gymnasium environment has none. */
  preview?: Preview;
}

/** Starts the usual run on a dataset or a Gymnasium environment, and links to the forms of the runs that suit it. */
export function StartRunButtons({ environment, name, preview }: Props) {
  const submit = useSubmitSpec();
  const { label, spec } = getUsualRun(environment, name, preview);
  const hidden = preview && findHiddenVectors(preview);
  const renderLink = (text: string, kind: Run["spec"]["kind"], settings = {}) => (
    <Link className="button" to={newRunPath({ ...environment, name, [kind]: "", ...settings })}>
      {text}
    </Link>
  );
  return (
    <>
      <RunButton label={label} spec={spec} submit={submit} />
      {renderLink("Change the settings first", spec.kind)}
      {(!preview || preview.states != null) && renderLink("Train an agent", "agent")}
      {hidden && renderLink("Probe its hidden vectors", "probe", { hidden })}
      <ErrorBanner error={submit.error} />
    </>
  );
}
