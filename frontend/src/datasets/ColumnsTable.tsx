import type { SourceColumn } from "../api/types";
import { Select, toOptions, type Option } from "../components/inputs";
import { capitalise } from "../format";
import { ScrollArea } from "../tables/ScrollArea";
import { isRole, ROLE_NAMES } from "./readingOptions";

const ROLE_OPTIONS: Option<string | null>[] = [[null, "Not used"], ...toOptions(ROLE_NAMES)];

interface Props {
  columns: SourceColumn[];
  onAssign: (column: SourceColumn, role: string | null) => void;
}

/** The first rows of a file, with a drop-down for the role of each column above them. */
export function ColumnsTable({ columns, onAssign }: Props) {
  const numRows = Math.max(...columns.map(({ cells }) => cells.length));
  const renderSelect = (column: SourceColumn, index: number) => {
    const { name, role } = column;
    // Some roles, such as a transition table's variables, follow from the names alone.
    const inferred: Option<string>[] = role && !isRole(role) ? [[role, capitalise(role.replace("_", " "))]] : [];
    return (
      <Select
        label={`Role of ${name || `column ${index + 1}`}`}
        disabled={!name}
        options={[...ROLE_OPTIONS, ...inferred]}
        value={role}
        onChange={(newRole) => onAssign(column, newRole)}
      />
    );
  };
  const getClass = ({ role }: SourceColumn) => (role ? "used" : "muted");
  return (
    <ScrollArea>
      <table className="source-columns">
        <thead>
          <tr>
            {columns.map((column, index) => (
              <td key={index} className={getClass(column)}>
                {renderSelect(column, index)}
              </td>
            ))}
          </tr>
          <tr>
            {columns.map((column, index) => (
              <th key={index} scope="col" className={getClass(column)} title={column.name}>
                {column.name || "(no name)"}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {Array.from({ length: numRows }, (_, row) => (
            <tr key={row}>
              {columns.map((column, index) => (
                <td key={index} className={getClass(column)} title={column.cells[row] ?? undefined}>
                  {column.cells[row]}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </ScrollArea>
  );
}
