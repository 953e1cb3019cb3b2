// @ts-check
// Which part of the layout the canvas shows, and how the pointer changes that.

const CLOSEST = 2.5;
/** A pointer that moves further than this, in pixels, is dragging. */
const SLIP = 4;

class Camera {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Area} bounds
   * @param {() => void} onMove
   */
  constructor(canvas, bounds, onMove) {
    this.canvas = canvas;
    this.bounds = bounds;
    this.onMove = onMove;
    this.centre = middle(bounds);
    /** Pixels for each unit of the layout. */
    this.scale = 1;
    this.width = 0;
    this.height = 0;
  }

  /** @param {Point} point */
  toScreen({ x, y }) {
    const { width, height } = this;
    return { x: (x - this.centre.x) * this.scale + width / 2, y: (y - this.centre.y) * this.scale + height / 2 };
  }

  /** @param {Point} point */
  toLayout({ x, y }) {
    const { width, height } = this;
    return { x: (x - width / 2) / this.scale + this.centre.x, y: (y - height / 2) / this.scale + this.centre.y };
  }

  /** Adopts the canvas's present size. */
  measure() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    [this.canvas.width, this.canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    this.onMove();
  }

  /**
   * The scale at which `area` fits the canvas, with margins for the captions.
   * @param {Area} area
   */
  scaleFor({ w, h }) {
    return Math.max(1e-4, Math.min((this.width - 72) / w, (this.height - 48) / h, 1.6));
  }

  /** @param {Area} area */
  show(area) {
    [this.centre, this.scale] = [middle(area), this.scaleFor(area)];
    this.onMove();
  }

  /**
   * @param {number} factor
   * @param {Point} fixed The pixel that stays where it is.
   */
  zoom(factor, fixed = { x: this.width / 2, y: this.height / 2 }) {
    const before = this.toLayout(fixed);
    this.scale = Math.min(Math.max(this.scale * factor, this.scaleFor(this.bounds) / 2), CLOSEST);
    const after = this.toLayout(fixed);
    this.pan({ x: (after.x - before.x) * this.scale, y: (after.y - before.y) * this.scale });
  }

  /** @param {Point} pixels */
  pan({ x, y }) {
    this.centre = { x: this.centre.x - x / this.scale, y: this.centre.y - y / this.scale };
    this.onMove();
  }

  /**
   * @param {(pixel: Point) => void} onClick
   * @param {(pixel: Point | null) => void} onHover
   */
  follow(onClick, onHover) {
    const { canvas } = this;
    /** @type {(event: MouseEvent) => Point} */
    const pixelOf = ({ clientX, clientY }) => {
      const { left, top } = canvas.getBoundingClientRect();
      return { x: clientX - left, y: clientY - top };
    };
    /** @type {Point | null} */
    let held = null;
    let isDragging = false;
    canvas.addEventListener("pointerdown", (event) => ([held, isDragging] = [pixelOf(event), false]));
    addEventListener("pointerup", () => (held = null));
    addEventListener("pointermove", (event) => {
      const pixel = pixelOf(event);
      onHover(event.target === canvas && !held ? pixel : null);
      if (!held || !(isDragging ||= Math.hypot(pixel.x - held.x, pixel.y - held.y) > SLIP)) return;
      this.pan({ x: pixel.x - held.x, y: pixel.y - held.y });
      held = pixel;
    });
    canvas.addEventListener("click", (event) => isDragging || onClick(pixelOf(event)));
    canvas.addEventListener("dblclick", (event) => this.zoom(2.5, pixelOf(event)));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : 32);
      this.zoom(Math.exp(-pixels / 400), pixelOf(event));
    }, { passive: false });
  }
}
