// Opens trace pages in Chromium, and operates them with the real mouse and keys.
//
// The canvases have no elements to find, so positions are read from the page's own views.

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

// Only `require` looks in NODE_PATH, where scripts/check-page installs it.
const { chromium } = createRequire(import.meta.url)("playwright-core");

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
  });
}

export class TracePage {
  /** Console errors and warnings, exceptions, dialogs and requests: there must be none. */
  problems = [];

  static async open(browser, file, options = {}) {
    const opened = new TracePage();
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
    const url = pathToFileURL(file).href;
    const report = (problem) => opened.problems.push(problem);
    page.on("console", (message) => {
      if (["error", "warning"].includes(message.type())) report(message.text());
    });
    page.on("pageerror", (error) => report(error.stack));
    page.on("request", (request) => request.url() === url || report(`asked for ${request.url()}`));
    page.on("dialog", (dialog) => {
      report(`opened a dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    opened.page = page;
    await page.goto(url, { timeout: 120_000 });
    await opened.painted();
    return opened;
  }

  painted() {
    return this.page.evaluate(() => {
      return new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    });
  }

  /** With the no-break spaces of times made plain. */
  async text(selector) {
    return (await this.page.innerText(selector)).replaceAll("\u00a0", " ");
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
    await this.painted();
  }

  /** Searches, selects the first hit, and leaves the keys to the page again. */
  async find(query) {
    await this.page.fill("#search", query);
    await this.press("Enter");
    await this.page.locator("#search").blur();
  }

  /** The labels of the graph's folded nodes, or of its frames. */
  groups(open) {
    return this.page.evaluate((open) => {
      const boxes = graphView.scene.boxes.filter((box) => box.parent && box.item.isGroup);
      return boxes.filter((box) => box.isFrame === open).map((box) => box.item.label);
    }, open);
  }

  boxCount() {
    return this.page.evaluate(() => graphView.scene.boxes.length - 1);
  }

  /** Where a task, by its number, or a group, by its label, is on the graph's canvas. */
  inGraph(wanted) {
    return this.page.evaluate((wanted) => {
      const matches = ({ isGroup, label, node }) => {
        return wanted === (isGroup ? label : explorer.model.nodes[node].task);
      };
      return graphView.centreOf(graphView.scene.boxes.find((box) => matches(box.item)));
    }, wanted);
  }

  inTimeline(task) {
    return this.page.evaluate((task) => {
      const node = explorer.model.nodes.findIndex((candidate) => candidate.task === task);
      const { x, y, width, height } = timelineView.areaOf(node);
      return { x: x + width / 2, y: y + height / 2 - timelineView.scroll, width };
    }, task);
  }

  async clickInGraph(wanted) {
    await this.page.click("#graph", { position: await this.inGraph(wanted) });
    await this.painted();
  }

  /** Zooms in on the task with the wheel until it is wide enough to hit. */
  async clickInTimeline(task) {
    for (let turns = 0; turns < 60; turns++) {
      const { x, y, width } = await this.inTimeline(task);
      if (width >= 10) {
        await this.page.click("#timeline", { position: { x, y } });
        return this.painted();
      }
      await this.page.hover("#timeline", { position: { x, y } });
      await this.page.mouse.wheel(0, -150);
      await this.painted();
    }
    throw new Error(`the wheel did not zoom in on task ${task}`);
  }

  /** How many pixels of a canvas have exactly the colour of a property of the style sheet. */
  pixels(canvasId, property) {
    return this.page.evaluate(
      ([canvasId, property]) => {
        const canvas = document.getElementById(canvasId);
        const hex = getComputedStyle(canvas).getPropertyValue(property).trim();
        // Reading the page's own canvas again and again would draw a warning.
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
        const wanted = parseInt(hex.slice(1), 16);
        let count = 0;
        for (let at = 0; at < data.length; at += 4) {
          if (((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]) === wanted) count++;
        }
        return count;
      },
      [canvasId, property],
    );
  }
}
