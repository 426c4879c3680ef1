import { parseAsInteger, useQueryState } from "nuqs";
import { PAGE_SIZE } from "../api/queries";

const PAGE = parseAsInteger.withDefault(0);

export function usePage(): number {
  return Math.max(0, useQueryState("page", PAGE)[0]);
}

export function Pager({ total = 0 }: { total: number | undefined }) {
  const [, turn] = useQueryState("page", PAGE);
  const page = usePage();
  const pages = Math.ceil(total / PAGE_SIZE);
  if (pages <= 1 && page === 0) return null;
  return (
    <>
      <span className="muted">
        Page {page + 1} of {pages.toLocaleString("en")}
      </span>
      <button disabled={page === 0} onClick={() => void turn(Math.max(0, Math.min(page, pages) - 1))}>
        Previous
      </button>
      <button disabled={page + 1 >= pages} onClick={() => void turn(page + 1)}>
        Next
      </button>
    </>
  );
}
