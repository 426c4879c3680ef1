import { useDatasets } from "../api/datasets";
import type { Dataset, SourceColumn } from "../api/types";
import { Select, type Option } from "../components/inputs";
import { truncateMiddle } from "../format";
import { isSet, type Reading } from "./readingOptions";
import { hasSameColumns } from "./roles";

const MAX_DATASETS = 100;

interface Props {
  columns: SourceColumn[];
  /** The ID of the dataset whose options were copied, if any. */
  chosenId: string | undefined;
  onChoose: (dataset: Dataset) => void;
}

/** Offers the options of the latest datasets that have any. The latest with the same columns gets its own button. */
export function EarlierReadings({ columns, chosenId, onChoose }: Props) {
  const all = useDatasets({ limit: MAX_DATASETS }).data?.datasets ?? [];
  const datasets = all.filter(({ reading }) => Object.values(reading as Reading).some(isSet));
  if (datasets.length === 0) return null;
  const match = datasets.find((dataset) => hasSameColumns(dataset, columns));
  const options = datasets.map(({ id, name }): Option<string> => [
    id,
    `${truncateMiddle(name, 40)} (${id.slice(0, 6)})`,
  ]);
  return (
    <>
      {match && !chosenId && (
        <button className="suggested wrap" onClick={() => onChoose(match)}>
          Read it like “{truncateMiddle(match.name, 40)}”, which has the same columns
        </button>
      )}
      <Select
        label="Read it like an earlier dataset"
        options={[[null, "Read it like…"], ...options]}
        value={chosenId ?? null}
        onChange={(id) => datasets.filter((dataset) => dataset.id === id).forEach(onChoose)}
      />
    </>
  );
}
