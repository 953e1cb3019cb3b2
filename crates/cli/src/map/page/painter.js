// @ts-check
// Draws the layout, with as much detail as the scale has room for.

/** The colour scale, from no load to full load. Red and amber are reserved for faults. */
const RAMP = [[168, 203, 218], [84, 150, 200], [88, 70, 190], [150, 20, 140]];
/** If chips would be less than this many pixels high, their tray is drawn as one block instead. */
const LOWEST_CHIP = 10.5;

/** @type {(share: number) => string} */
function loadColour(share) {
  const place = Math.min(share, 0.999) * (RAMP.length - 1);
  const [low, high] = RAMP.slice(Math.floor(place));
  return `rgb(${low.map((part, at) => Math.round(part + (high[at] - part) * (place % 1)))})`;
}

/** The end of a description such as `node7 mlx5_0` or `node7 HCA-1`. */
const HCA_SUFFIX = / ([a-z]+\d*_\d+|HCA-\d+|ibp\w+)$/;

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
    const names = ["paper", "card", "rule", "ink", "faint", "switch", "host", "wire", "manager", "warning", "critical", "chosen", "avoided"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
    /** @type {(load: number) => number} */
    this.share = (load) => load / (fullLoad || 1);
    /** @type {(load: number | null) => string} */
    this.shade = (load) => (load === null ? this.colours.wire : loadColour(this.share(load)));
    // The busiest ISLs are drawn last, and so lie on top.
    this.lines = [...layout.lines].sort((one, other) => (one.cable.load ?? 0) - (other.cable.load ?? 0));
    this.bundles = [...layout.bundles].sort((one, other) => (one.load ?? 0) - (other.load ?? 0));
  }

  get isFolded() {
    return this.camera.scale * CHIP_HEIGHT < LOWEST_CHIP;
  }

  /** @param {Set<Device | Cable>} lit The devices and cables to highlight: the selection or the search results. */
  paint(lit) {
    const { pen, camera, layout, colours } = this;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, camera.width, camera.height);
    [pen.textBaseline, pen.lineJoin] = ["middle", "round"];
    layout.frames.forEach((frame) => this.fill(this.onScreen(frame), colours.card, colours.rule));
    const chosen = this.lines.filter(({ cable }) => lit.has(cable));
    this.paintIsls(chosen.length > 0);
    const boxes = layout.boxes.filter((box) => this.isInView(around([box, box.tray])));
    boxes.forEach((box) => this.paintHosts(box, lit));
    this.paintMarkedIsls(chosen);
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

  /** @param {boolean} isDimmed */
  paintIsls(isDimmed) {
    const { pen, camera } = this;
    const lines = this.lines.filter(({ cable, bounds, isQuiet }) => cable.rate && !cable.note && !isQuiet && this.isInView(bounds));
    const [isDense, strength] = [lines.length > 200, isDimmed ? 0.25 : 1];
    const width = isDense ? Math.min(Math.max(0.6, 2 * camera.scale), 1) : Math.min(Math.max(1.4, 2 * camera.scale), 2);
    for (const { cable, points } of lines) {
      // An ISL with more than its share of the load is also drawn bolder, or the other ISLs would hide it.
      const excess = Math.max(0, 2 * this.share(cable.load ?? 0) - 1);
      pen.globalAlpha = strength * (isDense ? 0.5 + 0.5 * excess : 0.9);
      this.stroke(points, this.shade(cable.load), width + excess);
    }
    pen.globalAlpha = strength;
    this.bundles.forEach(({ points, load, weight }) => this.stroke(points, this.shade(load), weight * Math.max(1, 4 * camera.scale)));
    pen.globalAlpha = 1;
  }

  /** @param {Line[]} chosen */
  paintMarkedIsls(chosen) {
    const { pen, colours } = this;
    for (const { cable, points } of chosen) {
      if (chosen.length === 1) this.stroke(points, colours.chosen, 8);
      if (chosen.length === 1) this.stroke(points, colours.card, 5);
      if (cable.rate) this.stroke(points, this.shade(cable.load), 2);
    }
    for (const { cable, points, isQuiet } of this.lines) {
      const severity = worst(cable.faults);
      if (!severity && !cable.note && (cable.rate || isQuiet)) continue;
      // The many cables of a missing switch must not hide the rest.
      const isMinor = cable.ends.some((end) => end.device.is_missing);
      if (!isMinor) this.stroke(points, colours.card, 4.5);
      pen.setLineDash(cable.note ? [3, 3] : cable.rate ? [] : [7, 5]);
      this.stroke(points, colours[severity ?? (cable.note ? "avoided" : "wire")], isMinor ? 1 : 2.5);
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
    const x = Math.max(middle(box).x, box.tray.x + GAP);
    this.stroke([{ x, y: middle(box).y }, { x, y: box.tray.y }], colours.wire, Math.max(1, 2 * this.camera.scale));
    if (isFolded && box.device.is_missing) this.outline(tray, colours.wire);
    else if (isFolded) this.fill(tray, colours.host);
    const count = { ...tray, y: tray.y + 0.3 * tray.h, h: 0.7 * tray.h };
    if (isFolded && count.h >= 11) this.write(`${box.chips.length}`, count, colours.faint, tray.w > 20 ? 11 : 9);
    for (const chip of box.chips) {
      const [faults, isLit] = [[...chip.device.faults, ...chip.cable.faults], lit.has(chip.device)];
      if (isFolded && !faults.length && !isLit && !chip.device.has_manager) continue;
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
    const look = worst(faults) ?? (device.has_manager ? "manager" : isSwitch(device) ? "switch" : "host");
    if (faults.length && area.h < 9 && !isLit) this.fill(around([area], 4), `${colours[look]}50`);
    if (isLit) this.fill(around([area], 3), colours.chosen);
    const isHollow = device.is_missing && area.h > 6;
    if (isHollow) this.outline(area, colours[worst(faults) ?? "wire"]);
    else this.fill(area, colours[look], isLit ? colours.card : undefined);
    const ink = isHollow || look === "host" || look === "warning" ? colours.ink : colours.card;
    if (area.h >= LOWEST_CHIP - 2) this.write(device.label, area, ink, Math.max(9, Math.min(0.62 * area.h, area.w / 8, 15)));
  }

  /**
   * Draws text in the middle of the area. Text that is too long first loses the HCA name after its host name, and then
   * its middle. Nothing is drawn if little would remain.
   * @param {string} text
   * @param {Area} area
   * @param {string} colour
   * @param {number} size
   * @returns {void}
   */
  write(text, area, colour, size) {
    const { pen } = this;
    [pen.font, pen.textAlign, pen.fillStyle] = [`${Math.round(2 * size) / 2}px system-ui, sans-serif`, "center", colour];
    const fitting = Math.floor((text.length * (area.w - 2)) / pen.measureText(text).width);
    if (fitting < text.length && HCA_SUFFIX.test(text)) return this.write(text.replace(HCA_SUFFIX, ""), area, colour, size);
    if (!text || fitting < Math.min(text.length, 8)) return;
    const half = (fitting >> 1) - 1;
    const { x, y } = middle(area);
    pen.fillText(fitting >= text.length ? text : `${text.slice(0, half)}…${text.slice(-half)}`, x, y + 0.5, area.w);
  }

  /**
   * @param {Area} area In pixels.
   * @param {string} colour
   * @param {string} [edge]
   */
  fill({ x, y, w, h }, colour, edge, width = 1) {
    const { pen } = this;
    pen.beginPath();
    pen.moveTo(x + w / 2, y);
    const corners = [[x + w, y], [x + w, y + h], [x, y + h], [x, y]];
    corners.forEach(([x, y], at) => pen.arcTo(x, y, corners[(at + 1) % 4][0], corners[(at + 1) % 4][1], Math.min(6, h / 5, w / 5)));
    pen.closePath();
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colour, edge ?? colour, width];
    pen.fill();
    if (edge) pen.stroke();
  }

  /**
   * Draws the outline that marks something as missing.
   * @param {Area} area In pixels.
   * @param {string} colour
   */
  outline(area, colour) {
    this.pen.setLineDash([4, 2]);
    this.fill(area, this.colours.card, colour, 1.5);
    this.pen.setLineDash([]);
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
