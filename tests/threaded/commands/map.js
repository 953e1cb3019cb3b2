// @ts-check
// Uses the map as a person would. A test appends an expression, and passes its value to `report`.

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

/** @type {(selector: string) => string[]} */
function texts(selector) {
  return [...document.querySelectorAll(`#panel ${selector}`)].map((it) => /** @type {HTMLElement} */ (it).innerText.replace(/\n/g, " | "));
}

/**
 * Clicks the first button of the panel that has this text, and returns the new heading.
 * @type {(text: string) => string | null}
 */
function click(text) {
  [...only("#panel").querySelectorAll("button")].find((it) => it.textContent?.includes(text))?.click();
  return only("#panel h2").textContent;
}

/** @type {(text: string) => string[]} */
function matches(text) {
  type(text);
  return texts(".row");
}

/** @type {(name: string) => Promise<string | null>} */
async function follow(name) {
  location.hash = `find=${encodeURIComponent(name)}`;
  await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
  return only("#panel h2").textContent;
}

function tour() {
  return {
    colours: ["--switch", "--warning", "--critical", "--chosen"].map(shows),
    counts: only("#counts").textContent,
    matches: [type("h"), type("h3"), type("nobody")],
    visits: ["H5", "S0", "onerror", "/script", "DATA"].map(visit),
    details: (visit("H5"), only("#panel").innerText),
    finding: (press("Escape"), only("#panel .finding").click(), only("#panel").innerText),
    elements: document.querySelectorAll("img, script").length,
    title: document.title,
  };
}

/**
 * Sends the value to the enclosing page as byte values, so that the browser's DOM dump has nothing to escape.
 * @type {(seen: unknown) => void}
 */
function report(seen) {
  parent.postMessage(`[page ${location.pathname.match(/(\d+)\.html$/)?.[1]}: ${new TextEncoder().encode(JSON.stringify(seen))}]`, "*");
}
