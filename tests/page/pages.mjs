// Declares tests on the pages that scripts/check-page had the product write.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, TracePage } from "./browser.mjs";

const folder = process.env.KERNWEAVE_PAGES;
assert(folder, "run these tests through scripts/check-page");
const browser = await launch();
after(() => browser.close());

/** A copy of a page with its data changed, for what a program cannot be made to do on demand. */
function edited(file, edit) {
  const copy = join(folder, "edited.html");
  const html = readFileSync(file, "utf8").replace(/(?<=id="data">).*?(?=<\/script>)/s, (json) => {
    const trace = JSON.parse(json);
    edit(trace);
    return JSON.stringify(trace).replaceAll("<", "\\u003c");
  });
  writeFileSync(copy, html);
  return copy;
}

/** Every such test also fails on a console error or a network request. */
export function pageTest(title, { name, edit, ...options }, body) {
  test(title, async () => {
    const file = join(folder, `${name}.html`);
    const trace = await TracePage.open(browser, edit ? edited(file, edit) : file, options);
    try {
      assert.deepEqual(trace.problems, []);
      await body(trace, trace.page);
      await trace.painted();
      assert.deepEqual(trace.problems, []);
    } finally {
      await trace.page.close();
    }
  });
}
