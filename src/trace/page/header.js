// The program's name, the notes, and the choosers of graph and run.

/** @param {Trace} trace */
function showIdentity(trace) {
  document.title = `${trace.program} · kernweave trace`;
  byId("program").textContent = trace.program;
  const dropped = Object.entries(trace.dropped)
    .filter(([, count]) => count > 0)
    .map(([what, count]) => `${what} ${formatCount(count)}`);
  const notes = [...trace.notes];
  if (dropped.length > 0) notes.push(`Records dropped from this trace: ${dropped.join(", ")}.`);
  byId("notes").replaceChildren(...notes.map((note) => element("li", note)));
  byId("notes").hidden = notes.length === 0;
}
