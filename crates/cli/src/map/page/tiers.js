// @ts-check
// Lays out a tree by tier. Each pod stays together. Pods that do not fit in one row form a grid below the top tier.

/** More leaves than this in one row are too narrow to tell apart. */
const WIDEST_ROW = 64;
const PITCH = BOX.w + GAP;
const POD_MARGIN = 36;

/** @type {(boxes: Box[]) => Decorations} */
function placeByTier(boxes) {
  const [top, ...lower] = byTier(boxes);
  const parts = partsOf(lower.flat());
  // Use pods only if most parts have several switches: one leaf with a small switch attached does not make a pod.
  const pods = 2 * parts.filter((part) => part.length > 1).length > parts.length && parts.length > 1 ? parts : [];
  const widest = most([top, ...lower], (row) => row.length);
  return pods.length > 2 && widest > WIDEST_ROW ? placeInGrid(top, pods) : placeInRows(top, pods.length ? pods : [parts.flat()]);
}

/** @type {(top: Box[], pods: Box[][]) => Decorations} */
function placeInRows(top, pods) {
  const tiers = byTier([...top, ...pods.flat()]);
  const [widest, hosts] = [most(tiers, (row) => row.length), most(tiers.flat(), (box) => box.chips.length)];
  // Hosts take more columns if the picture would otherwise be taller than the window.
  const columns = Math.max(1, Math.round(Math.sqrt((hosts * CHIP_HEIGHT * 2 * ASPECT) / (widest * PITCH))));
  const margin = pods.length > 1 ? POD_MARGIN : 0;
  const widths = pods.map((pod) => most(byTier(pod), (row) => widthOf(row, columns)));
  const podsWidth = widths.reduce((sum, width) => sum + width + 2 * margin, 0);
  const width = Math.max(podsWidth, widthOf(top, columns));
  tiers.flat().forEach((box) => (box.h = Math.min(Math.max(BOX.h, width / 56), 0.75 * BOX.w)));

  const depths = tiers.map((row) => most(row, (box) => footprint(box, columns).h));
  const spare = width / ASPECT / 1.15 - depths.reduce((sum, depth) => sum + depth, 0);
  const rise = Math.max(110, spare / Math.max(1, tiers.length - 1));
  const heights = depths.map((_, tier) => depths.slice(0, tier).reduce((sum, depth) => sum + depth + rise, 0));
  placeRow(top, { x: 0, y: 0, w: width, h: 0 }, columns);
  let x = 0;
  pods.forEach((pod, at) => {
    const w = ((widths[at] + 2 * margin) * width) / podsWidth;
    for (const row of byTier(pod)) {
      const y = heights[tiers.findIndex((tier) => tier[0].device.tier === row[0].device.tier)];
      placeRow(row, { x: x + margin, y, w: w - 2 * margin, h: 0 }, columns);
    }
    x += w;
  });
  const names = tiers.length === 2 ? ["spines", "leaves"] : tiers.length === 3 && margin ? ["cores", "spines", "leaves"] : [];
  const captions = tiers.map((row, at) => ({ x: 0, y: middle(row[0]).y, text: names[at] ?? `tier ${at}` }));
  return { frames: margin ? pods.map((pod) => frameOf(pod, "", POD_MARGIN * 0.8)) : [], bundles: [], captions };
}

/**
 * Places the pods in a grid. The ISLs to the top tier would hide the pods, so each pod's ISLs are drawn as one bundle
 * that runs along the gaps.
 * @type {(top: Box[], pods: Box[][]) => Decorations}
 */
function placeInGrid(top, pods) {
  const w = most(pods.flatMap(byTier), (row) => widthOf(row, 1));
  const [rise, gap] = [Math.max(110, w / 7), Math.max(4 * POD_MARGIN, w / 8)];
  /** @type {(row: Box[]) => number} */
  const depthOf = (row) => most(row, (box) => footprint(box, 1).h) + rise;
  const h = most(pods, (pod) => byTier(pod).reduce((sum, row) => sum + depthOf(row), -rise));
  const [across, down] = [w + gap, h + 1.6 * gap];
  /** @type {(columns: number) => number} */
  const size = (columns) => Math.max(columns * across, (Math.ceil(pods.length / columns) + 0.5) * down * ASPECT);
  const columns = pods.map((_, at) => at + 1).reduce((best, count) => (size(count) < size(best) ? count : best));

  const width = columns * across - gap;
  const perRow = Math.ceil(top.length / Math.ceil(top.length / Math.floor(width / PITCH)));
  let y = 0;
  for (let at = 0; at < top.length; at += perRow) {
    const row = top.slice(at, at + perRow);
    placeRow(row, { x: 0, y, w: (width * row.length) / perRow, h: 0 }, 1);
    y += depthOf(row) - rise + 2 * GAP;
  }
  const cores = frameOf(top, `Top tier: ${top.length} switches`, POD_MARGIN);
  /** @type {Decorations} */
  const scenery = { frames: [cores], bundles: [], captions: [] };
  pods.forEach((pod, at) => {
    const area = { x: (at % columns) * across, y: y + 1.6 * gap + Math.floor(at / columns) * down, w, h: 0 };
    const [rows, bus, riser] = [byTier(pod), area.y - 0.45 * gap, area.x - gap / 2];
    for (const row of rows) {
      placeRow(row, area, 1);
      area.y += depthOf(row);
    }
    const leaves = rows[rows.length - 1];
    const span = leaves.length > 1 ? `${leaves[0].device.label} to ${leaves[leaves.length - 1].device.label}` : leaves[0].device.label;
    scenery.frames.push(frameOf(pod, span, POD_MARGIN));
    const stubs = rows[0].map((box) => ({ points: [{ x: middle(box).x, y: box.y }, { x: middle(box).x, y: bus }], load: upwardLoad(box), weight: 1 }));
    const corner = { x: riser, y: bus };
    const inlet = at % columns ? [{ x: riser, y: cores.y + cores.h }] : [{ x: riser, y: middle(cores).y }, { x: cores.x, y: middle(cores).y }];
    const load = stubs[0].load === null ? null : most(stubs, (stub) => stub.load ?? 0);
    const branch = { points: [stubs[stubs.length - 1].points[1], corner], load, weight: 2 };
    scenery.bundles.push(...stubs, branch, { points: [corner, ...inlet], load: null, weight: 2 });
  });
  return scenery;
}

/** @type {(box: Box) => number | null} */
function upwardLoad({ device }) {
  const upward = device.cables.filter((cable) => (seenFrom(cable, device)[1].device.tier ?? Infinity) < (device.tier ?? 0));
  return upward.some((cable) => cable.load !== null) ? most(upward, (cable) => cable.load ?? 0) : null;
}

/** @type {(boxes: Box[], title: string, margin: number) => Frame} */
function frameOf(boxes, title, margin) {
  const frame = { ...around(boxes.flatMap((box) => [box, box.tray]), margin), title };
  boxes.forEach((box) => (box.frame = frame));
  return frame;
}

/** @type {(row: Box[], area: Area, columns: number) => void} */
function placeRow(row, { x, y, w }, columns) {
  const stretch = w / widthOf(row, columns);
  for (const box of row) {
    const share = widthOf([box], columns) * stretch;
    put(box, { x: x + share / 2, y }, columns);
    x += share;
  }
}

/** @type {(row: Box[], columns: number) => number} */
function widthOf(row, columns) {
  return row.reduce((sum, box) => sum + footprint(box, columns).w + GAP, 0);
}

/**
 * Groups the boxes into one row for each tier, from the top down, without empty rows.
 * @type {(boxes: Box[]) => Box[][]}
 */
function byTier(boxes) {
  /** @type {Box[][]} */
  const rows = [];
  boxes.forEach((box) => (rows[box.device.tier ?? 0] ??= []).push(box));
  return rows.filter(Boolean);
}

/**
 * Splits the boxes into connected components. Each component lists its top tier first, and then the components of its
 * lower tiers in the same way.
 * @type {(boxes: Box[]) => Box[][]}
 */
function partsOf(boxes) {
  const unseen = new Map(boxes.map((box, order) => [box.device, order]));
  /** @type {Box[][]} */
  const parts = [];
  for (const [start, order] of unseen) {
    const found = [order];
    unseen.delete(start);
    for (const at of found) {
      for (const neighbour of switchesAround(boxes[at].device)) {
        const next = unseen.get(neighbour);
        if (next !== undefined && unseen.delete(neighbour)) found.push(next);
      }
    }
    const [first, ...rest] = byTier(found.sort((one, other) => one - other).map((at) => boxes[at]));
    parts.push([...first, ...partsOf(rest.flat()).flat()]);
  }
  return parts;
}
