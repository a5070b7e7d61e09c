// Takes a picture of a trace page. scripts/check-page describes the options.

import { parseArgs } from "node:util";
import { launch, TracePage } from "./browser.mjs";

const {
  values,
  positionals: [file, picture],
} = parseArgs({
  allowPositionals: true,
  options: {
    dark: { type: "boolean" },
    search: { type: "string" },
    walk: { type: "string", default: "0" },
    size: { type: "string", default: "1440x900" },
    scale: { type: "string", default: "1" },
  },
});
const [width, height] = values.size.split("x").map(Number);

const browser = await launch();
try {
  const trace = await TracePage.open(browser, file, {
    viewport: { width, height },
    deviceScaleFactor: Number(values.scale),
    colorScheme: values.dark ? "dark" : "light",
  });
  if (values.search) {
    await trace.find(values.search);
    if ((await trace.text("#search-count")) === "0 hits")
      trace.problems.push("the search found nothing");
    // While a search stands, the timeline dims all other tasks.
    await trace.page.fill("#search", "");
    await trace.page.locator("#search").blur();
  }
  await trace.press(...Array(Number(values.walk)).fill("n"));
  await trace.page.screenshot({ path: picture, fullPage: true });
  for (const problem of trace.problems) console.error(`check-page: ${problem}`);
  process.exitCode = trace.problems.length > 0 ? 1 : 0;
} finally {
  await browser.close();
}
