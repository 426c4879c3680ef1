import { explain } from "../glossary";

/** The name of a statistic. If the glossary explains it, the explanation appears on hover and on focus. */
export function Term({ name }: { name: string }) {
  const explanation = explain(name);
  if (!explanation) return name;
  return (
    <span className="term" tabIndex={0} aria-description={explanation}>
      {name}
    </span>
  );
}
