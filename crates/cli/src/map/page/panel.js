// @ts-check
// The text panel beside the map. Whatever comes from the fabric enters the page as a text node, never as markup.

/** A list shows this many rows at first, and as many more at each click. */
const ROWS_AT_ONCE = 300;
const BUSIEST_AT_ONCE = 10;

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @type {(count: number, one: string, many?: string) => string} */
function counted(count, one, many = `${one}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** @type {(end: End) => string} */
function endName({ device, port }) {
  return `${device.label} port ${port}`;
}

/** @type {(thing: Device | Cable) => string} */
function nameOf(thing) {
  return thing.is === "device" ? thing.name : thing.ends.map(endName).join(" ↔ ");
}

/** @type {(className: string, act: () => void, ...children: (Node | string)[]) => HTMLElement} */
function button(className, act, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", act);
  return made;
}

class Panel {
  /**
   * @param {HTMLElement} area
   * @param {(thing: Selectable) => void} goTo
   * @param {() => void} goBack Shows the findings again.
   */
  constructor(area, goTo, goBack) {
    this.area = area;
    this.goTo = goTo;
    this.goBack = goBack;
  }

  /**
   * @param {Fabric} fabric
   * @param {string[]} engineFailures
   */
  showFindings({ faults, cables }, engineFailures) {
    const hint = "Click a switch, host or ISL for its details. Drag to move, and scroll to zoom in until the hosts unfold.";
    const failures = engineFailures.map((failure) => element("div", "row finding warning", failure));
    const avoided = this.list(cables.filter((cable) => cable.note), (cable) => this.row(cable, "", `${nameOf(cable)}: ${cable.note}`, ""));
    const loaded = cables.filter((cable) => cable.load).sort((one, other) => (other.load ?? 0) - (one.load ?? 0));
    const busiest = this.list(loaded, (cable) => this.row(cable, "", nameOf(cable), counted(cable.load ?? 0, "route")), BUSIEST_AT_ONCE);
    /** @type {(title: string, rows: HTMLElement[]) => HTMLElement[]} */
    const section = (title, rows) => (rows.length ? [element("h3", "", title), ...rows] : []);
    const title = faults.length ? counted(faults.length, "finding") : failures.length ? "An engine has failed" : "No findings";
    this.replace(
      element("h2", "", title),
      ...this.findings(faults),
      ...section("Routing", failures),
      ...section("Drained or avoided", avoided),
      ...section("Busiest ISLs", busiest),
      element("p", "", hint),
    );
  }

  /** @param {Match[]} matches */
  showMatches(matches) {
    const rows = this.list(matches, ({ thing, why }) => this.row(thing, worst(thing.faults), nameOf(thing), why || (thing.is === "device" ? thing.kind : "cable")));
    this.fill(matches.length ? counted(matches.length, "match", "matches") : "No node has such a name, GUID or LID", ...rows);
  }

  /** @param {Device} device */
  showDevice(device) {
    /** @type {[string, string | number | null][]} */
    const facts = [["Type", device.kind + (device.has_manager ? ", with an SM" : device.is_missing ? ", not in the subnet" : "")], ["Node GUID", device.guid], ["Tier", device.tier]];
    for (const { port, guid, lid } of device.end_ports) {
      if (guid !== device.guid) facts.push([`Port ${port} GUID`, guid]);
      facts.push([port ? `Port ${port} LID` : "LID", lid]);
    }
    const cables = [...device.cables].sort((one, other) => seenFrom(one, device)[0].port - seenFrom(other, device)[0].port);
    const rows = cables.map((cable) => {
      const [near, far] = seenFrom(cable, device);
      const routes = near.routes === null ? "" : `, ${near.routes} out, ${far.routes} in`;
      const text = `${near.port} → ${endName(far)}${cable.note ? ` (${cable.note})` : ""}`;
      return this.row(far.device, worst(cable.faults), text, (cable.rate ?? "missing") + routes);
    });
    const faults = new Set([device, ...cables].flatMap((it) => it.faults));
    this.fill(device.name || device.guid, this.facts(facts), ...this.findings([...faults]), element("h3", "", counted(cables.length, "cable")), ...rows);
  }

  /** @param {Cable} cable */
  showCable({ ends, rate, note, faults }) {
    const rows = ends.map((end) => this.row(end.device, undefined, endName(end), end.routes === null ? "" : `${counted(end.routes, "route")} out`));
    this.fill(rate ? `${rate} cable` : "Missing cable", this.facts([["State", note]]), ...this.findings(faults), element("h3", "", "Ends"), ...rows);
  }

  /** @param {Fault} fault */
  showFault(fault) {
    const rows = this.list(fault.subjects, (it) => this.row(it, undefined, nameOf(it), ""));
    this.fill(fault.severity === "critical" ? "Critical" : "Warning", ...this.findings([fault]), ...rows);
  }

  /**
   * @param {string} title
   * @param {Node[]} parts
   */
  fill(title, ...parts) {
    this.replace(button("link back", this.goBack, "← All findings"), element("h2", "", title), ...parts);
  }

  /** @param {Node[]} parts */
  replace(...parts) {
    this.area.replaceChildren(...parts);
    this.area.scrollTop = 0;
  }

  /** @param {[string, string | number | null][]} facts */
  facts(facts) {
    const known = facts.filter(([, value]) => value !== null);
    return element("dl", "", ...known.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", `${value}`)]));
  }

  /** @param {Fault[]} faults */
  findings(faults) {
    return this.list(faults, (fault) => this.row(fault, `finding ${fault.severity}`, fault.message, ""));
  }

  /**
   * @template T
   * @param {T[]} items
   * @param {(item: T) => HTMLElement} rowOf
   * @returns {HTMLElement[]}
   */
  list(items, rowOf, count = ROWS_AT_ONCE) {
    const rest = items.slice(count);
    const more = button("link more", () => more.replaceWith(...this.list(rest, rowOf)), `Show more of the other ${rest.length}`);
    return [...items.slice(0, count).map(rowOf), ...(rest.length ? [more] : [])];
  }

  /**
   * @param {Selectable} target
   * @param {string | undefined} look
   * @param {string} text
   * @param {string} note
   */
  row(target, look, text, note) {
    return button(`row ${look ?? ""}`, () => this.goTo(target), element("span", "", text), ...(note ? [element("small", "", note)] : []));
  }
}
