/** Selecting rows in a list of runs, datasets or experiments, and the buttons that act on them. */

import { parseAsArrayOf, parseAsString, useQueryState } from "nuqs";
import { useEffect, useState, type ReactNode } from "react";
import { hasStatus } from "../api/errors";
import { getName, useForEach, useResources, useUpdateDetails } from "../api/resources";
import type { Resource, ResourceType } from "../api/resources";
import { EditDialogButton } from "../components/Dialog";
import { TextInput } from "../components/inputs";
import { formatCount, splitCommas } from "../format";
import { DeleteButton, FailureBanners } from "../forms/DeleteButton";
import { DetailsButton } from "../forms/DetailsButton";
import { Form } from "../forms/Form";

/**
 * Keeps the selected IDs in the URL. A selection may include rows that `rows`, the current page, does not show. Those
 * are fetched, and are deselected if they have been deleted.
 */
export function useSelection<Row extends Resource>(type: ResourceType, rows: Row[] | undefined) {
  const [ids, setIds] = useQueryState("ticked", parseAsArrayOf(parseAsString).withDefault([]));
  const hiddenIds = rows ? [...new Set(ids)].filter((id) => !rows.some((row) => row.id === id)) : [];
  const hidden = useResources(type, hiddenIds);
  const deletedId = hiddenIds.find((_, index) => hasStatus(hidden[index]!.error, 404));
  useEffect(() => {
    if (deletedId) void setIds((current) => current.filter((id) => id !== deletedId));
  }, [deletedId, setIds]);

  const known = [...(rows ?? []), ...hidden.flatMap(({ data, error }) => (data && !error ? [data as Row] : []))];
  const select = (changedIds: string[], isSelected: boolean) =>
    void setIds((current) => [...current.filter((id) => !changedIds.includes(id)), ...(isSelected ? changedIds : [])]);
  const renderCheckbox = (label: string, checkboxIds: string[]) => (
    <input
      type="checkbox"
      aria-label={label}
      checked={checkboxIds.every((id) => ids.includes(id))}
      onChange={({ target }) => select(checkboxIds, target.checked)}
    />
  );
  return {
    type,
    selected: [...new Set(ids)].flatMap((id) => known.find((row) => row.id === id) ?? []),
    deselect: (changedIds = ids) => select(changedIds, false),
    /** The table's column of checkboxes. */
    column: {
      header: renderCheckbox("Select all on this page", rows?.map(({ id }) => id) ?? []),
      cell: (row: Row) => renderCheckbox(`Select ${getName(row)}`, [row.id]),
    },
  };
}

interface SelectionBarProps {
  selection: { type: ResourceType; selected: Resource[]; deselect: (ids?: string[]) => void };
  /** The text that is shown while nothing is selected. */
  hint: string;
  /** Further buttons, which come first. */
  children?: ReactNode;
}

export function SelectionBar({ selection: { type, selected, deselect }, hint, children }: SelectionBarProps) {
  if (selected.length === 0) return <span className="controls muted">{hint}</span>;
  return (
    <div className="controls" role="group" aria-label="Selection">
      <span className="muted">{selected.length} selected</span>
      {children}
      {selected.length === 1 && <DetailsButton key={selected[0]!.id} type={type} resource={selected[0]!} />}
      {selected.length > 1 && type !== "experiment" && (
        <EditDialogButton label="Add tags" title={`Tag ${formatCount(selected.length, type)}`}>
          {(close) => <AddTagsForm type={type} resources={selected} onSaved={close} />}
        </EditDialogButton>
      )}
      <DeleteButton type={type} resources={selected} onDeleted={deselect} />
      <button className="subtle" onClick={() => deselect()}>
        Deselect
      </button>
    </div>
  );
}

function AddTagsForm({ type, resources, onSaved }: { type: ResourceType; resources: Resource[]; onSaved(): void }) {
  const [text, setText] = useState("");
  const update = useUpdateDetails(type);
  const tagging = useForEach(type, (id) => update(id, { add_tags: splitCommas(text) }));
  const save = () => tagging.mutate(resources, { onSuccess: (failures) => failures.length === 0 && onSaved() });
  return (
    <Form onSubmit={save}>
      <label className="field space-above">
        Tags, separated by commas
        <TextInput required value={text} onChange={setText} />
      </label>
      <FailureBanners failures={tagging.data} verb="tagged" />
      <button className="primary space-above" disabled={tagging.isPending}>
        Save
      </button>
    </Form>
  );
}
