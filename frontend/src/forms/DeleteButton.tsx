import { useNavigate } from "react-router";
import { getName, LIST_PATHS, useDelete, useForEach, type Resource, type ResourceType } from "../api/resources";
import { Banner, describeError } from "../components/Banner";
import { EditDialogButton } from "../components/Dialog";
import { ignoreDoubleClick } from "../components/inputs";
import { formatCount } from "../format";
import { withSavedFilters } from "../tables/listFilters";

const CONSEQUENCES: Record<ResourceType, string> = {
  run: "A run's results, files and notes are deleted with it.",
  experiment: "An experiment's runs are deleted with it, with their results and files.",
  dataset: "Runs that learned from a deleted dataset keep their results, but cannot be run again.",
};

interface Props {
  type: ResourceType;
  resources: Resource[];
  /** Receives the IDs that were deleted. By default, the browser returns to the list with its last filters. */
  onDeleted?: (ids: string[]) => void;
}

/** Deletes runs, experiments or datasets, after listing them for confirmation. */
export function DeleteButton(props: Props) {
  const { type, resources } = props;
  const subject = resources.length === 1 ? `this ${type}` : formatCount(resources.length, type);
  return (
    <EditDialogButton label="Delete…" title={`Delete ${subject}?`}>
      {() => <Confirmation {...props} />}
    </EditDialogButton>
  );
}

function Confirmation({ type, resources, onDeleted }: Props) {
  const navigate = useNavigate();
  const deletion = useForEach(type, useDelete(type));
  const deleteAll = async () => {
    const failures = await deletion.mutateAsync(resources);
    const deleted = resources.filter((resource) => !failures.some((failure) => failure.resource === resource));
    if (onDeleted) onDeleted(deleted.map(({ id }) => id));
    else if (failures.length === 0) await navigate(withSavedFilters(LIST_PATHS[type]), { replace: true });
  };
  return (
    <>
      <p>This cannot be undone. {CONSEQUENCES[type]}</p>
      <ul className="wrap">
        {resources.map((resource) => (
          <li key={resource.id}>
            {getName(resource)} <small>{resource.id.slice(0, 6)}</small>
          </li>
        ))}
      </ul>
      <FailureBanners failures={deletion.data} verb="deleted" />
      <button className="primary danger" disabled={deletion.isPending} onClick={ignoreDoubleClick(deleteAll)}>
        Delete {resources.length === 1 ? `the ${type}` : formatCount(resources.length, type)}
      </button>
    </>
  );
}

/** Says why each resource was left unchanged by a request that `useForEach` sent. */
export function FailureBanners({ failures, verb }: { failures: ReturnType<typeof useForEach>["data"]; verb: string }) {
  return failures?.map(({ resource, error }) => (
    <Banner key={resource.id} tone="error" title={`“${getName(resource)}” was not ${verb}.`}>
      {describeError(error)}
    </Banner>
  ));
}
