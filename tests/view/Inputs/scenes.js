// What the browser tests do on a page of `rac view`. The query of the address names the scene. It runs after the
// page's own script, uses only the document, and replaces that with its report.

/** @type {string[]} */
const report = [];

/** @param {string} selector */
const all = (selector) => [...document.querySelectorAll(selector)];

/** @param {string} selector */
function one(selector, text = "") {
  const found = all(selector).find((element) => element.textContent?.includes(text));
  if (!found) throw new Error(`no ${selector} has '${text}'`);
  return found;
}

/** @type {(label: string, ...values: unknown[]) => void} */
const say = (label, ...values) => void report.push(`${label}: ${values.join(" | ")}`);

/** @type {(label: string, selector: string) => void} */
const sayTexts = (label, selector) => say(label, ...all(selector).map((element) => element.textContent));

/** @type {(element: Element, type?: string) => void} */
function point(element, type = "mousemove") {
  const { x, y, width, height } = element.getBoundingClientRect();
  element.dispatchEvent(new MouseEvent(type, { bubbles: true, clientX: x + width / 2, clientY: y + height / 2 }));
}

/** The keys go to what has the focus. @param {string[]} keys */
function press(...keys) {
  for (const key of keys) document.activeElement?.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
}

/** Types into the search field, and leaves it again. @param {string} value */
function search(value) {
  press("/");
  Object.assign(document.activeElement ?? {}, { value });
  press("Enter");
  const found = all("#found *").map((element) => element.textContent);
  press("Escape");
  return found;
}

/** @param {string} hash */
function followLink(hash) {
  history.replaceState(null, "", hash);
  window.dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @type {(inner: Element, outer: Element) => boolean} */
function liesWithin(inner, outer) {
  const [a, b] = [inner, outer].map((element) => element.getBoundingClientRect());
  return a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
}

/** The headings and controls that are cut off, or that the keyboard cannot reach. */
function hindered() {
  const controls = all("button, select, input, #scroller, #details, #story").filter((it) => it.checkVisibility());
  const isReached = (/** @type {Element} */ control) => {
    if (control instanceof HTMLElement && control.tabIndex >= 0) control.focus();
    return document.activeElement === control && liesWithin(control, document.documentElement);
  };
  const isCut = (/** @type {Element} */ it) => !liesWithin(it, it.closest("svg") ?? one("#heads"));
  const found = [...controls.filter((it) => !isReached(it)), ...all("#heads text, .summary span").filter(isCut)];
  press("Escape");
  return [found.length, ...found.map((element) => element.id || element.textContent)];
}

/** @type {(selector: string, value: string) => void} */
const choose = (selector, value) => void Object.assign(one(selector), { value }).dispatchEvent(new Event("change"));

/** Each lit bar of a side: the label above it, and the rows in which it starts and ends. @param {number} side */
function litBars(side) {
  /** @type {(y: number) => string | null | undefined} */
  const rowAt = (y) =>
    all(".gutter [data-row]")
      .find((cell) => cell.getBoundingClientRect().bottom > y)
      ?.getAttribute("data-row");
  return all(`[data-side="${side}"] rect.lit`).map((bar) => {
    const { left, right, top, bottom } = bar.getBoundingClientRect();
    const spansBar = (/** @type {DOMRect} */ box) => box.left < (left + right) / 2 && box.right > (left + right) / 2;
    const label = all("#heads text").find((text) => spansBar(text.getBoundingClientRect()));
    return `${label?.textContent ?? "-"} ${rowAt(top + 1)} to ${rowAt(bottom - 1)}`;
  });
}

/** @type {Record<string, () => void>} */
const scenes = {
  files() {
    const right = all('[data-side="1"] .line');
    for (const [row, left] of all('[data-side="0"] .line').entries()) {
      const shown = [left, right[row]].map((line) => line.querySelector("code")?.textContent ?? "(none)");
      say("row", ...shown, right[row].querySelector(".kind")?.textContent);
    }
    sayTexts("summaries", ".summary");
    sayTexts("pressure", '[data-side="0"] .demand');
    point(one('[data-side="1"] span', "%stack.0"));
    say("slot", ...litBars(1));
    sayTexts("details", "#details p");
    point(one('[data-side="1"] span', "$ebx"));
    say("ebx", ...litBars(1));
    const colours = all('[data-side="1"] span.physical').map((span) => getComputedStyle(span).color);
    say("registers and colours", colours.length, new Set(colours).size);
    say("moves", ...all('[data-side="1"] path.move').map((path) => path.classList[1]));
    press("n");
    press("n");
    sayTexts("second access to a slot", '[data-side="1"] .current code');
    choose("#before", "-1");
    say("panes", all("#window .pane").length, location.hash);
  },

  decisions() {
    sayTexts("stages", "#after option");
    sayTexts("gutter", "#window .gutter div");
    point(one('[data-side="0"] code', "%2 = COPY %0"));
    sayTexts("taken", "#details p");
    point(one('[data-side="0"] code', "%3 = COPY %1"), "click");
    point(one('[data-side="0"] code', "RET"));
    sayTexts("held", "#details p");
    point(one('[data-side="0"] .target', "%bb.2"), "click");
    sayTexts("followed", '[data-side="0"] .current code');
  },

  lanes() {
    point(all("span[data-track]")[2]);
    say("bars", ...litBars(0));
    sayTexts("pressure", ".demand");
    point(all("span[data-track]")[3]);
    sayTexts("details", "#details p");
  },

  hostile() {
    say("title", document.title);
    sayTexts("functions", "#function option");
    sayTexts("code", '[data-side="0"] code');
    point(one('[data-side="0"] code', "%2 = COPY"));
    sayTexts("details", "#details p");
    search("<");
    followLink("#function=<img src=x>");
    followLink("#value=%25kept");
    sayTexts("story", "#story p");
    say("injected elements", all("img, #injected, i").length);
    choose("#function", "1");
    say("rows of the empty function", all(".line").length);
  },

  large() {
    const isFew = () => all("#window *").length < 2000;
    say("few elements", isFew());
    search("MOV32ri 4999");
    sayTexts("found", ".current code");
    say("in sight", liesWithin(one(".line.current"), one("#scroller")), isFew());
    say("whole numbers", ...search("%1"), ...search("%12 ="));
  },

  story() {
    sayTexts("spills", "#spills option");
    press("s");
    choose(`#${document.activeElement?.id}`, "%0");
    press("Enter");
    sayTexts("story", "#story p, #story li");
    sayTexts("reached", '[data-side="1"] .current .kind');
    say("outlined parts", all("rect.part").length);
    const address = location.hash;
    press("Escape", "Escape", "h");
    sayTexts("peak", ".current .peak, #details .pressure");
    say("without a value", location.hash.includes("value"));
    press("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight");
    sayTexts("cursor", ".cursor");
    press("Enter");
    sayTexts("by keyboard", "#story > p:first-child b");
    point(one('[data-side="1"] span.def', "$xmm2"), "click");
    sayTexts("by register", "#story > p:first-child b");
    followLink(address);
    sayTexts("by link", '#story > p:first-child b, [data-side="1"] .current .kind');
    say("tag", ...search("reload root"));
    followLink("#function=blend&value=%2599");
    sayTexts("absent value", "#notice");
    followLink("#function=<b>gone");
    say("absent function", one("#notice").textContent, all(".line").length, location.hash.includes("blend"));
    say("function", ...search("lend"), one("#notice").textContent, all(".line").length > 0);
  },

  tuples() {
    sayTexts("code", ".line code");
    followLink("#value=%250");
    const headings = () => all("#heads text").map((text) => text.textContent ?? "");
    say("lanes", ...headings().slice(1, 4));
    point(all("span.virtual")[0]);
    sayTexts("details", "#details p:first-child");
    say("last in sight", headings().includes("vgpr63"));
    Object.assign(one("#heads input:not([hidden])"), { value: 9999 }).dispatchEvent(new Event("input"));
    say("last in sight", headings().includes("vgpr63"));
    say("range", ...search("$vgpr[32:63]"));
    say("hindered", ...hindered());
  },

  real() {
    say("window", innerWidth, innerHeight <= 720);
    press("End");
    say("long", Number(one(".current").getAttribute("data-row")) > 2000, all("#window *").length < 5000);
    const costs = all("#spills option").map((option) => Number.parseFloat(option.textContent ?? ""));
    say(
      "spills",
      costs.length > 10,
      costs.every((cost, at) => cost <= (costs[at - 1] ?? cost)),
    );
    choose("#spills", one("#spills option").getAttribute("value") ?? "");
    sayTexts("cause", "#story .cause b");
    say("at its slot", one('[data-side="1"] .current .chosen').textContent, all("rect.part").length > 0);
    const [story, address] = [one("#story").textContent, location.hash];
    press("h");
    say("peak in sight", liesWithin(one(".current .peak"), one("#scroller")), liesWithin(one("#summit"), one("body")));
    const canvas = one("canvas");
    const pixels =
      canvas instanceof HTMLCanvasElement && canvas.getContext("2d")?.getImageData(0, 0, 40, canvas.height);
    const widths = new Set();
    for (let y = 0; pixels && y < pixels.height; y++) {
      widths.add(pixels.data.slice(160 * y, 160 * y + 160).filter((alpha, at) => at % 4 === 3 && alpha > 0).length);
    }
    say("peaks differ", widths.size > 5);
    const line = one('[data-side="0"] .current code').textContent?.split(" ")[0] ?? "";
    say("line in full", one("#details").textContent?.includes(line));
    followLink("#");
    followLink(address);
    say("link", one("#story").textContent === story, location.hash === address);
    say("hindered", ...hindered());
  },
};

try {
  scenes[location.search.slice(1)]();
} catch (error) {
  say("error", error);
}
document.head.replaceChildren();
document.body.replaceChildren(Object.assign(document.createElement("pre"), { id: "report" }));
one("#report").append(`\n${report.join("\n")}\n`);
// Only Firefox has it.
Reflect.get(window, "dump")?.call(window, `${one("#report").outerHTML}\n`);
