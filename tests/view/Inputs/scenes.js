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

/** @type {(key: string, selector?: string) => void} */
const press = (key, selector = "body") =>
  void one(selector).dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));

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
    point(one('[data-side="0"] code', "%1 = COPY"));
    sayTexts("details", "#details p");
    say("injected elements", all("img, #injected, i").length);
    choose("#function", "1");
    say("rows of the empty function", all(".line").length);
  },

  large() {
    const isFew = () => all("#window *").length < 2000;
    say("few elements", isFew());
    Object.assign(one("#search"), { value: "MOV32ri 4999" });
    press("Enter", "#search");
    sayTexts("found", ".current code");
    const [line, frame] = [one(".line.current"), one("#scroller")].map((element) => element.getBoundingClientRect());
    say("in sight", line.top >= frame.top && line.bottom <= frame.bottom, isFew());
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
