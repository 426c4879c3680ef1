import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { ApiError, hasStatus } from "../api/errors";
import { fetchResource, getName, useUpdateDetails, type Resource, type ResourceType } from "../api/resources";
import { EditDialogButton } from "../components/Dialog";
import { TextInput } from "../components/inputs";
import { joinSentences } from "../format";
import { rebase, toUpdate, type Details, type DetailsEdit } from "./detailsEdit";
import { DraftForm } from "./Form";
import { useDraft } from "./useDraft";

interface Props {
  type: ResourceType;
  resource: Resource;
}

const getTags = (resource: Resource) => ("tags" in resource ? resource.tags : []);

function getDetails(resource: Resource): Details {
  return { name: getName(resource), tags: getTags(resource).join(", "), notes: resource.notes };
}

/** Edits the name, the tags and the notes of a run, a dataset or an experiment. */
export function DetailsButton(props: Props) {
  return (
    <EditDialogButton label="Edit details" title={`Details of this ${props.type}`}>
      {(close) => <DetailsForm {...props} onSaved={close} />}
    </EditDialogButton>
  );
}

function DetailsForm({ type, resource, onSaved }: Props & { onSaved: () => void }) {
  const [opened] = useState(() => getDetails(resource));
  // The draft holds its own base, so that it survives a change in another tab.
  const [changed, setEdit, draft] = useDraft<DetailsEdit | null>(`details ${resource.id}`, null);
  const edit = changed ?? { base: opened, values: opened };
  const setValues = (changes: Partial<Details>) => setEdit({ ...edit, values: { ...edit.values, ...changes } });
  const update = useUpdateDetails(type);
  const save = useMutation({
    mutationFn: () =>
      update(resource.id, toUpdate(edit, getTags(resource))).catch(async (error: Error) => {
        if (!hasStatus(error, 409)) throw error;
        const stored = getDetails(await fetchResource(type, resource.id));
        setEdit(rebase(edit, stored));
        throw new ApiError(409, describeConflict(type, edit, stored));
      }),
    onSuccess: () => {
      draft.discard();
      onSaved();
    },
  });
  const canRename = !("experiment" in resource && resource.experiment);
  return (
    <DraftForm draft={draft} request={save} submitLabel="Save" onSubmit={() => save.mutate()}>
      {canRename && (
        <label className="field space-above">
          Name
          <TextInput
            required={type !== "dataset"}
            maxLength={200}
            value={edit.values.name}
            onChange={(name) => setValues({ name })}
          />
        </label>
      )}
      {"tags" in resource && (
        <label className="field space-above">
          Tags, separated by commas
          <TextInput value={edit.values.tags} onChange={(tags) => setValues({ tags })} />
        </label>
      )}
      <label className="field space-above">
        Notes
        <textarea
          className="prose"
          rows={6}
          maxLength={type === "experiment" ? 2000 : 20_000}
          value={edit.values.notes}
          onChange={({ target }) => setValues({ notes: target.value })}
        />
      </label>
    </DraftForm>
  );
}

function describeConflict(type: ResourceType, { base, values }: DetailsEdit, stored: Details): string {
  const didBothChange = (field: keyof Details) => stored[field] !== base[field] && values[field] !== base[field];
  return joinSentences(
    `This ${type} was edited elsewhere in the meantime, so nothing has been saved yet.`,
    didBothChange("name") && `It is now called “${stored.name}”, and your name would replace that.`,
    didBothChange("notes") && "The notes above now hold both texts.",
    "Check the details, and press Save again.",
  );
}
