// The pane that explains the critical path, and walks along it.

const KERNELS_LISTED = 6;

/** @param {Explorer} explorer */
function installCriticalPath(explorer) {
  const showPosition = () => {
    const { model, selected } = explorer;
    const position = model.pathPosition.get(selected ?? -1);
    byId("walk-position").textContent =
      position === undefined
        ? ""
        : `${formatCount(position + 1)} of ${formatCount(model.path.length)}`;
    byId("walk-next").textContent = position === undefined ? "Walk along it →" : "Next →";
    enable("walk-next", model.path.length > 0);
    enable("walk-previous", model.path.length > 0);
  };
  explorer.on("selection", showPosition);
  explorer.on("run", () => {
    byId("critical").replaceChildren(...summarizePath(explorer));
    showPosition();
  });
  onClick("walk-next", () => explorer.stepThrough(explorer.model.path, 1));
  onClick("walk-previous", () => explorer.stepThrough(explorer.model.path, -1));
}

/** @param {Explorer} explorer */
function summarizePath(explorer) {
  const { model } = explorer;
  const { length, total } = model.graph.critical;
  if (model.path.length === 0)
    return [element("p.quiet", "There are no tasks, so there is no critical path.")];
  /** @param {string} value @param {string} meaning */
  const figure = (value, meaning) => element("div", element("b", value), element("span", meaning));
  return [
    element(
      "p",
      "The longest chain of tasks that must run one after another, drawn in ",
      element("span.badge", "◆ orange"),
      ". No number of lanes can finish the graph sooner than this chain.",
      model.graph.barriers.some(({ after }) => after === "runs")
        ? " It leaves out waits at barriers after chosen runs."
        : "",
    ),
    element(
      "div.figures",
      figure(model.formatWeight(length), "its length"),
      figure(
        `${formatCount(model.path.length)} of ${formatCount(model.tasks.length)}`,
        "tasks are on it",
      ),
      figure(formatShare(length, total), "of all task time"),
    ),
    element("h3", "Where its time goes"),
    kernelShares(explorer),
    element("p.quiet", compareWithRun(explorer)),
  ];
}

/** @param {Explorer} explorer */
function kernelShares(explorer) {
  const { model } = explorer;
  const { pathKernels } = model;
  const table = element("div.shares");
  /** @param {Content[]} name @param {number} time @param {number} place */
  const addRow = (name, time, place) => {
    const { length } = model.graph.critical;
    const bar = element("i");
    bar.style.width = `${length > 0 ? (100 * time) / length : 0}%`;
    bar.style.background = `var(--heat-${Math.min(place, palette.heat.length - 1)})`;
    table.append(
      element("div", ...name),
      element("div", bar),
      element("span", formatShare(time, length)),
      element("span.quiet", model.formatWeight(time)),
    );
  };
  pathKernels.slice(0, KERNELS_LISTED).forEach(({ name, source, nodes, time }, place) => {
    const link = explorer.linkTo(greatest(nodes, (node) => model.weight(node)) ?? nodes[0], name);
    link.title = `Select the longest ${name} of ${source}`;
    const ambiguous = pathKernels.filter((other) => other.name === name).length > 1;
    const line = ambiguous ? `:${model.nodes[nodes[0]].line}` : "";
    addRow([link, element("span.quiet", `${line} × ${formatCount(nodes.length)}`)], time, place);
  });
  const rest = pathKernels.slice(KERNELS_LISTED);
  if (rest.length > 0)
    addRow(
      [counted(rest.length, "other")],
      sumOf(rest, ({ time }) => time),
      KERNELS_LISTED,
    );
  return table;
}

/** Says how far the path accounts for the run in sight. @param {Explorer} explorer */
function compareWithRun({ model, run, times }) {
  const { graph, path } = model;
  if (!graph.critical.measured)
    return "These are the planner's estimates, marked ~, and not measurements.";
  const basis =
    graph.runs.length > 1
      ? "These figures, and those in the graph, are medians over the runs. "
      : "";
  if (!run || !times || !path.every((node) => times.has(node))) return basis;
  const [whole, busy] = [
    times.last - times.first,
    sumOf(path, (node) => times.end[node] - times.start[node]),
  ];
  const subject = graph.kind === "queue" ? "The queue" : `Run ${run.number}`;
  const share = formatShare(Math.min(busy, whole), whole);
  const unsubmitted = timeAwaitingHost(model, times);
  const host =
    unsubmitted > whole / 20
      ? `, and for ${formatShare(unsubmitted, whole)} the host had not yet submitted the next one`
      : "";
  const running = `For ${share} of that a task of the path was running`;
  const took = `${basis}${subject} took ${formatTime(whole)}. ${running}`;
  if (graph.paced_by_timing && (host || busy < whole / 2))
    return `${took}. ${PACED_BY_TIMING} So the gaps say little of an untraced run.`;
  let advice = "To speed it up, shorten those tasks.";
  if (unsubmitted > whole / 2) advice = "So the host set the pace, and not the kernels.";
  else if (busy < whole / 2)
    advice = "Most of the time passed between its tasks: click one to see why it waited.";
  return `${took}${host}. ${advice}`;
}

/**
 * How long the path stood still before a task that was not submitted.
 * @param {GraphModel} model @param {RunTimes} times
 */
function timeAwaitingHost({ path, nodes }, times) {
  return sumOf(path.keys(), (position) => {
    const node = path[position];
    const ready = position > 0 ? times.end[path[position - 1]] : times.first;
    const submitted = times.submitted.get(nodes[node].batch) ?? ready;
    return Math.max(0, Math.min(submitted, times.start[node]) - ready);
  });
}
