/** Orders the nodes of a graph in layers, from its start to its end. */

interface Link {
  source: number;
  target: number;
  traffic?: number;
}

/** Returns the position of a link's source on a path, if the link is a step of that path, and otherwise -1. */
export function findOnPath({ source, target }: Link, path: number[] = []): number {
  const position = path.indexOf(source);
  return position >= 0 && path[position + 1] === target ? position : -1;
}

/**
 * Returns the links that must run against the layers, because they close a cycle or return to the start.
 *
 * The links of `spine` always run forwards. The others are taken as they are reached from `starts`, the busiest first,
 * so that it is the rare links that run backwards.
 */
export function findBackLinks<L extends Link>(links: L[], starts: Iterable<number>, spine: number[] = []): Set<L> {
  const getPriority = (link: L) => (findOnPath(link, spine) >= 0 ? Number.MAX_VALUE : (link.traffic ?? 0));
  const waiting = links.filter((link) => link.source !== link.target).sort((a, b) => getPriority(b) - getPriority(a));
  const reached = new Set([...starts, ...spine]);
  const successors = new Map<number, number[]>();
  const leadsTo = (from: number, to: number) => {
    const found = new Set([from]);
    for (const node of found) for (const next of successors.get(node) ?? []) found.add(next);
    return found.has(to);
  };
  const backLinks = new Set<L>();
  while (waiting.length > 0) {
    const index = waiting.findIndex(({ source }) => reached.has(source));
    const link = waiting.splice(Math.max(0, index), 1)[0]!;
    const isBack = link.target === spine[0] || leadsTo(link.target, link.source);
    const [upper, lower] = isBack ? [link.target, link.source] : [link.source, link.target];
    if (isBack) backLinks.add(link);
    successors.set(upper, [...(successors.get(upper) ?? []), lower]);
    reached.add(link.source).add(link.target);
  }
  return backLinks;
}

/** Returns the layer of each linked node, which is the length of the longest path that leads down to it. */
export function assignLayers(links: Link[], spine: number[]): Map<number, number> {
  const backLinks = findBackLinks(links, [], spine);
  const layers = new Map(links.flatMap(({ source, target }) => [source, target]).map((node) => [node, 0]));
  for (let hasChanged = true; hasChanged;) {
    hasChanged = false;
    for (const link of links) {
      const [upper, lower] = backLinks.has(link) ? [link.target, link.source] : [link.source, link.target];
      if (upper === lower || layers.get(lower)! > layers.get(upper)!) continue;
      layers.set(lower, layers.get(upper)! + 1);
      hasChanged = true;
    }
  }
  return layers;
}
