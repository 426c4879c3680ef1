/** Turns the service's error responses into messages for the user. */

import { toSentence } from "../format";
import { SETTING_NAMES } from "../forms/settings";

// Pydantic's own messages for these types of issue speak of Python's types. A form sends an empty input as null.
const PLAIN_MESSAGES: [type: RegExp, message: string][] = [
  [/^(string_type|string_too_short|missing)$/, "Input should not be empty"],
  [/^int_(type|parsing|from_float)$/, "Input should be a whole number"],
  [/^float_(type|parsing)$/, "Input should be a number"],
  [/^dict_type$/, 'Input should be a JSON object, such as {"name": 1}'],
];

/** One item of a 422 response. `loc` is the path of the invalid field, and starts with "body" or "query". */
interface ValidationIssue {
  loc: (string | number)[];
  msg: string;
  type?: string;
}

/** Returns the name of the invalid field. Pydantic also puts list indices and union member types in the path. */
function getFieldName({ loc }: ValidationIssue): string {
  const setting = loc.slice(1).join(".");
  if (Object.hasOwn(SETTING_NAMES, setting)) return SETTING_NAMES[setting]!;
  const name = loc.slice(1).findLast((part) => /^(?!(int|float|str|bool)$)[a-z_]+$/.test(String(part)));
  return String(name ?? "").replaceAll("_", " ");
}

/** Returns an issue as a sentence, with `subject` in place of Pydantic's generic subjects such as "Input". */
function describeIssue(issue: ValidationIssue, subject: string): string {
  const msg = PLAIN_MESSAGES.find(([type]) => type.test(issue.type ?? ""))?.[1] ?? issue.msg;
  return toSentence(subject ? msg.replace(/^(Input|String|List|Value|Field) (?=should|required)/, `${subject} `) : msg);
}

/** An error response from the service, as opposed to a network failure. Its message is in full sentences. */
export class ApiError extends Error {
  readonly status: number;
  readonly issues: ValidationIssue[];

  constructor(status: number, detail: unknown) {
    const issues = Array.isArray(detail) ? (detail as ValidationIssue[]) : [];
    // A value that fails every member of a union gets one issue per member, so only the first is reported.
    const sentences = [...Map.groupBy(issues, getFieldName)].map(([field, [first]]) => describeIssue(first!, field));
    const fallback = `The service responded with status ${status}.`;
    super(typeof detail === "string" ? toSentence(detail) : sentences.join(" ") || fallback);
    this.status = status;
    this.issues = issues;
  }
}

/** Returns whether an error is a response with the given HTTP status. */
export function hasStatus(error: Error | null, status: number): error is ApiError {
  return error instanceof ApiError && error.status === status;
}

/** Returns the validation message for the field at `path` or for a part of it, or with `exact` only for the field. */
export function findIssue(error: Error | null, path: string[], exact = false): string | undefined {
  const isAtPath = (loc: unknown[]) => (exact ? loc : loc.slice(0, path.length)).join(".") === path.join(".");
  const issue = error instanceof ApiError && error.issues.find(({ loc }) => isAtPath(loc));
  return issue ? describeIssue(issue, "This value") : undefined;
}
