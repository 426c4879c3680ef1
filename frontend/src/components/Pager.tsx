import { useSearchParams } from "react-router";
import { PAGE_SIZE } from "../api/queries";

export function usePage(): number {
  const [query] = useSearchParams();
  return Math.max(0, Math.floor(Number(query.get("page"))) || 0);
}

export function Pager({ total = 0 }: { total: number | undefined }) {
  const [, setQuery] = useSearchParams();
  const page = usePage();
  const turn = (to: number) => () => setQuery({ page: String(to) });
  if (total <= PAGE_SIZE) return null;
  return (
    <>
      <button disabled={page === 0} onClick={turn(page - 1)}>
        Newer
      </button>
      <button disabled={(page + 1) * PAGE_SIZE >= total} onClick={turn(page + 1)}>
        Older
      </button>
    </>
  );
}
