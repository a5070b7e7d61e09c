// The graph as it is folded now: a box for each item in sight, and links between them. An open
// group is a frame, which is laid out on its own and then placed like any other box.

const FRAME_PADDING = 10;
const FRAME_TITLE = 26;
/** In a layer of more like-named tasks than this, they are abbreviated. */
const ROOMY_LAYER = 4;
const LONGEST_ABBREVIATION = 4;

/** @typedef {{from: Box, to: Box, edges: Edge[], critical: boolean, points: Point[]}} Link */

class Box {
  x = 0;
  y = 0;
  width = 0;
  height = 0;
  /** What a shrunken task shows in place of its name. */
  abbreviation = "";
  /** Where a frame's content starts. */
  inset = { x: 0, y: 0 };
  /** @type {Box[]} */
  children = [];
  /** @type {Wire[]} */
  wires = [];
  /** The heights of the barriers that cross a frame, within its content. @type {number[]} */
  barriers = [];

  /** @param {Item} item @param {Box | null} parent @param {number} stretch */
  constructor(item, parent, stretch) {
    this.item = item;
    this.parent = parent;
    this.stretch = stretch;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.isFrame = item.isGroup && item.open;
  }

  /** @param {Point} point In a frame's content. */
  toScene({ x, y }) {
    return { x: this.x + this.inset.x + x, y: this.y + this.inset.y + y };
  }
}

class Scene {
  /** Frames come before what they hold. @type {Box[]} */
  boxes = [];
  /** @type {Link[]} */
  links = [];

  /**
   * @param {Folding} folding @param {Set<Edge>} criticalEdges
   * @param {(text: string) => number} titleWidth
   */
  constructor(folding, criticalEdges, titleWidth) {
    const { model, root } = folding;
    this.folding = folding;
    if (root) this.boxes.push(new Box(root, null, 0));
    for (const box of this.boxes) {
      if (!box.isFrame) continue;
      box.children = box.item.children.map((item) => new Box(item, box, model.stretch[item.node]));
      for (const child of box.children) this.boxes.push(child);
    }
    this.boxOf = new Map(this.boxes.map((box) => [box.item, box]));
    if (root) this.#mergeEdges(criticalEdges);
    const routes = this.links.map(routeThroughFrames);

    for (const box of this.boxes.toReversed()) {
      if (box.isFrame) layOutFrame(box, model, titleWidth);
      else sizeBox(box, titleWidth);
    }
    for (const box of this.boxes) if (box.parent) Object.assign(box, box.parent.toScene(box));
    this.links.forEach((link, index) => {
      link.points = routes[index].flatMap(({ frame, wire }) => {
        return wire.points.map((point) => frame.toScene(point));
      });
    });
    this.width = this.boxes.at(0)?.width ?? 0;
    this.height = this.boxes.at(0)?.height ?? 0;
  }

  /** The box of a task, or of the folded group that holds it. @param {number} node */
  boxFor(node) {
    return this.boxOf.get(this.folding.shownFor(node));
  }

  /** The box under a point. A frame counts only by its title. @param {Point} point */
  boxAt({ x, y }) {
    return this.boxes.findLast((box) => {
      const height = box.isFrame ? FRAME_TITLE : box.height;
      return (
        box.parent && x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + height
      );
    });
  }

  /** @param {Point} point @param {number} reach */
  linkAt(point, reach) {
    return greatest(this.links, ({ points }) => {
      const next = points.findIndex(({ y }) => y >= point.y - reach);
      if (next < 0 || points[0].y > point.y) return NaN;
      let nearest = Infinity;
      for (let at = Math.max(1, next); at < Math.min(points.length, next + 3); at++) {
        for (let t = 0; t <= 1; t += 1 / 64) {
          const { x, y } = alongCurve(points[at - 1], points[at], t);
          nearest = Math.min(nearest, Math.hypot(x - point.x, y - point.y));
        }
      }
      return nearest <= reach ? -nearest : NaN;
    });
  }

  /** @param {Set<Edge>} criticalEdges */
  #mergeEdges(criticalEdges) {
    const { nodes, graph } = this.folding.model;
    const boxOfNode = nodes.map((_, node) => this.boxFor(node));
    const crossing = graph.edges.filter((edge) => boxOfNode[edge.from] !== boxOfNode[edge.to]);
    for (const [from, leaving] of groupBy(crossing, (edge) => boxOfNode[edge.from])) {
      for (const [to, edges] of groupBy(leaving, (edge) => boxOfNode[edge.to])) {
        const critical = edges.some((edge) => criticalEdges.has(edge));
        if (from && to) this.links.push({ from, to, edges, critical, points: [] });
      }
    }
  }
}

/**
 * Gives a wire to each frame that a link passes through, and lists them in order.
 * @param {Link} link
 */
function routeThroughFrames({ from, to }) {
  /** @type {{frame: Box, wire: Wire}[][]} */
  const [leaving, entering] = [[], []];
  while (from.parent && to.parent) {
    const [behind, ahead] = [leaving.at(-1)?.wire, entering.at(0)?.wire];
    if (from.parent === to.parent) {
      leaving.push({ frame: from.parent, wire: { from, to, behind, ahead, points: [] } });
      break;
    } else if (from.depth >= to.depth) {
      leaving.push({ frame: from.parent, wire: { from, to: null, behind, points: [] } });
      from = from.parent;
    } else {
      entering.unshift({ frame: to.parent, wire: { from: null, to, ahead, points: [] } });
      to = to.parent;
    }
  }
  const route = [...leaving, ...entering];
  for (const { frame, wire } of route) frame.wires.push(wire);
  return route;
}

/** @param {Box} box @param {(text: string) => number} titleWidth */
function sizeBox(box, titleWidth) {
  const { isJoin, isGroup, label, place } = box.item;
  if (isJoin) [box.width, box.height] = [12, 12];
  else if (isGroup) [box.width, box.height] = [clamp(titleWidth(label + place) + 36, 132, 260), 52];
  else [box.width, box.height] = [clamp(titleWidth(label) + 38, 132, 230), 36];
}

/** @param {Box} frame @param {GraphModel} model @param {(text: string) => number} titleWidth */
function layOutFrame(frame, model, titleWidth) {
  const layerOf = assignLayers(frame.children, frame.wires);
  const tasks = frame.children.filter(({ item }) => !item.isGroup && !item.isJoin);
  const siblings = groupBy(tasks, (box) => `${layerOf.get(box)} ${model.family[box.item.node]}`);
  for (const boxes of siblings.values()) if (boxes.length > ROOMY_LAYER) abbreviate(boxes, model);
  const { width, height, barriers } = arrangeLayers(frame.children, frame.wires, layerOf);
  const title = frame.parent ? Math.min(titleWidth(frameTitle(frame.item)) + 16, 280) : 0;
  frame.width = Math.max(width, title) + 2 * FRAME_PADDING;
  frame.inset = { x: (frame.width - width) / 2, y: frame.parent ? FRAME_TITLE + 4 : 0 };
  frame.height = frame.inset.y + height + FRAME_PADDING;
  frame.barriers = barriers;
}

/**
 * Shrinks like-named tasks to what tells them apart. Those on the critical path keep their names.
 * @param {Box[]} boxes @param {GraphModel} model
 */
function abbreviate(boxes, model) {
  const first = boxes[0].item.label;
  const differsWithin = (/** @type {number} */ length) =>
    boxes.some(({ item }) => !item.label.startsWith(first.slice(0, length + 1)));
  const shared = first.slice(0, firstIndex(first.length, differsWithin)).replace(/\d+$/, "");
  const alike = boxes.every(({ item }) => item.label === first);
  for (const box of boxes.filter(({ item }) => item.criticalCount === 0)) {
    const rest = box.item.label.slice(shared.length);
    const telling = !alike && rest.length <= LONGEST_ABBREVIATION;
    box.abbreviation = telling ? `…${rest}` : `#${model.nodes[box.item.node].task}`;
    box.width = Math.max(40, 7.5 * box.abbreviation.length);
  }
}

/** @param {Item} group */
function frameTitle({ label, place }) {
  return place ? `${label} (${place})` : label;
}

/**
 * A point of the curve that leaves `a` and reaches `b` vertically.
 * @param {Point} a @param {Point} b @param {number} t From 0 to 1.
 */
function alongCurve(a, b, t) {
  const across = t * t * (3 - 2 * t);
  const down = 1.5 * t * (1 - t) + t ** 3;
  return { x: a.x + (b.x - a.x) * across, y: a.y + (b.y - a.y) * down };
}
