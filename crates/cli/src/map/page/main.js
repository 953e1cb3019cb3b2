// @ts-check
// Starts the page: connects the data, the canvas, the panel and the search.

/** How near to an ISL a click must be, in pixels. */
const REACH = 5;

/** @type {(id: string) => HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * The devices and cables that are highlighted while `thing` is selected.
 * @type {(thing: Selectable) => (Device | Cable)[]}
 */
function litBy(thing) {
  if (thing.is === "fault") return thing.subjects.flatMap((it) => (it.is === "device" ? [it] : litBy(it)));
  return thing.is === "device" ? [thing, ...thing.cables] : [thing, ...thing.ends.map((end) => end.device)];
}

/** @type {(point: Point, from: Point, to: Point) => number} */
function distanceToStretch(point, from, to) {
  const [x, y] = [to.x - from.x, to.y - from.y];
  const along = Math.min(1, Math.max(0, ((point.x - from.x) * x + (point.y - from.y) * y) / (x * x + y * y || 1)));
  return Math.hypot(from.x + along * x - point.x, from.y + along * y - point.y);
}

/** @type {(painter: Painter, pixel: Point, lit: Set<Device | Cable>) => Device | Cable | undefined} */
function thingAt({ camera, layout, isFolded }, pixel, lit) {
  const point = camera.toLayout(pixel);
  /** @type {(area: Area) => boolean} */
  const holds = ({ x, y, w, h }) => point.x >= x && point.x <= x + w && point.y >= y && point.y <= y + h;
  const box = layout.boxes.find((box) => holds(box) || holds(box.tray));
  if (box) {
    const chip = box.chips.find(holds);
    return chip && (!isFolded || chip.cable.faults.length || chip.device.faults.length) ? chip.device : box.device;
  }
  let [nearest, least] = [/** @type {Cable | undefined} */ (undefined), Infinity];
  for (const { cable, points, isQuiet } of layout.lines) {
    const standsOut = lit.has(cable) || cable.faults.length > 0 || cable.note !== null;
    const distance = Math.min(...points.slice(1).map((to, at) => distanceToStretch(point, points[at], to))) * camera.scale;
    const rank = standsOut ? distance - REACH : distance;
    if (distance < REACH && rank < least && (standsOut || !isQuiet)) [nearest, least] = [cable, rank];
  }
  return nearest;
}

/** @type {(data: MapData, fabric: Fabric) => void} */
function caption(data, { devices, fullLoad }) {
  const present = devices.filter((device) => !device.is_missing);
  const [switches, cables] = [present.filter(isSwitch).length, data.links.filter((link) => link.rate).length];
  const counts = [counted(switches, "switch", "switches"), counted(present.filter((it) => !it.is_aggregation_node).length - switches, "HCA"), counted(cables, "cable")];
  const time = new Date(data.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  document.title = `${data.title} – weft map`;
  byId("title").textContent = data.title;
  byId("counts").textContent = [...counts, ...(data.engine ? [`routed by ${data.engine}${data.engine_failures.length ? " as a fallback" : ""}`] : []), time].join(" · ");
  byId("load").hidden = !fullLoad;
  byId("ramp").style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  byId("ramp-top").textContent = fullLoad.toLocaleString("en");
}

function main() {
  /** @type {MapData} */
  const data = JSON.parse(byId("data").textContent ?? "");
  const fabric = resolve(data);
  caption(data, fabric);
  const layout = layOut(fabric);
  const [canvas, search] = [/** @type {HTMLCanvasElement} */ (byId("map")), /** @type {HTMLInputElement} */ (byId("search"))];
  /** @type {Set<Device | Cable>} */
  let lit = new Set();
  let frame = 0;
  const repaint = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => painter.paint(lit));
  };
  const camera = new Camera(canvas, layout.bounds, repaint);
  const painter = new Painter(camera, layout, fabric.fullLoad);

  /** @type {(thing?: Selectable) => void} */
  const choose = (thing) => {
    const matches = find(fabric, search.value);
    lit = new Set(thing ? litBy(thing) : matches.flatMap((it) => (it.thing.is === "device" ? [it.thing] : litBy(it.thing))));
    if (thing?.is === "device") panel.showDevice(thing);
    else if (thing?.is === "cable") panel.showCable(thing);
    else if (thing) panel.showFault(thing);
    else if (search.value.trim()) panel.showMatches(matches);
    else panel.showFindings(fabric, data.engine_failures);
    repaint();
  };
  const showLit = () => {
    const places = [...lit].flatMap((it) => (it.is === "device" && layout.places.get(it)) || []);
    if (places.length) camera.show(around(places, places.length > 1 ? BOX.w : 4 * BOX.w));
  };
  /** @type {(thing?: Selectable) => void} */
  const goTo = (thing) => {
    choose(thing);
    showLit();
  };
  const goBack = () => {
    search.value = "";
    choose();
  };
  const panel = new Panel(byId("panel"), goTo, goBack);
  const goToMatches = () => {
    const matches = find(fabric, search.value);
    goTo(matches.length === 1 ? matches[0].thing : undefined);
  };
  const followAddress = () => {
    search.value = new URLSearchParams(location.hash.slice(1)).get("find") ?? "";
    goToMatches();
  };

  camera.follow((pixel) => choose(thingAt(painter, pixel, lit)), (pixel) => {
    const [tip, thing] = [byId("tip"), pixel && thingAt(painter, pixel, lit)];
    [tip.hidden, canvas.style.cursor] = [!thing, thing ? "pointer" : ""];
    if (!pixel || !thing) return;
    tip.textContent = nameOf(thing);
    tip.style.left = `${Math.min(pixel.x + 12, camera.width - tip.offsetWidth)}px`;
    tip.style.top = `${Math.max(0, pixel.y - 30)}px`;
  });
  search.addEventListener("input", () => choose());
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target === search) goToMatches();
    if (event.key === "Escape") goBack();
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  byId("zoom-in").addEventListener("click", () => camera.zoom(1.6));
  byId("zoom-out").addEventListener("click", () => camera.zoom(1 / 1.6));
  byId("fit").addEventListener("click", () => camera.show(layout.bounds));

  addEventListener("resize", () => {
    const wasWhole = camera.scale === camera.scaleFor(layout.bounds);
    camera.measure();
    if (wasWhole) camera.show(layout.bounds);
  });

  camera.measure();
  camera.show(layout.bounds);
  addEventListener("hashchange", followAddress);
  followAddress();
  painter.paint(lit);
}

main();
