// Hostile names, and traces with parts missing.

import assert from "node:assert/strict";
import { pageTest } from "./pages.mjs";

// As in main.rs.
const HOSTILE = "</script><img src=x onerror=alert(1)>\"'`&amp;\n<!--<script>/*DATA*/\u2028";

pageTest(
  "hostile names of tasks and buffers stay text",
  { name: "hostile" },
  async (trace, page) => {
    await trace.find("onerror");
    await trace.clickInGraph(1);
    assert(
      (await page.textContent("#details")).includes(
        `#0 ${HOSTILE}: read-after-write on ${HOSTILE}[0..1]`,
      ),
    );
    assert.equal(await page.locator("img").count(), 0);
  },
);

/** Rust's rules keep such names from scopes and arguments, but any program can emit the events. */
function renameEverything(trace) {
  const [graph] = trace.graphs;
  const named = [
    trace.devices,
    trace.spans,
    trace.counters,
    trace.graphs,
    graph.lanes,
    graph.scopes,
    graph.nodes,
  ];
  for (const thing of [...named.flat(), ...graph.nodes.flatMap((node) => node.args)])
    thing.name = HOSTILE;
  for (const run of graph.runs) run.follows = [{ batch: null, what: HOSTILE, reason: HOSTILE }];
  graph.files.fill(HOSTILE);
  Object.assign(trace, { program: HOSTILE, notes: [HOSTILE] });
}

pageTest(
  "so does every other name",
  { name: "diamond", edit: renameEverything },
  async (trace, page) => {
    await trace.clickInGraph(0);
    await page.hover("#graph", { position: await trace.inGraph(1) });
    for (const part of [
      "#program",
      "#device",
      "#notes",
      "#graph-chooser",
      "#critical",
      "#details",
      "#tooltip",
    ]) {
      assert((await page.textContent(part)).includes(HOSTILE), part);
    }
    assert.equal(await page.locator("img").count(), 0);
  },
);

pageTest("the page forbids itself the network", { name: "empty" }, async (_, page) => {
  const policy = await page.getAttribute("meta[http-equiv=Content-Security-Policy]", "content");
  assert.match(policy, /^default-src 'none';/);
  assert.doesNotMatch(policy, /http|\*|'self'/);
});

for (const [name, warning] of [
  ["untimed", /was timed.*estimates/],
  ["plan", /did not run.*estimates/],
]) {
  pageTest(`the ${name} page lays out estimates, and says so`, { name }, async (trace) => {
    assert.match(await trace.text("#timeline-warning"), warning);
    assert.match(await trace.text("#critical"), /estimates/);
    await trace.clickInTimeline(3);
    assert.match(await trace.text(".verdict"), /must wait for 2 tasks.*cannot say what held it up/);
  });
}

pageTest("a failed run is called that", { name: "failed" }, async (trace) => {
  assert.match(await trace.text("#timeline-warning"), /Run 1 failed.* skipped still has a time/);
  await trace.clickInGraph(1);
  assert.match(await trace.text("#details"), /#0 broken.*run 1 \(failed\)/s);
});

pageTest("dropped records are counted", { name: "truncated" }, async (trace) => {
  const notes = await trace.text("#notes");
  assert.match(notes, /dropped 20,000 tasks.* trace::Options::memory makes room/);
  assert.equal(notes.match(/dropped/g).length, 1);
});

pageTest("an empty trace takes every key", { name: "empty" }, async (trace, page) => {
  for (const canvas of ["#graph", "#timeline"]) {
    await page.click(canvas);
    await trace.press("+", "-", "0", "ArrowLeft", "n", "p", "j", "k", "f", "[", "]", "t");
  }
  await trace.find("anything");
  assert.equal(await trace.text("#search-count"), "0 hits");
  assert.match(await trace.text("#critical"), /no tasks/);
});
