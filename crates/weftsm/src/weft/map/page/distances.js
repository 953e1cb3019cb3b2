// @ts-check
// Lays out a fabric that is no tree, so that the distance between two switches follows the hops between them.

/** The pairs of switches that are weighed. A large fabric is measured from a sample of its switches. */
const MOST_PAIRS = 300000;
const ROUNDS = 30;
const PARTINGS = 60;

/** @type {(boxes: Box[]) => Scenery} */
function placeByDistance(boxes) {
  const indexes = new Map(boxes.map((box, at) => [box.device, at]));
  const neighbours = boxes.map(({ device }) =>
    device.cables.flatMap((cable) => indexes.get(seenFrom(cable, device)[1].device) ?? []));
  const points = relax(neighbours);
  level(points);

  const hosts = most(boxes, (box) => box.chips.length);
  const columns = Math.max(1, Math.round(Math.sqrt((hosts * CHIP_HEIGHT) / BOX.w)));
  const cell = { w: most(boxes, (box) => footprint(box, columns).w) + 3 * GAP, h: most(boxes, (box) => footprint(box, columns).h) + 3 * GAP };
  // In cells, of which the switches fill about a quarter.
  const extent = around(points.map((point) => ({ ...point, w: 0, h: 0 })));
  const across = Math.sqrt((3.5 * boxes.length * ASPECT * cell.h) / cell.w);
  const down = ((3.5 * boxes.length) / across) * Math.min(1, (2 * extent.h) / (extent.w || 1));
  const cells = points.map(({ x, y }) => ({ x: (x * across) / (extent.w || 1), y: (y * down) / (extent.h || 1) }));
  for (let round = 0; round < PARTINGS && part(cells); round++);
  boxes.forEach((box, at) => put(box, { x: cells[at].x * cell.w, y: cells[at].y * cell.h }, columns));
  return { frames: [], bundles: [], captions: [] };
}

/**
 * Moves one pair after another towards its distance in hops, by steps that shrink.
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
      shove(one, other, (Math.min(1, step / (hops * hops)) * (hops - length)) / length);
    }
  }
  return points;
}

/**
 * What no cable leads to counts as one hop beyond the farthest.
 * @type {(neighbours: number[][], start: number) => number[]}
 */
function hopsFrom(neighbours, start) {
  const [hops, queue] = [neighbours.map((_, at) => (at === start ? 0 : -1)), [start]];
  for (const at of queue) {
    for (const next of neighbours[at]) {
      if (hops[next] < 0) hops[queue[queue.push(next) - 1]] = hops[at] + 1;
    }
  }
  return hops.map((count) => (count < 0 ? hops[queue[queue.length - 1]] + 2 : count));
}

/**
 * Lengthens the distance between two points by this share of it.
 * @type {(one: Point, other: Point, share: number) => void}
 */
function shove(one, other, share) {
  const x = ((other.x - one.x) * share) / 2, y = ((other.y - one.y) * share) / 2;
  one.x -= x;
  one.y -= y;
  other.x += x;
  other.y += y;
}

/**
 * Turns the picture so that it is longest from left to right.
 * @type {(points: Point[]) => void}
 */
function level(points) {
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
function part(points) {
  const sorted = [...points].sort((one, other) => one.x - other.x);
  let hasMoved = false;
  sorted.forEach((one, at) => {
    for (let next = at + 1; next < sorted.length && sorted[next].x - one.x < 1; next++) {
      const other = sorted[next];
      const distance = Math.max(Math.abs(other.x - one.x), Math.abs(other.y - one.y));
      if (distance >= 1) continue;
      if (distance === 0) other.x += 1;
      else shove(one, other, (1.02 - distance) / distance);
      hasMoved = true;
    }
  });
  return hasMoved;
}
