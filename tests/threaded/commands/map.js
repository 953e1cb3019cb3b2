// @ts-check
// Uses the map as a person would, and reports what it saw to the enclosing page.

/** @type {(selector: string) => HTMLElement} */
const only = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(key: string) => void} */
function press(key) {
  only("#search").dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
}

/** @type {(text: string) => string | null} */
function type(text) {
  Object.assign(only("#search"), { value: text }).dispatchEvent(new Event("input"));
  return only("#panel h2").textContent;
}

/** @type {() => string | null} */
function clickMiddle() {
  const { x, y, width, height } = only("#map").getBoundingClientRect();
  only("#map").dispatchEvent(new MouseEvent("click", { clientX: x + width / 2, clientY: y + height / 2 }));
  return only("#panel h2").textContent;
}

/**
 * Moves the map to a node, clears the choice, and clicks where the node then is.
 * @type {(name: string) => (string | null)[]}
 */
function visit(name) {
  type(name);
  press("Enter");
  press("Escape");
  return [only("#panel h2").textContent, clickMiddle()];
}

/** @type {(colour: string) => boolean} */
function shows(colour) {
  const canvas = /** @type {HTMLCanvasElement} */ (only("#map"));
  const bytes = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? new Uint8ClampedArray();
  const hex = getComputedStyle(document.documentElement).getPropertyValue(colour).trim().slice(1);
  const pixel = new Uint32Array(Uint8Array.from(`${hex}ff`.match(/../g) ?? [], (it) => parseInt(it, 16)).buffer)[0];
  return new Uint32Array(bytes.buffer).includes(pixel);
}

const seen = {
  colours: ["--switch", "--warning", "--critical", "--chosen"].map(shows),
  counts: only("#counts").textContent,
  matches: [type("h"), type("h3"), type("nobody")],
  visits: ["H5", "S0", "onerror", "/script", "DATA"].map(visit),
  details: (visit("H5"), only("#panel").innerText),
  finding: (press("Escape"), only("#panel .finding").click(), only("#panel").innerText),
  elements: document.querySelectorAll("img, script").length,
  title: document.title,
};
// Sent as byte values, so that the browser's DOM dump has nothing to escape.
parent.postMessage(`[page ${location.pathname.match(/(\d+)\.html$/)?.[1]}: ${new TextEncoder().encode(JSON.stringify(seen))}]`, "*");
