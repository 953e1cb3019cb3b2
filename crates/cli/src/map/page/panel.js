// @ts-check
// The text panel beside the map. Whatever comes from the fabric enters the page as a text node, never as markup.

const LONGEST_LIST = 300;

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

class Panel {
  /**
   * @param {HTMLElement} area
   * @param {(thing: Selectable) => void} goTo
   */
  constructor(area, goTo) {
    this.area = area;
    this.goTo = goTo;
  }

  /** @param {Fault[]} faults */
  showFindings(faults) {
    const hint = "Click a switch, host or ISL for its details. Drag to move, and scroll to zoom in until the hosts unfold.";
    this.fill(faults.length ? counted(faults.length, "finding") : "No findings", ...this.findings(faults), element("p", "", hint));
  }

  /** @param {Device[]} devices */
  showMatches(devices) {
    const rows = this.list(devices, (device) => this.row(device, worst(device.faults), device.name, device.kind));
    this.fill(devices.length ? counted(devices.length, "match", "matches") : "No node has such a name, GUID or LID", ...rows);
  }

  /** @param {Device} device */
  showDevice(device) {
    /** @type {[string, string | number | null][]} */
    const facts = [["Type", device.kind + (device.has_manager ? ", with an SM" : device.is_missing ? ", missing" : "")], ["Node GUID", device.guid], ["Tier", device.tier]];
    for (const { port, guid, lid } of device.end_ports) {
      if (guid !== device.guid) facts.push([`Port ${port} GUID`, guid]);
      facts.push([port ? `Port ${port} LID` : "LID", lid]);
    }
    const cables = [...device.cables].sort((one, other) => seenFrom(one, device)[0].port - seenFrom(other, device)[0].port);
    const rows = cables.map((cable) => {
      const [near, far] = seenFrom(cable, device);
      const note = (cable.rate ?? "missing") + (near.routes === null ? "" : `, ${counted(near.routes, "route")}`);
      return this.row(far.device, worst(cable.faults), `${near.port} → ${endName(far)}`, note);
    });
    const faults = new Set([device, ...cables].flatMap((it) => it.faults));
    this.fill(device.name || device.guid, this.facts(facts), ...this.findings([...faults]), element("h3", "", counted(cables.length, "cable")), ...rows);
  }

  /** @param {Cable} cable */
  showCable({ ends, rate, faults }) {
    const rows = ends.map((end) => this.row(end.device, undefined, endName(end), end.routes === null ? "" : `${counted(end.routes, "route")} out`));
    this.fill(rate ? `${rate} cable` : "Missing cable", ...this.findings(faults), element("h3", "", "Ends"), ...rows);
  }

  /** @param {Fault} fault */
  showFault(fault) {
    const rows = this.list(fault.subjects, (it) => this.row(it, undefined, it.is === "device" ? it.name : it.ends.map(endName).join(" ↔ "), ""));
    this.fill(fault.severity === "critical" ? "Critical" : "Warning", ...this.findings([fault]), ...rows);
  }

  /**
   * @param {string} title
   * @param {Node[]} parts
   */
  fill(title, ...parts) {
    this.area.replaceChildren(element("h2", "", title), ...parts);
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
   */
  list(items, rowOf) {
    const rest = items.length - LONGEST_LIST;
    return [...items.slice(0, LONGEST_LIST).map(rowOf), ...(rest > 0 ? [element("p", "", `and ${rest} more`)] : [])];
  }

  /**
   * @param {Selectable} target
   * @param {string | undefined} look
   * @param {string} text
   * @param {string} note
   */
  row(target, look, text, note) {
    const row = element("button", `row ${look ?? ""}`, element("span", "", text), ...(note ? [element("small", "", note)] : []));
    row.addEventListener("click", () => this.goTo(target));
    return row;
  }
}
