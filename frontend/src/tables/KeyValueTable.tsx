import { Term } from "../components/Term";
import { formatNumber } from "../format";

export type KeyValueRow = [name: string, value: string | number | null | undefined];

/** A table of named values, one per row. A row whose value is null or undefined is left out. */
export function KeyValueTable({ rows }: { rows: KeyValueRow[] }) {
  const presentRows = rows.filter(([, value]) => value != null);
  return (
    <table>
      <tbody>
        {presentRows.map(([name, value]) => (
          <tr key={name}>
            <th scope="row">
              <Term name={name} />
            </th>
            <td className="number wrap">{typeof value === "number" ? formatNumber(value) : value}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
