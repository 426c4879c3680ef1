import type { Row } from "../api/client";

/** The rows of each environment, in order. Only those can be compared. */
export function byEnvironment(table: Row[]): [environment: string, rows: Row[]][] {
  const names = [...new Set(table.map((row) => row.environment))];
  return names.map((name) => [name, table.filter((row) => row.environment === name)]);
}
