// @ts-check
// The page's data, as docs/reference/map.md describes it, and the objects that link its nodes, cables and faults.

/**
 * @typedef {"warning" | "critical"} Severity
 * @typedef {{node_guid: string, port: number}} PortData
 * @typedef {{port: number, guid: string, gid: string, lid: number | null, lmc: number}} Address
 * @typedef {{guid: string, name: string, description: string, kind: string, tier: number | null, has_manager: boolean,
 *   is_missing: boolean, is_aggregation_node: boolean, end_ports: Address[]}} NodeData
 * @typedef {{ends: (PortData & {routes: number | null})[], rate: string | null, note: string | null}} LinkData
 * @typedef {{severity: Severity, kind: string, message: string, ports: PortData[]}} FindingData
 * @typedef {{title: string, time: string, engine: string | null, engine_failures: string[], nodes: NodeData[],
 *   links: LinkData[], findings: FindingData[]}} MapData
 *
 * @typedef {NodeData & {is: "device", label: string, cables: Cable[], faults: Fault[]}} Device
 * @typedef {{device: Device, port: number, routes: number | null}} End
 * @typedef {{is: "cable", ends: End[], rate: string | null, note: string | null, load: number | null, faults: Fault[]}} Cable
 *   A missing cable has no rate. A cable has a note if routes avoid it.
 * @typedef {{is: "fault", severity: Severity, message: string, subjects: (Device | Cable)[]}} Fault
 * @typedef {Device | Cable | Fault} Selectable
 * @typedef {{devices: Device[], cables: Cable[], faults: Fault[], fullLoad: number}} Fabric
 */

/** @type {(data: MapData) => Fabric} */
function resolve(data) {
  /** @type {Device[]} */
  const devices = data.nodes.map((node) => ({ ...node, is: "device", label: labelOf(node), cables: [], faults: [] }));
  const byGuid = new Map(devices.map((device) => [device.guid, device]));
  /** @type {(ports: (PortData & {routes?: number | null})[]) => End[]} */
  const endsOf = (ports) => ports.flatMap(({ node_guid, port, routes = null }) => {
    const device = byGuid.get(node_guid);
    return device ? [{ device, port, routes }] : [];
  });
  const cables = data.links.map((link) => {
    const ends = endsOf(link.ends);
    const load = ends[0].routes === null ? null : Math.max(...ends.map((end) => end.routes ?? 0));
    /** @type {Cable} */
    const cable = { is: "cable", ends, rate: link.rate, note: link.note, load, faults: [] };
    new Set(ends.map((end) => end.device)).forEach((device) => device.cables.push(cable));
    return cable;
  });

  const faults = data.findings.map(({ severity, kind, message, ports }) => {
    /** @type {(end: End) => (Device | Cable)[]} */
    const subjectsAt = (end) => {
      // A finding about a port in another subnet may name the host's port in this one, whose cable is healthy.
      const cable = kind === "other_subnet" ? undefined : cableAt(end);
      return [cable ?? end.device, ...(end.device.is_missing ? [end.device] : [])];
    };
    const subjects = [...new Set(endsOf(ports).flatMap(subjectsAt))];
    /** @type {Fault} */
    const fault = { is: "fault", severity, message, subjects };
    subjects.forEach((subject) => subject.faults.push(fault));
    return fault;
  });

  // Evenly loaded ISLs get the middle of the colour scale, so that only an ISL with more than its share stands out.
  const loads = cables.flatMap((cable) => cable.load || []).sort((one, other) => one - other);
  const fullLoad = Math.max(loads[loads.length - 1] ?? 0, 2 * (loads[loads.length >> 1] ?? 0));
  return { devices, cables, faults, fullLoad };
}

/**
 * The short name to draw for a node. A managed switch describes itself as `MF0;leaf-3:MQM8700/U1`.
 * @type {(node: NodeData) => string}
 */
function labelOf(node) {
  return /^MF\d+;([^:]+):[^/]+\/U1$/.exec(node.name)?.[1] ?? (node.name.replace(/^MF\d+;/, "") || node.guid);
}

/** @type {(end: End) => Cable | undefined} */
function cableAt({ device, port }) {
  return device.cables.find((cable) => cable.ends.some((end) => end.device === device && end.port === port));
}

/**
 * The cable's two ends, with the one at `device` first.
 * @type {(cable: Cable, device: Device) => End[]}
 */
function seenFrom({ ends }, device) {
  return ends[0].device === device ? ends : [ends[1], ends[0]];
}

/** @type {(device: Device) => boolean} */
function isSwitch(device) {
  return device.kind === "switch";
}

/** @type {(device: Device) => Device[]} */
function switchesAround(device) {
  return device.cables.map((cable) => seenFrom(cable, device)[1].device).filter(isSwitch);
}

/** @type {(faults: Fault[]) => Severity | undefined} */
function worst(faults) {
  return faults.some((fault) => fault.severity === "critical") ? "critical" : faults[0]?.severity;
}

/**
 * Whether the map draws a node. An aggregation node is part of its switch, and shows only if it is faulty.
 * @type {(device: Device) => boolean}
 */
function isDrawn(device) {
  const isFaulty = [device, ...device.cables].some((it) => it.faults.length > 0);
  return !device.is_aggregation_node || isFaulty || !switchesAround(device).length;
}
