// The program's name, the notes, and the choosers of graph and run.

/** @param {Trace} trace */
function showIdentity(trace) {
  document.title = `${trace.program} · kernweave trace`;
  byId("program").textContent = trace.program;
  const { notes } = trace;
  byId("notes").replaceChildren(...notes.map((note) => element("li", ...withCode(note))));
  byId("notes").hidden = notes.length === 0;
}

/** @param {Explorer} explorer */
function installChoosers(explorer) {
  const { graphs, devices } = explorer.trace;
  const graphChooser = /** @type {HTMLSelectElement} */ (byId("graph-chooser"));
  const runChooser = /** @type {HTMLSelectElement} */ (byId("run-chooser"));
  for (const { name, kind, nodes, runs } of graphs) {
    const tasks = counted(
      sumOf(nodes, (node) => Number(node.kind !== "join")),
      "task",
    );
    graphChooser.add(
      new Option(
        `${name}: ${tasks}${kind === "executable" ? `, ${counted(runs.length, "run")}` : ""}`,
      ),
    );
  }
  graphChooser.hidden = graphs.length === 0;

  explorer.on("graph", () => {
    const { graph } = explorer.model;
    const device = devices[graph.device ?? -1];
    byId("device").textContent = device ? `${device.hardware} (${device.name})` : "";
    graphChooser.selectedIndex = graphs.indexOf(graph);
    runChooser.replaceChildren();
    for (const run of graph.runs) {
      const time = run.times.length > 0 ? formatTime(deviceTime(run)) : "not timed";
      runChooser.add(new Option(`${runName(graph, run)}: ${time}`));
    }
    runChooser.hidden = graph.kind === "queue" || graph.runs.length === 0;
  });
  explorer.on("run", () => {
    runChooser.selectedIndex = explorer.model.graph.runs.findIndex((run) => run === explorer.run);
  });
  graphChooser.addEventListener("change", () =>
    explorer.showGraph(graphs[graphChooser.selectedIndex]),
  );
  runChooser.addEventListener("change", () =>
    explorer.showRun(explorer.model.graph.runs[runChooser.selectedIndex]),
  );
}
