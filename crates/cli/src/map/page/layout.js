// @ts-check
// Computes where everything is drawn. A switch is a box. Each HCA port on it is a small tile below the box, a "chip".

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {w: number, h: number}} Area
 * @typedef {Area & {device: Device, cable: Cable}} Chip
 * @typedef {Area & {device: Device, chips: Chip[], tray: Area, frame?: Frame}} Box
 *   The tray is the area that holds the box's chips.
 * @typedef {Area & {title: string}} Frame
 * @typedef {{points: Point[], load: number | null, weight: number}} Bundle
 *   One line that stands for many ISLs, and has the load of the busiest.
 * @typedef {{cable: Cable, points: Point[], bounds: Area, isQuiet: boolean}} Line
 *   A line with `isQuiet` is drawn only if its cable is selected or faulty.
 * @typedef {{frames: Frame[], bundles: Bundle[], captions: (Point & {text: string})[], step?: Point}} Decorations
 *   Only a lattice has a `step`, which is the distance between neighbouring switches.
 * @typedef {Decorations & {boxes: Box[], lines: Line[], places: Map<Device, Area[]>, bounds: Area}} Layout
 */

const BOX = { w: 112, h: 40 };
const CHIP_HEIGHT = 24;
const GAP = 14;
/** The ratio of width to height of the window that a layout should fill. */
const ASPECT = 1.45;

/** @type {(fabric: Fabric) => Layout} */
function layOut({ devices, cables }) {
  const boxes = devices.filter((device) => isSwitch(device) || !switchesAround(device).length).map(boxOf);
  const isTree = boxes.length > 0 && boxes.every((box) => box.device.tier !== null);
  const scenery = isTree ? placeByTier(boxes) : placeFreely(boxes);
  /** @type {Map<Device, Area[]>} */
  const places = new Map(devices.map((device) => [device, []]));
  boxes.flatMap((box) => [box, ...box.chips]).forEach((place) => places.get(place.device)?.push(place));
  // A node that is not drawn is found at its switch.
  for (const device of devices.filter((it) => !isDrawn(it))) {
    places.set(device, switchesAround(device).flatMap((it) => places.get(it) ?? []));
  }

  const boxAt = new Map(boxes.map((box) => [box.device, box]));
  const lines = cables.flatMap((cable) => {
    const [one, other] = cable.ends.map((end) => boxAt.get(end.device));
    if (!one || !other) return [];
    const isQuiet = scenery.bundles.length > 0 && one.frame !== other.frame;
    const [from, to] = [attachmentPoint(one, other, cable, isTree), attachmentPoint(other, one, cable, isTree)];
    const points = one === other ? loop(one, cable) : scenery.step ? bow(from, to, scenery.step) : [from, to];
    return [{ cable, points, bounds: around(points.map((point) => ({ ...point, w: 0, h: 0 }))), isQuiet }];
  });
  const bounds = around([...boxes, ...boxes.map((box) => box.tray), ...scenery.frames, ...lines.map((line) => line.bounds)]);
  return { ...scenery, boxes, lines, places, bounds };
}

/** @type {(device: Device) => Box} */
function boxOf(device) {
  const toHosts = device.cables.filter((cable) => {
    const far = seenFrom(cable, device)[1].device;
    return !isSwitch(far) && isDrawn(far);
  });
  toHosts.sort((one, other) => seenFrom(one, device)[0].port - seenFrom(other, device)[0].port);
  const chips = toHosts.map((cable) => ({ x: 0, y: 0, w: BOX.w, h: CHIP_HEIGHT, device: seenFrom(cable, device)[1].device, cable }));
  return { x: 0, y: 0, ...BOX, device, chips: isSwitch(device) ? chips : [], tray: { x: 0, y: 0, w: 0, h: 0 } };
}

/**
 * The size of a box together with its chips, if they are arranged in `columns` columns.
 * @type {(box: Box, columns: number) => {w: number, h: number}}
 */
function footprint({ chips, h }, columns) {
  const rows = Math.ceil(chips.length / columns);
  return { w: BOX.w * Math.max(1, Math.min(columns, chips.length)), h: h + (rows && GAP + rows * CHIP_HEIGHT) };
}

/**
 * Places a box and its chips. `point` is the middle of the box's upper edge.
 * @type {(box: Box, point: Point, columns: number) => void}
 */
function put(box, { x, y }, columns) {
  const { w, h } = footprint(box, columns);
  Object.assign(box, { x: x - box.w / 2, y });
  box.tray = box.chips.length ? { x: x - w / 2, y: y + box.h + GAP, w, h: h - box.h - GAP } : { x, y, w: 0, h: 0 };
  box.chips.forEach((chip, at) => {
    Object.assign(chip, { x: box.tray.x + (at % columns) * BOX.w, y: box.tray.y + Math.floor(at / columns) * CHIP_HEIGHT });
  });
}

/**
 * Where a cable meets a box. Cables to the same neighbour lie side by side, so that each can be seen and clicked.
 * @type {(box: Box, far: Box, cable: Cable, isTree: boolean) => Point}
 */
function attachmentPoint(box, far, cable, isTree) {
  const parallel = box.device.cables.filter((other) => seenFrom(other, box.device)[1].device === far.device);
  const shift = (parallel.indexOf(cable) + 0.5) / parallel.length - 0.5;
  const { x, y } = middle(box);
  if (isTree && far.y !== box.y) return { x: x + 0.7 * shift * box.w, y: far.y < box.y ? box.y : box.y + box.h };
  const isLevel = Math.abs(far.x - box.x) > Math.abs(far.y - box.y);
  return isLevel ? { x, y: y + shift * box.h } : { x: x + shift * box.h, y };
}

/**
 * The points of a cable in a lattice. The cable curves if a straight line would cross the switches between its ends.
 * @type {(from: Point, to: Point, step: Point) => Point[]}
 */
function bow(from, to, step) {
  const [across, down] = [Math.abs(to.x - from.x) / step.x, Math.abs(to.y - from.y) / step.y];
  if (across + down < 1.5 || Math.min(across, down) > 0.5) return [from, to];
  return Array.from({ length: 25 }, (_, at) => {
    const along = (1 - Math.cos((Math.PI * at) / 24)) / 2;
    const aside = (4 * along * (1 - along)) ** 0.35;
    const [x, y] = [from.x + along * (to.x - from.x), from.y + along * (to.y - from.y)];
    return across > down ? { x, y: y - aside * 1.25 * BOX.h } : { x: x - aside * 0.65 * BOX.w, y };
  });
}

/**
 * The points of a cable between two ports of one switch: an arc above the box, wider for each further such cable.
 * @type {(box: Box, cable: Cable) => Point[]}
 */
function loop(box, cable) {
  const loops = box.device.cables.filter(({ ends }) => ends[0].device === ends[1].device);
  const radius = GAP * (1 + (2 * loops.indexOf(cable)) / loops.length);
  const centre = box.x + box.w - 1.5 * GAP;
  return Array.from({ length: 13 }, (_, at) => {
    const angle = (Math.PI * at) / 12;
    return { x: centre + 0.5 * radius * Math.cos(angle), y: box.y - radius * Math.sin(angle) };
  });
}

/** @type {(area: Area) => Point} */
function middle({ x, y, w, h }) {
  return { x: x + w / 2, y: y + h / 2 };
}

/** @type {(areas: Area[], margin?: number) => Area} */
function around(areas, margin = 0) {
  const [x, y] = [-most(areas, (area) => -area.x), -most(areas, (area) => -area.y)];
  const [w, h] = [most(areas, (area) => area.x + area.w) - x, most(areas, (area) => area.y + area.h) - y];
  return { x: x - margin, y: y - margin, w: w + 2 * margin, h: h + 2 * margin };
}

/**
 * The largest measure of any item, or zero without items. Spreading a long array into `Math.max` would overflow the
 * stack.
 * @type {<T>(items: T[], measure: (item: T) => number) => number}
 */
function most(items, measure) {
  return items.length ? items.reduce((found, item) => Math.max(found, measure(item)), -Infinity) : 0;
}
