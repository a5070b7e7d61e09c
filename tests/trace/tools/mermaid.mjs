// Renders a chart with Mermaid's default settings in Chromium, and prints its labels as JSON.
//
//     node mermaid.mjs TOOLS CHART [SCREENSHOT]

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const [tools, chart, screenshot] = process.argv.slice(2);
const require = createRequire(join(tools, "package.json"));

/**
 * Runs in the page.
 * @param {string} text
 * @returns {Promise<{lines: string[], elements: string[], edges: number}>}
 */
async function render(text) {
  document.body.innerHTML = (await Reflect.get(window, "mermaid").render("chart", text)).svg;
  /** @type {HTMLElement[]} */
  const labels = Array.from(document.querySelectorAll("foreignObject p"));
  const inside = [...document.querySelectorAll("foreignObject *")];
  return {
    lines: labels.flatMap((label) => label.innerText.split("\n")),
    elements: [...new Set(inside.map((element) => element.localName))].sort(),
    edges: document.querySelectorAll("path.flowchart-link").length,
  };
}

const browser = await require("playwright-core").chromium.launch({
  executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
try {
  const page = await browser.newPage({ offline: true });
  await page.addScriptTag({ path: join(tools, "node_modules/mermaid/dist/mermaid.min.js") });
  console.log(JSON.stringify(await page.evaluate(render, readFileSync(chart, "utf8"))));
  if (screenshot) await page.screenshot({ path: screenshot, fullPage: true });
} finally {
  await browser.close();
}
