// What the page says about a task, and why it waited.

import assert from "node:assert/strict";
import { pageTest } from "./pages.mjs";

pageTest("a click in the graph gives a task's reason", { name: "solve" }, async (trace) => {
  await trace.clickInGraph(1);
  assert.match(await trace.text(".verdict"), /held up by #0 multiply, its only dependency/);
  const details = await trace.text("#details");
  assert.match(details, /^#1 dot\s+examples\/solve\/solver\.rs:\d+/);
  assert.match(details, /#0 multiply: \w+-after-\w+ on \S+\[0\.\.\d+\]/);
  assert.match(details, /Time\s+[\d.]+ [nµm]?s/);
  assert.match(details, /Path\s+repeat\/iteration\/dot/);
  assert.match(details, /lane 0, batch 0, run \d+/);
  assert.match(details, /Launch\s+\d+ blocks? of \d+ threads/);
});

pageTest(
  "a click in the timeline does too, and unfolds the graph",
  { name: "solve" },
  async (trace, page) => {
    await trace.clickInTimeline(40);
    assert.match(await trace.text("#details"), /^#40 dot.*held up by #39 multiply/s);
    await page.hover("#graph", { position: await trace.inGraph(40) });
    assert.match(await trace.text("#tooltip"), /^#40 dot/);
    await page.click(".verdict a");
    assert.match(await trace.text("#details"), /^#39 multiply/);
  },
);

pageTest("arguments are those in force for the run", { name: "diamond" }, async (trace, page) => {
  await trace.clickInGraph(0);
  assert.match(
    await trace.text("#details"),
    /as updated for run 2\s+amount\s+70\s+x\s+x\[0\.\.1\] read-write/i,
  );
  await page.selectOption("#run-chooser", { index: 0 });
  assert.match(await trace.text("#details"), /run 1.*arguments\s+amount\s+3\s/is);
});

pageTest("dependencies are seen through a join", { name: "join" }, async (trace, page) => {
  assert(await page.evaluate(() => graphView.scene.boxes.some((box) => box.item.isJoin)));
  await trace.find("#79");
  await page.click("text=37 more…");
  const waits = (await trace.text("#details")).match(
    /#\d+ gather: write-after-read on x\[39\.\.40\] \(through a join/g,
  );
  assert.equal(new Set(waits).size, 40);
});

/** The diamond on one lane and in one batch, with each task's start and end set. */
function diamond(spans, { submitted = 0, follows = [], paced = false } = {}) {
  const edit = ({ graphs: [graph] }) => {
    graph.paced_by_timing = paced;
    for (const node of graph.nodes) Object.assign(node, { lane: 0, batch: 0, step: node.task });
    const times = spans.flatMap((span, node) => (span ? [[node, span[0], span[1] - span[0]]] : []));
    graph.runs = [{ ...graph.runs[0], queued: 0, submitted: [[0, submitted]], times, follows }];
  };
  return { name: "diamond", edit };
}

const inTurn = [
  [10, 20],
  [21, 30],
  [32, 40],
  [43, 50],
];
const earlierRun = [{ batch: null, what: "run 9 of executable 4", reason: "it writes `x`" }];
for (const [title, setup, task, expected] of [
  [
    "the dependency that ended last",
    diamond(inTurn),
    3,
    /held up by #2 gather, the last of its 2 .* 3 µs later/,
  ],
  [
    "a dependency that was recorded first",
    diamond([
      [10, 20],
      [21, 42],
      [22, 40],
      [43, 50],
    ]),
    3,
    /held up by #1 gather/,
  ],
  ["a busy lane", diamond(inTurn), 2, /lane 0 was busy with #1 gather/],
  [
    "no lane that let tasks overlap",
    diamond([
      [10, 20],
      [21, 42],
      [22, 40],
      [43, 50],
    ]),
    2,
    /held up by #0 raise/,
  ],
  [
    "a late submission",
    diamond(inTurn, { submitted: 9 }),
    0,
    /until the host submitted batch 0.* 1 µs later/,
  ],
  [
    "other work",
    diamond([[500, 510]], { follows: earlierRun }),
    0,
    /run waited for run 9 of executable 4: it writes x/,
  ],
  [
    "nothing for a gap that it cannot explain",
    diamond([
      [10, 20],
      [900, 910],
    ]),
    1,
    /does not show what filled that gap/,
  ],
  [
    "nothing when a time is missing",
    diamond([[10, 20], null, [32, 40], [43, 50]]),
    3,
    /cannot say what held it up/,
  ],
]) {
  pageTest(`it blames ${title}`, setup, async (trace) => {
    await trace.clickInGraph(task);
    assert.match(await trace.text("#details"), expected);
  });
}

/** Tasks 1 and 2 overlap on their lane, behind a barrier that waits for a long task 3. */
function behindBarrier(trace) {
  const spans = [
    [0, 10],
    [101, 120],
    [102, 120],
    [0, 100],
  ];
  diamond(spans).edit(trace);
  const [graph] = trace.graphs;
  [0, 3, 4, 1].forEach((step, node) => (graph.nodes[node].step = step));
  graph.edges = graph.edges.filter((edge) => edge.to !== 3);
  graph.critical.nodes = [3];
  graph.barriers = [{ lane: 0, step: 2, after: null }];
}
pageTest(
  "it blames a barrier for every task behind it",
  { name: "diamond", edit: behindBarrier },
  async (trace) => {
    for (const task of [1, 2]) {
      await trace.find(`#${task}`);
      assert.match(await trace.text(".verdict"), /a barrier stood before it.* was #3 gather/);
    }
  },
);

const farApart = [0, 100, 200, 300].map((start) => [start, start + 1]);
for (const paced of [false, true]) {
  const setup = diamond(farApart, { submitted: 300, paced });
  pageTest(`gaps are put down to ${paced ? "timing" : "the host"}`, setup, async (trace) => {
    const path = await trace.text("#critical");
    assert.equal(/the host set the pace|had not yet submitted/.test(path), !paced, path);
    assert.equal(/Timing made the host/.test(path), paced, path);
    await trace.clickInGraph(1);
    assert.equal(/Timing made the host/.test(await trace.text(".verdict")), paced);
  });
}

const acrossBarrier = ({
  graphs: [
    {
      runs: [run],
    },
  ],
}) => {
  Object.assign(run, {
    queued: 0,
    submitted: [
      [0, 0],
      [1, 1],
    ],
    times: [
      [0, 5, 10],
      [1, 17, 10],
    ],
  });
};
pageTest(
  "it blames and draws a barrier",
  { name: "barrier", edit: acrossBarrier },
  async (trace) => {
    await trace.clickInTimeline(1);
    assert.match(await trace.text(".verdict"), /a barrier stood before it.* was #0 raise/);
    assert.match(await trace.text("#critical"), /2 of 2\s+tasks are on it/);
    assert((await trace.inGraph(1)).y > (await trace.inGraph(0)).y);
    for (const canvas of ["graph", "timeline"])
      assert((await trace.pixels(canvas, "--barrier")) > 0, canvas);
  },
);
