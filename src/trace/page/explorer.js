// What the reader has chosen, shared by all the views.

/** @typedef {"graph" | "run" | "selection" | "highlight"} Change */

class Explorer {
  /** @type {{change: Change, listener: () => void}[]} */
  #listeners = [];
  /** @type {Run | undefined} */
  run;
  /** Absent if the run has no measured times. @type {RunTimes | undefined} */
  times;
  /** @type {number | null} */
  selected = null;
  /** @type {Item | null} */
  hovered = null;
  /** The tasks that the search found. @type {Set<number>} */
  hits = new Set();

  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.model = new GraphModel(EMPTY_GRAPH);
    this.folding = new Folding(this.model);
  }

  /** @param {Change} change @param {() => void} listener */
  on(change, listener) {
    this.#listeners.push({ change, listener });
  }

  /** @param {Change} happened */
  announce(happened) {
    for (const { change, listener } of this.#listeners) if (change === happened) listener();
  }

  /** @param {Graph} graph */
  showGraph(graph) {
    this.model = new GraphModel(graph);
    this.folding = new Folding(this.model);
    [this.selected, this.hovered, this.hits] = [null, null, new Set()];
    this.#setRun(typicalRun(graph));
    this.announce("graph");
    this.announce("run");
  }

  /** @param {Run | undefined} run */
  showRun(run) {
    if (!run || run === this.run) return;
    this.#setRun(run);
    this.announce("run");
  }

  /** @param {number | null} node */
  select(node) {
    this.selected = node;
    this.announce("selection");
  }

  /** @param {Item | null} item */
  hover(item) {
    if (item === this.hovered) return;
    this.hovered = item;
    this.announce("highlight");
  }

  /** @param {number[]} nodes */
  highlightHits(nodes) {
    this.hits = new Set(nodes);
    this.announce("highlight");
  }

  /**
   * Selects the next or previous of some tasks, round and round.
   * @param {number[]} nodes @param {1 | -1} by
   */
  stepThrough(nodes, by) {
    if (nodes.length === 0) return;
    const at = this.selected === null ? -1 : nodes.indexOf(this.selected);
    this.select(nodes[(Math.max(at, by > 0 ? -1 : 0) + by + nodes.length) % nodes.length]);
  }

  /** A link that selects a task. @param {number} node */
  linkTo(node, text = this.model.title(node)) {
    const link = actionLink(text, () => {
      this.hover(null);
      this.select(node);
    });
    link.addEventListener("pointerenter", () => this.hover(this.folding.leaves[node]));
    link.addEventListener("pointerleave", () => this.hover(null));
    return link;
  }

  /** @param {Run | undefined} run */
  #setRun(run) {
    this.run = run;
    this.times = run && run.times.length > 0 ? new RunTimes(this.model, run) : undefined;
  }
}
