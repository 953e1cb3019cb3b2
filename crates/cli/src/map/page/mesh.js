// @ts-check
// Lays out a fabric that is not a tree: as a lattice if it is one, or else so that distances follow the hop counts.

/** About the most pairs of switches whose distances shape the layout. In a larger fabric, the switches are sampled. */
const MOST_PAIRS = 300000;
/** A lattice must have more than this share of the ISLs between adjacent cells. A 3D torus has half in one plane. */
const LATTICE_SHARE = 0.42;
const ROUNDS = 30;
const OVERLAP_ROUNDS = 60;

/** @type {(boxes: Box[]) => Decorations} */
function placeFreely(boxes) {
  const indexes = new Map(boxes.map((box, at) => [box.device, at]));
  const neighbours = boxes.map(({ device }) =>
    device.cables.flatMap((cable) => indexes.get(seenFrom(cable, device)[1].device) ?? []));
  const hosts = most(boxes, (box) => box.chips.length);
  const columns = Math.max(1, Math.round(Math.sqrt((hosts * CHIP_HEIGHT) / BOX.w)));
  const cell = { w: most(boxes, (box) => footprint(box, columns).w) + 3 * GAP, h: most(boxes, (box) => footprint(box, columns).h) + 3 * GAP };
  const rowLength = latticeRow(neighbours);
  const cells = rowLength ? boxes.map((_, at) => ({ x: at % rowLength, y: Math.floor(at / rowLength) })) : spread(neighbours, cell);
  const step = rowLength ? { x: cell.w + BOX.w / 2, y: cell.h + BOX.h / 4 } : { x: cell.w, y: cell.h };
  boxes.forEach((box, at) => put(box, { x: cells[at].x * step.x, y: cells[at].y * step.y }, columns));
  for (const { tray, chips } of rowLength ? boxes : []) {
    // Move the chips aside, so that they do not cover the ISL to the next row.
    [tray, ...chips].forEach((area) => (area.x += tray.w / 2 + GAP));
  }
  return { frames: [], bundles: [], captions: [], step: rowLength ? step : undefined };
}

/**
 * The row length of the lattice, or zero if no length puts enough neighbours side by side. The switches of a torus or
 * mesh are mostly named by their coordinates, so in name order, rows of the right length put neighbours side by side.
 * @type {(neighbours: number[][]) => number}
 */
function latticeRow(neighbours) {
  const pairs = neighbours.flatMap((around, one) => around.filter((other) => other > one).map((other) => [one, other]));
  const side = Math.sqrt(neighbours.length);
  let [best, bestCount] = [0, LATTICE_SHARE * pairs.length];
  for (let length = Math.ceil(side / 2); length <= 3 * side; length++) {
    const count = pairs.filter(([one, other]) => other - one === length || (other - one === 1 && other % length > 0)).length;
    if (count > bestCount) [best, bestCount] = [length, count];
  }
  return best;
}

/**
 * The position of each switch, in units of cells. The switches fill about a third of the cells.
 * @type {(neighbours: number[][], cell: {w: number, h: number}) => Point[]}
 */
function spread(neighbours, cell) {
  const [points, room] = [relax(neighbours), 3 * neighbours.length];
  rotateToHorizontal(points);
  const extent = around(points.map((point) => ({ ...point, w: 0, h: 0 })));
  const across = Math.sqrt((room * ASPECT * cell.h) / cell.w);
  const down = (room / across) * Math.min(1, (2 * extent.h) / (extent.w || 1));
  const cells = points.map(({ x, y }) => ({ x: (x * across) / (extent.w || 1), y: (y * down) / (extent.h || 1) }));
  for (let round = 0; round < OVERLAP_ROUNDS && resolveOverlaps(cells); round++);
  return cells;
}

/**
 * Positions the switches by moving each pair in turn towards its distance in hops, in steps that shrink.
 * @type {(neighbours: number[][]) => Point[]}
 */
function relax(neighbours) {
  // Seeded, so that a fabric looks the same each time.
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const count = neighbours.length;
  const pairs = neighbours.flatMap((around, one) => around.map((other) => [one, other, 1]));
  for (let one = 0; one < count; one++) {
    if (random() * count * count > MOST_PAIRS) continue;
    hopsFrom(neighbours, one).forEach((hops, other) => hops > 1 && pairs.push([one, other, hops]));
  }
  for (let at = pairs.length - 1; at > 0; at--) {
    const other = Math.floor(random() * (at + 1));
    [pairs[at], pairs[other]] = [pairs[other], pairs[at]];
  }
  const points = neighbours.map(() => ({ x: random(), y: random() }));
  const firstStep = most(pairs, (pair) => pair[2]) ** 2;
  for (let round = 0; round < ROUNDS; round++) {
    const step = firstStep * (0.01 / firstStep) ** (round / (ROUNDS - 1));
    for (const pair of pairs) {
      const one = points[pair[0]], other = points[pair[1]], hops = pair[2];
      const x = other.x - one.x, y = other.y - one.y, length = Math.sqrt(x * x + y * y) || 1;
      moveApart(one, other, (Math.min(1, step / (hops * hops)) * (hops - length)) / length);
    }
  }
  return points;
}

/**
 * The hops from `start` to each switch. An unreachable switch counts as two hops beyond the farthest.
 * @type {(neighbours: number[][], start: number) => number[]}
 */
function hopsFrom(neighbours, start) {
  const [hops, queue] = [neighbours.map(() => -1), [start]];
  hops[start] = 0;
  for (const at of queue) {
    for (const next of neighbours[at]) {
      if (hops[next] >= 0) continue;
      hops[next] = hops[at] + 1;
      queue.push(next);
    }
  }
  return hops.map((count) => (count < 0 ? hops[queue[queue.length - 1]] + 2 : count));
}

/**
 * Moves two points apart by `share` of their distance.
 * @type {(one: Point, other: Point, share: number) => void}
 */
function moveApart(one, other, share) {
  const x = ((other.x - one.x) * share) / 2, y = ((other.y - one.y) * share) / 2;
  one.x -= x;
  one.y -= y;
  other.x += x;
  other.y += y;
}

/**
 * Rotates the points so that their longest extent runs from left to right.
 * @type {(points: Point[]) => void}
 */
function rotateToHorizontal(points) {
  /** @type {(measure: (point: Point) => number) => number} */
  const mean = (measure) => points.reduce((sum, point) => sum + measure(point), 0) / points.length;
  const [x, y] = [mean((it) => it.x), mean((it) => it.y)];
  const angle = Math.atan2(2 * mean((it) => (it.x - x) * (it.y - y)), mean((it) => (it.x - x) ** 2 - (it.y - y) ** 2)) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  points.forEach((it) => Object.assign(it, { x: it.x * cos + it.y * sin, y: it.y * cos - it.x * sin }));
}

/**
 * Pushes apart the points whose squares of side 1 overlap. Returns whether there were any.
 * @type {(points: Point[]) => boolean}
 */
function resolveOverlaps(points) {
  const sorted = [...points].sort((one, other) => one.x - other.x);
  let hasMoved = false;
  sorted.forEach((one, at) => {
    for (let next = at + 1; next < sorted.length && sorted[next].x - one.x < 1; next++) {
      const other = sorted[next];
      const distance = Math.max(Math.abs(other.x - one.x), Math.abs(other.y - one.y));
      if (distance >= 1) continue;
      if (distance === 0) other.x += 1;
      else moveApart(one, other, (1.02 - distance) / distance);
      hasMoved = true;
    }
  });
  return hasMoved;
}
