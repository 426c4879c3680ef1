/** Formats numbers, dates and text for display. */

/** The placeholder that is shown for a missing value. */
export const MISSING = "–";

const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const GRAPHEME_SEGMENTER = new Intl.Segmenter();
const SECONDS_PER_UNIT = { day: 86_400, hour: 3_600, minute: 60 };
const MIN_NAME_LENGTH = 6;
/** This splits a state's description into its subject and a qualifier such as "after reward 1". */
export const QUALIFIED_DESCRIPTION =
  /^(.+), ((?:after|before|usually first at|at the start|expects|gives|stays)\b.*)$/s;
const WAIT_UNITS = { d: 86_400, h: 3_600, min: 60, s: 1 };

/** Returns whether a value is only floating-point error, as a sum of rewards such as -0.1 can be. */
const isRoundingError = (value: number) => Math.abs(value) < 1e-12;

/** Formats a number with thousands separators. */
export const formatNumber = (value: number) => value.toLocaleString("en");

/** Formats an ISO timestamp in the user's locale and time zone. */
export const formatDateTime = (timestamp: string) => DATE_TIME_FORMAT.format(new Date(timestamp));

/** Formats a number with a fixed number of decimals, and never as negative zero. */
export function formatFixed(value: number | null | undefined, decimals: number): string {
  return value == null ? MISSING : value.toFixed(decimals).replace(/^-(0\.?0*)$/, "$1");
}

/** Formats a return or a loss with three decimals, or with two significant digits if it would otherwise show as 0. */
export function formatValue(value: number | null | undefined): string {
  return value && !isRoundingError(value) && Math.abs(value) < 0.001 ? value.toPrecision(2) : formatFixed(value, 3);
}

/** Formats a number with three significant digits, but keeps every digit before the decimal point. */
export function formatShort(value: number): string {
  return String(Math.abs(value) >= 1000 || isRoundingError(value) ? Math.round(value) : Number(value.toPrecision(3)));
}

/** Formats a probability. It is never rounded to 0 or 1, which would read as impossible or certain. */
export function formatProbability(value: number): string {
  if (value === 0 || value === 1) return String(value);
  if (value < 0.001) return "<0.001";
  return value > 0.999 ? ">0.999" : value.toFixed(3);
}

/** Formats a fraction as a percentage. A small positive fraction is shown as "<0.1%". */
export function formatPercent(fraction: number, decimals = 1): string {
  return fraction > 0 && fraction < 0.001 ? "<0.1%" : `${formatFixed(100 * fraction, decimals)}%`;
}

/** Formats a duration as a whole number of the largest unit that fits into it at least 1.5 times. */
export function formatDuration(seconds: number): string {
  const [unit, unitSeconds] = Object.entries(SECONDS_PER_UNIT).find(([, size]) => seconds >= 1.5 * size) ?? [
    "second",
    1,
  ];
  return formatCount(Math.max(1, Math.round(seconds / unitSeconds)), unit);
}

/** Formats the wait before an event, such as "1.5 h". Without a unit, it is in the log's own numbers. */
export function formatWait(wait: number, unit: "seconds" | null): string {
  if (unit === null) return formatShort(wait);
  const [name, seconds] =
    Object.entries(WAIT_UNITS).find(([, size]) => wait >= size) ?? (wait ? ["ms", 1e-3] : ["s", 1]);
  const number = wait / seconds;
  return `${number >= 10 ? Math.round(number) : Number(number.toPrecision(2))} ${name}`;
}

/** Formats a count with its noun, such as "1 state" or "1,200 states". */
export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Formats the number of runs with each status, such as "3 succeeded, 1 failed". */
export function formatStatusCounts(counts: Record<string, number>): string {
  const parts = Object.entries(counts).map(([status, count]) => `${formatNumber(count)} ${status}`);
  return parts.join(", ");
}

/** Formats a step as "action / observation", and leaves out whichever part is missing. */
export function formatStep({ action, observation }: { action?: string | null; observation?: string | null }): string {
  return [action, observation].filter((part) => part != null).join(" / ");
}

/**
 * Shortens text to `maxLength` graphemes by replacing its middle with an ellipsis. Both ends are kept because names
 * often differ only in a prefix or a suffix.
 */
export function truncateMiddle(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const graphemes = [...GRAPHEME_SEGMENTER.segment(text)].map(({ segment }) => segment);
  if (graphemes.length <= maxLength) return text;
  const tailLength = Math.floor(maxLength / 2);
  return [...graphemes.slice(0, maxLength - tailLength - 1), "…", ...graphemes.slice(-tailLength)].join("");
}

/** Joins names within about `maxLength` characters. Each is shortened on its own, so that no two run together. */
export function shortenNames(names: string[], separator: string, maxLength: number): string {
  const text = names.join(separator);
  if (text.length <= maxLength) return text;
  const kept = names.slice(0, Math.max(1, Math.floor(maxLength / (MIN_NAME_LENGTH + separator.length))));
  const room = Math.floor((maxLength - separator.length * (kept.length - 1)) / kept.length);
  const shortened = kept.map((name) => truncateMiddle(name, room));
  return (kept.length < names.length ? [...shortened, "…"] : shortened).join(separator);
}

/** Shortens a state's description. It keeps the latest steps of a history, and never cuts across two names. */
export function shortenDescription(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const [, subject, qualifier] = QUALIFIED_DESCRIPTION.exec(text) ?? [];
  if (subject && qualifier)
    return [subject, qualifier].map((part) => shortenDescription(part, maxLength / 2)).join(", ");
  const separator = / [›→] /.exec(text)?.[0];
  if (!separator) return shortenNames(text.split(" or "), " or ", Math.floor(maxLength));
  const [steps, room] = [text.split(separator).slice(1), Math.floor(maxLength) - 4];
  while (steps.length > 1 && steps.join(separator).length > room) steps.shift();
  return `…${separator}${truncateMiddle(steps.join(separator), room)}`;
}

/** Converts the first character to upper case. */
export const capitalise = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** Gives a message a capital letter and a full stop. A leading file name or setting name keeps its spelling. */
export function toSentence(text: string): string {
  const startsWithName = /^(\S*[._]\w|[^:]*\.\w+:|\S+:)/.test(text);
  return (startsWithName ? text : capitalise(text)) + (/[.?]$/.test(text) ? "" : ".");
}

/** Joins sentences into a paragraph, and skips those whose condition was false. */
export const joinSentences = (...sentences: (string | false | null | undefined)[]) =>
  sentences.filter(Boolean).join(" ");

/** Splits comma-separated text into its items, without surrounding spaces or empty items. */
export function splitCommas(text: string): string[] {
  const items = text.split(",").map((item) => item.trim());
  return items.filter(Boolean);
}

/** Breaks text at spaces into lines of at most `maxLength` characters, or of one longer word. */
export function wrapWords(text: string, maxLength: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const extended = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && extended.length <= maxLength) lines[lines.length - 1] = extended;
    else lines.push(word);
  }
  return lines;
}
