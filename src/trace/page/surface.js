// A canvas that stays sharp, and turns the mouse and keys into panning, zooming and picking.

const ZOOM_STEP = 1.5;
const PAN_STEP = 70;
/** A press that moves fewer pixels than this is a click. */
const DRAG_THRESHOLD = 4;

/**
 * @typedef {object} View
 * @property {(pen: Pen) => void} paint
 * @property {(dx: number, dy: number) => void} pan
 * @property {(factor: number, centre: Point) => void} zoom
 * @property {() => void} fit
 * @property {() => void} resized
 * @property {(point: Point) => void} click
 * @property {(point: Point | null) => {lines: string[], clickable: boolean}} hover
 */

class Surface {
  #scheduled = false;
  /** @type {{last: Point, dragging: boolean} | null} */
  #press = null;

  /** @param {string} id Of the canvas; its buttons' ids start with it. @param {View} view */
  constructor(id, view) {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    this.pen = new Pen(this.canvas);
    this.view = view;
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    new ResizeObserver(() => {
      [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
      view.resized();
      this.#paint();
    }).observe(this.canvas);
    // Moving to another screen changes the pixel ratio and not the canvas's size.
    addEventListener("resize", () => this.invalidate());
    this.#listenToPointer();
    this.#listenToKeys(id);
  }

  invalidate() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      this.#paint();
    });
  }

  #paint() {
    const [width, height] = [this.width, this.height].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (this.canvas.width !== width || this.canvas.height !== height) {
      Object.assign(this.canvas, { width, height });
    }
    this.pen.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.pen.fill(0, 0, this.width, this.height, palette.paper);
    this.view.paint(this.pen);
  }

  #listenToPointer() {
    const { canvas, view } = this;
    /** @param {MouseEvent} event */
    const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });
    /** @param {MouseEvent} [event] */
    const hover = (event) => {
      const { lines, clickable } = view.hover(event ? pointOf(event) : null);
      showTooltip(lines, event);
      canvas.style.cursor = clickable ? "pointer" : "grab";
      this.invalidate();
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      this.#press = { last: pointOf(event), dragging: false };
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!event.isPrimary) return;
      if (!this.#press) return hover(event);
      const point = pointOf(event);
      const [dx, dy] = [point.x - this.#press.last.x, point.y - this.#press.last.y];
      if (!this.#press.dragging && Math.hypot(dx, dy) < DRAG_THRESHOLD) return;
      this.#press = { last: point, dragging: true };
      view.pan(dx, dy);
      hover();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (this.#press && !this.#press.dragging) view.click(pointOf(event));
      this.#press = null;
      hover();
    });
    canvas.addEventListener("pointercancel", () => (this.#press = null));
    canvas.addEventListener("pointerleave", () => hover());
    canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
        const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
        // With Shift held, some systems report the wheel as sideways.
        if (event.shiftKey) view.pan(0, -(dy || dx));
        else if (Math.abs(dx) > Math.abs(dy)) view.pan(-dx, 0);
        else view.zoom(ZOOM_STEP ** clamp(-dy / (event.ctrlKey ? 40 : 150), -1, 1), pointOf(event));
        hover();
      },
      { passive: false },
    );
  }

  /** @param {string} id */
  #listenToKeys(id) {
    const { view } = this;
    /** @param {number} factor */
    const zoom = (factor) => view.zoom(factor, { x: this.width / 2, y: this.height / 2 });
    /** @type {Record<string, () => void>} */
    const actions = {
      "+": () => zoom(ZOOM_STEP),
      "=": () => zoom(ZOOM_STEP),
      "-": () => zoom(1 / ZOOM_STEP),
      0: () => view.fit(),
      ArrowLeft: () => view.pan(PAN_STEP, 0),
      ArrowRight: () => view.pan(-PAN_STEP, 0),
      ArrowUp: () => view.pan(0, PAN_STEP),
      ArrowDown: () => view.pan(0, -PAN_STEP),
    };
    /** @param {string} key */
    const act = (key) => {
      actions[key]();
      this.invalidate();
    };
    this.canvas.addEventListener("keydown", (event) => {
      if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act(event.key);
    });
    onClick(`${id}-in`, () => act("+"));
    onClick(`${id}-out`, () => act("-"));
    onClick(`${id}-fit`, () => act("0"));
  }
}
