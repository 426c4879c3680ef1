/** Draws the graph of a machine as an interactive SVG. */

import { memo, useId, useMemo, useRef, type CSSProperties, type KeyboardEvent, type MouseEvent } from "react";
import { useMatch } from "react-router";
import { convertPicture } from "../api/machines";
import { Banner } from "../components/Banner";
import { ArrowMarker } from "../figures/ArrowMarker";
import { Figure } from "../figures/Figure";
import { clamp } from "../math";
import { CAPTION_FONT_SIZE, CAPTION_LINE_HEIGHT, placeCaptions } from "./captions";
import {
  FLOW_NODE_RADIUS,
  FONT_SIZE,
  GRAPH_MARGIN,
  LINE_HEIGHT,
  NODE_RADIUS,
  VIEWPORT_SIZE,
  type GraphLayout,
  type NodeShape,
  type Point,
} from "./geometry";
import { END_NODE, getEdgeKey } from "./graph";
import { readPicture } from "./picture";
import type { LayoutState } from "./useLayout";
import { MAX_FIT_SCALE, usePanZoom } from "./usePanZoom";

const ZOOM_STEP = 1.5;
const MIN_HEIGHT = 200;
// Beyond this, ordinary edges are drawn as one faint path without arrowheads, which paints many times faster.
const MAX_SEPARATE_EDGES = 600;
const MIN_EDGE_WIDTH = 0.7;
const MAX_EDGE_WIDTH = 3.6;
const ARROW_KEY_STEPS: Record<string, number> = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

/** The nodes and the edges to emphasise. Edges are identified by `edgeKey`. */
export interface Highlights {
  selected?: number;
  /** The state that the selected one is being compared with. */
  compared?: number;
  /** The states that match a search. If this is given, all other states are dimmed. */
  matches?: Set<number>;
  /** The edges of a plan, an experiment or an episode. */
  pathEdges?: Set<string>;
  /** The edge of the current step. */
  currentEdge?: string;
}

interface Props extends LayoutState {
  highlights?: Highlights;
  /** The colour of each state, by state ID. */
  colours?: string[];
  /** What a reader of a downloaded figure must be told, such as which part of the machine it leaves out. */
  caption?: string;
  getTooltip: (state: number) => string;
  onSelect?: (state: number | null) => void;
}

/** Shows the graph once it has been laid out, and a placeholder or an error until then. */
export function MachineGraph({ layout, ...rest }: Props) {
  if (typeof layout === "object") return <GraphSvg layout={layout} {...rest} />;
  if (layout === "failed" && !rest.isStale) {
    return <Banner tone="error">The graph could not be laid out. The table lists every state.</Banner>;
  }
  return (
    <div className="skeleton graph-pending" role="status" style={{ height: 320 }}>
      Laying out the graph…
    </div>
  );
}

function GraphSvg({
  layout,
  isStale,
  highlights = {},
  colours,
  caption,
  getTooltip,
  onSelect,
}: Props & { layout: GraphLayout }) {
  const svg = useRef<SVGSVGElement>(null);
  const idPrefix = useId();
  const runId = useMatch("/runs/:id")?.params.id;
  const { selected = NaN, compared = NaN, matches } = highlights;
  const { fit, zoomBy, scale } = usePanZoom(svg, layout, layout.nodes.get(selected)?.centre);
  const [width, height] = [layout.width + 2 * GRAPH_MARGIN, layout.height + 2 * GRAPH_MARGIN];
  const maxHeight = clamp(MAX_FIT_SCALE * height, MIN_HEIGHT, VIEWPORT_SIZE.height);
  const states = [...layout.nodes.keys()].filter((node) => node !== END_NODE);
  const endNode = layout.nodes.get(END_NODE);

  const handleClick = ({ target }: MouseEvent) => {
    const state = Number((target as Element).closest<SVGElement>("[data-state]")?.dataset.state);
    if (!Number.isNaN(state)) onSelect?.(state === selected ? null : state);
  };
  const handleKeyDown = (event: KeyboardEvent) => {
    const step = ARROW_KEY_STEPS[event.key];
    if (step) onSelect?.(states.at((states.indexOf(selected) + step) % states.length)!);
    else if (event.key === "Escape") onSelect?.(null);
    else return;
    event.preventDefault();
  };
  const toolbar = (
    <>
      <button className="subtle" onClick={() => zoomBy(ZOOM_STEP)}>
        Zoom in
      </button>
      <button className="subtle" onClick={() => zoomBy(1 / ZOOM_STEP)}>
        Zoom out
      </button>
      <button className="subtle" onClick={fit}>
        Fit
      </button>
      <small>Drag to pan. Ctrl+scroll zooms.</small>
    </>
  );
  const convert = (format: "pdf" | "tikz") => () => convertPicture(runId!, format, readPicture(svg.current!));
  return (
    <Figure toolbar={toolbar} otherFormats={runId ? { PDF: convert("pdf"), TikZ: convert("tikz") } : {}}>
      <svg
        ref={svg}
        className={layout.graph.spine ? "graph flow" : "graph"}
        aria-busy={isStale}
        data-full-view-box={[-GRAPH_MARGIN, -GRAPH_MARGIN, width, height].map(Math.round).join(" ")}
        data-caption={caption}
        style={{
          aspectRatio: Math.min(width / height, VIEWPORT_SIZE.width / Math.min(height, VIEWPORT_SIZE.height)),
          minHeight: MIN_HEIGHT,
          maxHeight: `min(${maxHeight}px, var(--graph-room))`,
        }}
        fontSize={FONT_SIZE}
        onClick={handleClick}
      >
        <g className="viewport">
          <g aria-hidden>
            <Edges layout={layout} {...highlights} />
            <g className="end-node">{endNode && <NodeOutline node={endNode} isStart={false} />}</g>
          </g>
          <g
            role="listbox"
            aria-label="States"
            tabIndex={0}
            aria-activedescendant={layout.nodes.has(selected) ? `${idPrefix}-${selected}` : undefined}
            onKeyDown={handleKeyDown}
          >
            {states.map((state) => (
              <g
                key={state}
                id={`${idPrefix}-${state}`}
                className={`state${state === compared ? " compared" : ""}${matches && !matches.has(state) ? " dimmed" : ""}`}
                style={colours && ({ "--state": colours[state] } as CSSProperties)}
                data-state={state}
                role="option"
                aria-selected={state === selected}
              >
                <title>{getTooltip(state)}</title>
                <NodeOutline node={layout.nodes.get(state)!} isStart={layout.graph.startNodes.has(state)} />
              </g>
            ))}
          </g>
          {layout.needsCaptions && <Captions layout={layout} scale={scale} selected={selected} compared={compared} />}
        </g>
      </svg>
    </Figure>
  );
}

const Captions = memo(function Captions(props: { layout: GraphLayout; scale: number } & Highlights) {
  const { layout, scale, selected, compared } = props;
  const priorityStates = [selected, compared].filter((state) => state !== undefined);
  return (
    <g className="captions" fontSize={CAPTION_FONT_SIZE / scale} strokeWidth={3 / scale} aria-hidden>
      {placeCaptions(layout, scale, priorityStates).map(({ state, ...caption }) => (
        <CentredText key={state} {...caption} lineHeight={CAPTION_LINE_HEIGHT / scale} />
      ))}
    </g>
  );
});

function Edges({ layout, selected, pathEdges, currentEdge }: { layout: GraphLayout } & Highlights) {
  const isDense = layout.edges.length > MAX_SEPARATE_EDGES;
  const combinedPath = useMemo(() => (isDense ? layout.edges.map(({ path }) => path).join("") : ""), [layout, isDense]);
  const maxTraffic = layout.graph.edges.reduce((max, { traffic = 0 }) => Math.max(max, traffic), 0);
  const getWidth = (traffic: number | undefined) =>
    maxTraffic && traffic !== undefined
      ? MIN_EDGE_WIDTH + (MAX_EDGE_WIDTH - MIN_EDGE_WIDTH) * Math.sqrt(traffic / maxTraffic)
      : undefined;
  const arrow = { size: 9, refX: 8, markerUnits: "userSpaceOnUse", d: "M0 1L10 5L0 9z" };
  return (
    <>
      {["edge", "outgoing", "on-path", "impossible"].map((style) => (
        <ArrowMarker key={style} id={`${style}-arrow`} className={style} {...arrow} />
      ))}
      {isDense && <path className="dense-edges" d={combinedPath} />}
      {layout.graph.edges.map((edge, index) => {
        const { source, target, labelLines, tooltip, traffic } = edge;
        const key = getEdgeKey(edge);
        let style = source === selected ? "outgoing" : "edge";
        if (pathEdges?.has(key) || key === currentEdge) style = "on-path";
        if (edge.isImpossible) style = "impossible";
        if (isDense && style === "edge" && target !== selected) return null;
        const { path, labelCentre } = layout.edges[index]!;
        return (
          <g
            key={key}
            className={key === currentEdge ? `${style} current` : style}
            style={{ "--width": getWidth(traffic) } as CSSProperties}
          >
            {tooltip && <title>{tooltip}</title>}
            <path d={path} markerEnd={`url(#${style}-arrow)`} />
            {labelCentre && <CentredText lines={labelLines} centre={labelCentre} lineHeight={LINE_HEIGHT} />}
          </g>
        );
      })}
    </>
  );
}

/** The outline and the text of a node. A start state has a second outline inside the first. */
const NodeOutline = memo(function NodeOutline({ node, isStart }: { node: NodeShape; isStart: boolean }) {
  const [x, y] = node.centre;
  const drawOutline = (inset: number) => {
    const [width, radius] = [node.width - 2 * inset, (node.radius ?? NODE_RADIUS) - inset];
    return <rect x={x - width / 2} y={y - radius} width={width} height={2 * radius} rx={radius} />;
  };
  return (
    <>
      {drawOutline(0)}
      {isStart && drawOutline(node.radius === FLOW_NODE_RADIUS ? 2 : 3)}
      <CentredText lines={node.lines} centre={node.centre} lineHeight={FONT_SIZE + 1} />
    </>
  );
});

function CentredText(props: { lines: string[]; centre: Point; lineHeight: number; shifts?: number[] }) {
  const {
    lines,
    centre: [x, y],
    lineHeight,
    shifts,
  } = props;
  return (
    <text>
      {lines.map((line, index) => (
        <tspan key={index} x={x + (shifts?.[index] ?? 0)} y={y + (index - (lines.length - 1) / 2) * lineHeight}>
          {line}
        </tspan>
      ))}
    </text>
  );
}
