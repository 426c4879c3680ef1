type Cell = [row: number, column: number];
type Place = number[] | null | undefined;

const NAMES: Record<string, string> = { S: "Start", K: "Key", D: "Door" };
// Each move keeps to its own right, so that the way there and the way back both show.
const LANE = 0.27;

export function Maze({ rows, moves }: { rows: string[]; moves: [from: Place, to: Place][] }) {
  const width = rows[0]?.length ?? 0;
  return (
    <svg className="maze" role="img" aria-label="The maze" viewBox={`0 0 ${width} ${rows.length}`}>
      <marker id="maze-head" viewBox="0 0 10 10" refX={7} refY={5} markerWidth={3.5} markerHeight={3.5} orient="auto">
        <path d="M0 0L10 5L0 10z" />
      </marker>
      {rows.flatMap((marks, row) =>
        marks.split("").map((mark, column) => (
          <g key={`${row} ${column}`} transform={`translate(${column} ${row})`}>
            <rect width={1} height={1} className={mark === "#" ? "wall" : (NAMES[mark] ?? "floor")} />
            {NAMES[mark] && (
              <text transform="translate(0.5 0.5) scale(0.02)">{NAMES[mark]}</text>
            )}
          </g>
        )),
      )}
      {moves.map(
        ([from, to], index) => from && to && <Move key={index} from={from as Cell} to={to as Cell} />,
      )}
    </svg>
  );
}

function Move({ from, to }: { from: Cell; to: Cell }) {
  const [down, right] = [to[0] - from[0], to[1] - from[1]];
  // A state that stands for several cells may seem to jump, which is no move to draw.
  if (Math.abs(down) + Math.abs(right) !== 1) return null;
  const [x, y] = [from[1] + 0.5 - down * LANE, from[0] + 0.5 + right * LANE];
  return (
    <line
      x1={x + right * 0.2}
      y1={y + down * 0.2}
      x2={x + right * 0.8}
      y2={y + down * 0.8}
      markerEnd="url(#maze-head)"
    />
  );
}
