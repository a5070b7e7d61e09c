// Finding one's way: the critical path, folding, search, the cameras and the themes.

import assert from "node:assert/strict";
import { pageTest } from "./pages.mjs";

pageTest(
  "the critical path is drawn, explained and walked",
  { name: "solve" },
  async (trace, page) => {
    assert((await trace.pixels("graph", "--critical")) > 100);
    assert((await trace.pixels("timeline", "--heat-0")) > 100);
    const summary = await trace.text("#critical");
    assert.match(summary, /longest chain.*\d+ of 208/s);
    for (const kernel of [/multiply × 16/, /dot:\d+ × 16/]) assert.match(summary, kernel);
    await page.click("text=Walk along it");
    assert.match(await trace.text("#details"), /^#0 multiply/);
    await trace.press("n", "n", "p");
    assert.match(await trace.text("#walk-position"), /^2 of 1\d\d$/);
    assert.match(await trace.text("#details"), /^#1 dot/);
  },
);

pageTest(
  "it opens on a warm run, and the keys change it",
  { name: "solve" },
  async (trace, page) => {
    const chosen = () => page.locator("#run-chooser").evaluate((select) => select.selectedIndex);
    const opening = await chosen();
    assert(opening > 0);
    await trace.press("[");
    assert.equal(await chosen(), opening - 1);
    assert.match(await trace.text("#timeline-caption"), new RegExp(`^run ${opening}:`));
  },
);

pageTest("it opens on a loop's body, where the work is", { name: "solve" }, async (trace, page) => {
  assert.match(await page.inputValue("#graph-chooser"), /^body of #0 in executable/);
  await page.selectOption("#graph-chooser", { index: 0 });
  assert.match(await trace.text("#critical"), /repeat × 1/);
});

const withIdleGraph = ({ graphs }) => graphs.unshift({ ...graphs[0], name: "idle", runs: [] });
pageTest(
  "it opens on the busiest graph",
  { name: "diamond", edit: withIdleGraph },
  async (trace, page) => {
    assert.match(await page.inputValue("#graph-chooser"), /^executable/);
    await page.selectOption("#graph-chooser", { index: 0 });
    assert.match(await trace.text("#timeline-warning"), /did not run/);
  },
);

pageTest("a fanning graph keeps its shape", { name: "dag" }, async (trace, page) => {
  assert.deepEqual(await trace.groups(false), []);
  assert.match(await trace.text("#critical"), /shard \* × 25/);
  const widths = await page.evaluate(() => {
    const tasks = graphView.scene.boxes.filter((box) => !box.isFrame);
    return [...groupBy(tasks, (box) => box.y)]
      .sort(([a], [b]) => a - b)
      .map(([, row]) => row.length);
  });
  assert.deepEqual(
    widths,
    Array.from({ length: 51 }, (_, row) => (row % 2 ? 12 : 1)),
  );
});

/** As in a CUDA graph, where every branch can have a lane of its own. */
function laneForEachTask({ graphs }) {
  graphs.length = 1;
  const [graph] = graphs;
  for (const node of graph.nodes) node.lane = node.task;
  graph.lanes = graph.nodes.map(({ lane }) => ({ name: `lane ${lane}`, copy: false }));
  graph.runs = [];
}

pageTest(
  "hundreds of lanes share rows",
  { name: "dag", edit: laneForEachTask },
  async (trace, page) => {
    const bands = await page.evaluate(() => {
      const lanes = timelineView.timeline.bands.filter((band) => band.kind === "lane");
      return lanes.map(({ name, tracks }) => [name, tracks.length]);
    });
    assert.deepEqual(bands, [["326 lanes, packed", 12]]);
    await trace.clickInTimeline(20);
    assert.match(await trace.text("#details"), /^#20 .*lane 20,/s);
  },
);

pageTest("20,000 nested tasks open step by step", { name: "nested" }, async (trace, page) => {
  assert.match(await trace.text("#graph-caption"), /^20,000 tasks/);
  assert.deepEqual(await trace.groups(true), [
    "train",
    "epoch × 500",
    "epoch",
    "diamond × 10",
    "diamond",
  ]);
  const atStart = await trace.boxCount();
  assert(atStart < 40);
  for (const label of ["epoch × 99", "epoch × 9"]) {
    const before = await trace.boxCount();
    await page.click("#graph-fit");
    await trace.clickInGraph(label);
    const opened = (await trace.boxCount()) - before;
    assert(opened > 1 && opened <= 20, `${label} opened ${opened} nodes`);
  }
  await page.click("#graph-fit");
  await trace.clickInGraph("epoch × 500");
  assert.deepEqual(await trace.groups(false), ["epoch × 500"]);
  await page.hover("#graph", { position: await trace.inGraph("epoch × 500") });
  assert.match(await trace.text("#tooltip"), /20,000 tasks.*100% of the critical path/s);
  await page.click("#graph-refold");
  assert.equal(await trace.boxCount(), atStart);
});

pageTest("a small graph opens one iteration of a repeat", { name: "epoch" }, async (trace) => {
  assert.deepEqual(await trace.groups(true), ["epoch", "diamond × 10", "diamond"]);
  assert.deepEqual(await trace.groups(false), Array(9).fill("diamond"));
});

pageTest(
  "a search unfolds to its hits, and folds behind itself",
  { name: "nested" },
  async (trace) => {
    for (const task of [17_003, 5_555, 12_345, 19_999]) {
      await trace.find(`#${task}`);
      await trace.press("Escape");
      await trace.clickInGraph(task);
      assert.match(
        await trace.text("#details"),
        new RegExp(`^#${task} gather.*train/epoch/diamond/gather`, "s"),
      );
      assert((await trace.boxCount()) < 90);
    }
  },
);

pageTest(
  "a search goes by name, path, buffer and line",
  { name: "diamond" },
  async (trace, page) => {
    await trace.find("raise");
    const [source] = (await trace.text("#details")).match(/main\.rs:\d+/);
    for (const [query, count] of [
      ["GATHER", "3 hits"],
      ["diamond/gather", "3 hits"],
      ["y", "3 hits"],
      [source, "1 of 1"],
      [source.slice(0, -1), "0 hits"],
      ["gather #2", "1 hit"],
    ]) {
      await page.fill("#search", query);
      assert.equal(await trace.text("#search-count"), count, query);
    }
    await page.fill("#search", "gather");
    await trace.press("Enter", "Shift+Enter");
    assert.equal(await trace.text("#search-count"), "3 of 3");
    assert.match(await trace.text("#details"), /^#3 gather/);
  },
);

pageTest("a long queue folds at its barriers", { name: "soak" }, async (trace) => {
  assert.equal((await trace.groups(true))[0], "between barriers × 20");
  assert((await trace.boxCount()) < 60);
  await trace.find("#15000");
  assert.match(await trace.text("#details"), /^#15000 advance.*#14996 advance: \w+-after-write/s);
});

for (const name of ["solve", "dag", "soak", "nested", "join"]) {
  pageTest(
    `however ${name} is folded, links point down and boxes stay apart`,
    { name },
    async (_, page) => {
      const faults = await page.evaluate(() => {
        const { folding, model } = explorer;
        const found = [];
        for (let round = 0; round < 30; round++) {
          const { boxes, links } = new Scene(folding, new Set(), (text) => 7 * text.length);
          for (const { from, to } of links) {
            if (from.y + from.height >= to.y)
              found.push(`${from.item.label} is not above ${to.item.label}`);
          }
          const leaves = boxes.filter((box) => !box.isFrame);
          if (sumOf(leaves, (box) => box.item.count) !== model.tasks.length)
            found.push("tasks are lost");
          for (const a of leaves) {
            const covers = (b) =>
              b.x >= a.x && b.x < a.x + a.width && b.y < a.y + a.height && a.y < b.y + b.height;
            if (leaves.some((b) => b !== a && covers(b))) found.push(`${a.item.label} is covered`);
          }
          const groups = boxes.filter((box) => box.parent && box.item.isGroup);
          if (groups.length > 0) folding.toggle(groups[(round * 7919) % groups.length].item);
        }
        return found;
      });
      assert.deepEqual(faults, []);
    },
  );
}

for (const [canvas, locate] of [
  ["graph", "inGraph"],
  ["timeline", "inTimeline"],
]) {
  pageTest(`the ${canvas} zooms, pans and fits`, { name: "diamond" }, async (trace, page) => {
    const spread = async () => {
      const [first, last] = [await trace[locate](0), await trace[locate](3)];
      return canvas === "graph" ? last.y - first.y : last.x - first.x;
    };
    await page.click(`#${canvas}-fit`);
    const [fitted, place] = [await spread(), await trace[locate](0)];
    await page.click(`#${canvas}-in`);
    assert((await spread()) > 1.4 * fitted);
    await page.focus(`#${canvas}`);
    await trace.press("-");
    assert(Math.abs((await spread()) - fitted) < 1);

    const { x, y } = await page.locator(`#${canvas}`).boundingBox();
    await page.mouse.move(x + 200, y + 100);
    await page.mouse.down();
    await page.mouse.move(x + 230, y + 100, { steps: 3 });
    await page.mouse.up();
    assert(Math.abs((await trace[locate](0)).x - place.x - 30) < 1);
    assert.match(await trace.text("#details"), /^Click a task/);
    await trace.press("0");
    assert.deepEqual(await trace[locate](0), place);
  });
}

pageTest(
  "a hover shows in the other view, and names an edge",
  { name: "diamond" },
  async (trace, page) => {
    assert.equal(await trace.pixels("timeline", "--accent"), 0);
    const [top, below] = [await trace.inGraph(0), await trace.inGraph(1)];
    await page.hover("#graph", { position: top });
    await trace.painted();
    assert((await trace.pixels("timeline", "--accent")) > 0);
    await page.hover("#graph", {
      position: { x: (top.x + below.x) / 2, y: (top.y + below.y) / 2 },
    });
    assert.match(
      await trace.text("#tooltip"),
      /#1 gather waits for #0 raise\s+read-after-write on x\[0\.\.1\]/,
    );
  },
);

pageTest(
  "the theme follows the system and the button",
  { name: "diamond", colorScheme: "dark" },
  async (trace, page) => {
    const paper = () =>
      page.locator("#graph-pane").evaluate((pane) => getComputedStyle(pane).backgroundColor);
    const dark = await paper();
    await page.click("#theme");
    await trace.painted();
    assert.equal(await paper(), "rgb(255, 255, 255)");
    assert.notEqual(dark, await paper());
    for (const canvas of ["graph", "timeline"])
      assert((await trace.pixels(canvas, "--paper")) > 10_000, canvas);
  },
);

const phone = { name: "solve", viewport: { width: 420, height: 800 }, deviceScaleFactor: 2 };
pageTest("a narrow, dense screen is sharp and does not overflow", phone, async (trace, page) => {
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 420);
  assert.equal(
    await page.locator("#graph").evaluate((canvas) => canvas.width / canvas.clientWidth),
    2,
  );
  await trace.clickInGraph(1);
  assert.match(await trace.text("#details"), /^#1 dot/);
});
