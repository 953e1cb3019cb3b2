// @ts-check
// Finds nodes and cables by the names that `weft` takes, which docs/reference/weft.md lists.

/**
 * @typedef {{thing: Device | Cable, why: string}} Match
 *   `why` says what has matched, unless that is the name.
 */

/** A part of a GUID matches only from this length on. */
const SHORTEST_GUID_PART = 4;

/**
 * A name hides the nodes that only contain it. An address does not, since digits may be part of a name or a GUID too.
 * @type {(fabric: Fabric, query: string) => Match[]}
 */
function find({ devices }, query) {
  const text = query.trim().toLowerCase();
  if (!text) return [];
  const addressed = atAddress(devices, text);
  const named = addressed.length ? [] : [atPort(devices, text), called(devices, text)].find((it) => it.length) ?? [];
  if (named.length) return named;
  const others = devices.filter((device) => !addressed.some((match) => match.thing === device));
  return [...addressed, ...others.flatMap((device) => containing(device, text))];
}

/** @type {(devices: Device[], text: string) => Match[]} */
function atAddress(devices, text) {
  const lid = lidOf(text);
  const gid = gidOf(text);
  const guid = guidOf(text);
  /** @type {(address: Address) => string | false} */
  const reason = (address) => {
    const offset = lid === undefined || address.lid === null ? -1 : lid - address.lid;
    if (offset >= 0 && offset < 2 ** address.lmc) return `LID ${lid}`;
    const gids = gid ? [gidOf(address.gid), `fe80000000000000${address.guid.slice(2)}`] : [];
    return gids.includes(gid) ? "GID" : address.guid === guid && "port GUID";
  };
  return devices.flatMap((device) => {
    const why = device.guid === guid ? "GUID" : device.end_ports.map(reason).find(Boolean);
    return why ? [{ thing: device, why }] : [];
  });
}

/** @type {(text: string) => number | undefined} */
function lidOf(text) {
  const digits = /^(?:lid\s*)?(\d{1,5}|0x[\da-f]{1,13})$/.exec(text)?.[1];
  return digits === undefined ? undefined : parseInt(digits, digits.startsWith("0x") ? 16 : 10);
}

/**
 * The GUID as the page's data spells it. The text may have colons, lack leading zeros, or be a name with its GUID.
 * @type {(text: string) => string | undefined}
 */
function guidOf(text) {
  const whole = /^[\da-f]{4}(:?[\da-f]{4}){3}$/.test(text) ? text.replace(/:/g, "") : undefined;
  const digits = whole ?? /^(?:.* \()?0x([\da-f]{1,16})\)?$/.exec(text)?.[1];
  return digits && `0x${digits.padStart(16, "0")}`;
}

/**
 * The 32 digits of a GID.
 * @type {(text: string) => string | undefined}
 */
function gidOf(text) {
  const [head, tail] = text.split("::").map((half) => (half ? half.split(":") : []));
  const groups = tail ? [...head, ...Array(Math.max(0, 8 - head.length - tail.length)).fill("0"), ...tail] : head;
  const isValid = groups.length === 8 && groups.every((group) => /^[\da-f]{1,4}$/.test(group));
  return isValid ? groups.map((group) => group.padStart(4, "0")).join("") : undefined;
}

/**
 * The cables that `NAME:PORT` names. A port without a cable stands for its node.
 * @type {(devices: Device[], text: string) => Match[]}
 */
function atPort(devices, text) {
  const [, name, digits] = /^(.+):(\d{1,3})$/.exec(text) ?? [];
  const nodes = name ? [atAddress(devices, name), called(devices, name)].find((it) => it.length) ?? [] : [];
  return nodes.flatMap(({ thing }) => {
    const cable = thing.is === "device" && cableAt({ device: thing, port: Number(digits), routes: null });
    return [cable ? { thing: cable, why: "" } : { thing, why: `no cable in port ${digits}` }];
  });
}

/**
 * The nodes with this name or description, or else those of the host with this name, with or without its domain.
 * @type {(devices: Device[], text: string) => Match[]}
 */
function called(devices, text) {
  /** @type {(device: Device) => string[]} */
  const labels = (device) => [device.name, device.label, device.description].map((it) => it.trim().toLowerCase());
  /** @type {(label: string) => boolean} */
  const isHost = (label) => {
    const host = /^mf\d*;([^:]*)/.exec(label)?.[1] ?? label.split(" ")[0];
    return host === text || host.split(".")[0] === text || host === text.split(".")[0];
  };
  const exact = devices.filter((device) => labels(device).includes(text));
  return (exact.length ? exact : devices.filter((device) => labels(device).some(isHost))).map((thing) => ({ thing, why: "" }));
}

/** @type {(device: Device, text: string) => Match[]} */
function containing(device, text) {
  if ([device.name, device.description].some((it) => it.toLowerCase().includes(text))) return [{ thing: device, why: "" }];
  const guids = text.length < SHORTEST_GUID_PART ? [] : [device.guid, ...device.end_ports.map((address) => address.guid)];
  return guids.some((guid) => guid.includes(text.replace(/:/g, "") || text)) ? [{ thing: device, why: "part of a GUID" }] : [];
}
