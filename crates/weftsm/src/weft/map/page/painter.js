// @ts-check
// Draws the layout, with as much detail as the scale has room for.

/** From no load to the full one. Red and amber are kept for faults. */
const RAMP = [[186, 214, 226], [84, 150, 200], [88, 70, 190], [150, 20, 140]];
const SHADES = 24;
/** Chips that would be lower than this many pixels are folded into their tray. */
const LOWEST_CHIP = 11;

/** @type {(share: number) => string} */
function loadColour(share) {
  const place = Math.min(share, 0.999) * (RAMP.length - 1);
  const [low, high] = RAMP.slice(Math.floor(place));
  return `rgb(${low.map((part, at) => Math.round(part + (high[at] - part) * (place % 1)))})`;
}

class Painter {
  /**
   * @param {Camera} camera
   * @param {Layout} layout
   * @param {number} fullLoad
   */
  constructor(camera, layout, fullLoad) {
    this.camera = camera;
    this.layout = layout;
    this.pen = /** @type {CanvasRenderingContext2D} */ (camera.canvas.getContext("2d"));
    const style = getComputedStyle(document.documentElement);
    const names = ["paper", "card", "rule", "ink", "faint", "switch", "host", "wire", "manager", "warning", "critical", "chosen"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    /** @type {(load: number | null) => string} */
    this.shade = (load) => (load === null ? this.colours.wire : loadColour(Math.round((SHADES * load) / (fullLoad || 1)) / SHADES));
    // The busiest come last, and so lie on top.
    this.lines = [...layout.lines].sort((one, other) => (one.cable.load ?? 0) - (other.cable.load ?? 0));
    this.bundles = [...layout.bundles].sort((one, other) => (one.load ?? 0) - (other.load ?? 0));
  }

  get isFolded() {
    return this.camera.scale * CHIP_HEIGHT < LOWEST_CHIP;
  }

  /** @param {Set<Device | Cable>} lit What has been chosen or found. */
  paint(lit) {
    const { pen, camera, layout, colours } = this;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, camera.width, camera.height);
    [pen.textBaseline, pen.lineJoin] = ["middle", "round"];
    layout.frames.forEach((frame) => this.fill(this.onScreen(frame), colours.card, colours.rule));
    this.paintTrunks(lit);
    const boxes = layout.boxes.filter((box) => this.isInView(around([box, box.tray])));
    boxes.forEach((box) => this.paintHosts(box, lit));
    boxes.forEach((box) => this.paintDevice(this.onScreen(box), box.device, box.device.faults, lit.has(box.device)));
    for (const frame of layout.frames) {
      const { x, y, w, h } = this.onScreen(frame);
      this.write(frame.title, { x, y: y + h + 1, w, h: 14 }, colours.faint, 10.5);
    }
    for (const caption of layout.captions) {
      const { x, y } = camera.toScreen(caption);
      pen.save();
      pen.translate(Math.max(12, x - 14), y);
      pen.rotate(-Math.PI / 2);
      this.write(caption.text, { x: -40, y: -8, w: 80, h: 16 }, colours.faint, 11);
      pen.restore();
    }
  }

  /** @param {Set<Device | Cable>} lit */
  paintTrunks(lit) {
    const { pen, camera, colours } = this;
    const plain = this.lines.filter(({ cable, from, to, isQuiet }) =>
      cable.rate && !isQuiet && this.isInView({ x: Math.min(from.x, to.x), y: Math.min(from.y, to.y), w: Math.abs(from.x - to.x), h: Math.abs(from.y - to.y) }));
    const chosen = this.lines.filter(({ cable }) => lit.has(cable));
    const width = Math.min(Math.max(0.6, 2 * camera.scale), plain.length > 200 ? 1.1 : 2);
    pen.globalAlpha = (plain.length > 200 ? 0.6 : 0.9) * (chosen.length ? 0.25 : 1);
    plain.forEach(({ cable, from, to }) => this.stroke([from, to], this.shade(cable.load), width));
    pen.globalAlpha = chosen.length ? 0.25 : 1;
    this.bundles.forEach(({ points, load }) => this.stroke(points, this.shade(load), Math.max(1.2, 5 * camera.scale) * (points.length > 2 ? 2 : 1)));
    pen.globalAlpha = 1;
    for (const { cable, from, to } of chosen) {
      if (chosen.length === 1) this.stroke([from, to], colours.chosen, 7);
      if (chosen.length === 1) this.stroke([from, to], colours.card, 4.5);
      if (cable.rate) this.stroke([from, to], this.shade(cable.load), 2);
    }
    for (const { cable, from, to } of this.lines) {
      const severity = worst(cable.faults);
      if (!severity) continue;
      this.stroke([from, to], colours.card, 4.5);
      pen.setLineDash(cable.rate ? [] : [7, 5]);
      this.stroke([from, to], colours[severity], 2.5);
      pen.setLineDash([]);
    }
  }

  /**
   * @param {Box} box
   * @param {Set<Device | Cable>} lit
   */
  paintHosts(box, lit) {
    if (!box.chips.length) return;
    const { colours, isFolded } = this;
    const tray = this.onScreen(box.tray);
    this.stroke([middle(box), { x: middle(box).x, y: box.tray.y }], colours.wire, Math.max(1, 2 * this.camera.scale));
    if (isFolded) this.fill(tray, colours.host);
    if (isFolded && tray.h >= 11) this.write(`${box.chips.length}`, tray, colours.faint, tray.w > 20 ? 11 : 9);
    for (const chip of box.chips) {
      const [faults, isLit] = [[...chip.device.faults, ...chip.cable.faults], lit.has(chip.device)];
      if (isFolded && !faults.length && !isLit && !chip.device.is_manager) continue;
      const { x, y, w, h } = this.onScreen(chip);
      const area = isFolded ? { x, y, w, h: Math.max(h, 5) } : { x: x + 1, y: y + 1, w: w - 2, h: h - 2 };
      this.paintDevice(area, chip.device, faults, isLit);
    }
  }

  /**
   * @param {Area} area
   * @param {Device} device
   * @param {Fault[]} faults
   * @param {boolean} isLit
   */
  paintDevice(area, device, faults, isLit) {
    const { colours } = this;
    const look = worst(faults) ?? (device.is_manager ? "manager" : isSwitch(device) ? "switch" : "host");
    if (isLit) this.fill(around([area], 3), colours.chosen);
    this.fill(area, colours[look], isLit ? colours.card : undefined);
    const ink = look === "host" || look === "warning" ? colours.ink : colours.card;
    if (area.h >= LOWEST_CHIP - 2) this.write(device.label, area, ink, Math.max(9, Math.min(0.62 * area.h, area.w / 8, 15)));
  }

  /**
   * In the middle of the area. Text that is too long loses its own middle, or is left out if little would remain.
   * @param {string} text
   * @param {Area} area
   * @param {string} colour
   * @param {number} size
   */
  write(text, area, colour, size) {
    const { pen } = this;
    [pen.font, pen.textAlign, pen.fillStyle] = [`${Math.round(2 * size) / 2}px system-ui, sans-serif`, "center", colour];
    const fitting = Math.floor((text.length * (area.w - 2)) / pen.measureText(text).width);
    if (fitting < Math.min(text.length, 8)) return;
    const half = (fitting >> 1) - 1;
    const { x, y } = middle(area);
    pen.fillText(fitting >= text.length ? text : `${text.slice(0, half)}…${text.slice(-half)}`, x, y + 0.5, area.w);
  }

  /**
   * @param {Area} area In pixels.
   * @param {string} colour
   * @param {string} [edge]
   */
  fill({ x, y, w, h }, colour, edge) {
    const { pen } = this;
    pen.beginPath();
    pen.roundRect(x, y, w, h, Math.min(6, h / 5, w / 5));
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colour, edge ?? colour, 1];
    pen.fill();
    if (edge) pen.stroke();
  }

  /**
   * @param {Point[]} points
   * @param {string} colour
   * @param {number} width
   */
  stroke(points, colour, width) {
    const { pen } = this;
    pen.beginPath();
    points.map((point) => this.camera.toScreen(point)).forEach(({ x, y }) => pen.lineTo(x, y));
    [pen.strokeStyle, pen.lineWidth] = [colour, width];
    pen.stroke();
  }

  /** @param {Area} area */
  onScreen(area) {
    return { ...this.camera.toScreen(area), w: area.w * this.camera.scale, h: area.h * this.camera.scale };
  }

  /** @param {Area} area */
  isInView(area) {
    const { x, y, w, h } = this.onScreen(area);
    return x < this.camera.width && y < this.camera.height && x + w > 0 && y + h > 0;
  }
}
