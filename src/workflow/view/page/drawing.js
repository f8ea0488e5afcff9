// The code, the heads above it and the overview beside it. Only the rows in sight are in the document.

import { chart, DEMAND_WIDTH, headingHeight, headings, hiddenWidth, layOutColumns, paint } from "./chart.js";
import { find, heads, html, numberAt, overview, scroller, showsAll, visible } from "./elements.js";
import { ROW_HEIGHT, state } from "./model.js";

/** @import { Line, Side } from "./model.js" */

const LEAST_HEAD_HEIGHT = 72;
const GUTTER_WIDTH = 30;
const SPARE_ROWS = 12;
/** A string, a block, a register or slot, or an opcode. */
const TOKEN = /("[^"]*"|[@&][\w.$-]+|%bb\.\d+|%stack\.\d+|[%$][\w-]+|\b[A-Z]\w*)/;
/** Three or more names that differ only in their numbers, as in `vgpr4_vgpr5_vgpr6`. */
const TUPLE = /(?<![a-z_])([a-z]+)(\d+)(?:(?:_|, )\$?\1\d+){2,}\b/g;

/** Writes a tuple of consecutive registers or lanes as a range: `$vgpr[4:7]`. @param {string} text */
export function withRanges(text) {
  return text.replace(TUPLE, (whole, stem, first) => {
    const numbers = whole.match(/\d+/g)?.map(Number) ?? [];
    const isRange = numbers.every((number, at) => number === Number(first) + at);
    return isRange ? `${stem}[${first}:${numbers.at(-1)}]` : whole;
  });
}

/** Leaves out what seldom matters to allocation, unless all is asked for. @param {Line} line */
export function shownText({ text }) {
  if (showsAll.checked) return text;
  const operands = text.replace(/(,? debug-(instr-number|location) | :: ).*/, "");
  return operands.replace(/,? implicit(-def)? ([a-z-]+ )*\$\w+|renamable |(?<=%[\w.]+):\w+/g, "");
}

/**
 * @param {Side} side
 * @param {string} text
 */
export function code(side, text, isAbridged = false) {
  const firstOpcode = text.search(/(^| )[A-Z]/);
  let offset = 0;
  const pieces = text.split(TOKEN).map((piece, position) => {
    const isWritten = offset < firstOpcode || /(-def|\bdef) ([a-z-]+ )*$/.test(text.slice(0, offset));
    offset += piece.length;
    const isRegister = position % 2 ? piece.startsWith("$") : piece.startsWith(".");
    const shown = isAbridged && isRegister ? withRanges(piece) : piece;
    const track = position % 2 ? side.tracks.get(piece) : undefined;
    if (track !== undefined) {
      const element = paint(html("span", isWritten ? "def" : "", shown), side.stage, track);
      const { home } = side.stage.tracks[track];
      if (home) element.dataset.home = withRanges(home.slice(1));
      return element;
    }
    if (position % 2 && piece.startsWith("%bb.")) return html("span", "target", piece);
    return position % 2 && /^[A-Z]/.test(piece) ? html("span", "opcode", piece) : shown;
  });
  return html("code", "", ...pieces);
}

/**
 * What stands at the end of a line: its kind, with the variable of spill code, and the mark of the highest pressure.
 * @param {Side} side
 * @param {number} number
 */
export function tagsOf(side, number) {
  const [{ kind }, story] = [side.stage.lines[number], side.spilled.get(number)];
  const words = ["", "block", "copy"].includes(kind) ? [] : [kind, story?.variable ?? story?.name ?? ""];
  return { kind: words.join(" ").trim(), peak: side === state.sides[0] && number === side.peak.line ? "▲ peak" : "" };
}

/**
 * @param {Side} side
 * @param {number} row
 */
function lineElement(side, row) {
  const [line, other] = [side.lines[row], state.sides.find((each) => each !== side)];
  const element = html("div", `line ${line?.kind ?? "gap"}`);
  element.dataset.row = String(row);
  if (!line) return element;
  if (other && !other.keys.has(line.key)) element.dataset.change = side === state.sides[0] ? "−" : "+";
  element.append(code(side, shownText(line), !showsAll.checked));
  for (const [name, text] of Object.entries(tagsOf(side, side.numbers[row]))) {
    if (text) element.append(html("span", name, text));
  }
  for (const { capacity, demand } of side.stage.pressures) {
    const needed = demand[side.numbers[row]];
    const cell = html("span", needed > capacity ? "demand over" : "demand", needed ? String(needed) : "");
    cell.style.setProperty("--load", `${(100 * needed) / capacity}%`);
    element.append(cell);
  }
  return element;
}

/**
 * @param {Side} side
 * @param {number[]} rows Consecutive.
 */
function pane(side, rows) {
  const element = html("div", "pane", ...rows.map((row) => lineElement(side, row)), chart(side, rows));
  element.style.setProperty("--chart", `${side.width}px`);
  element.dataset.side = String(state.sides.indexOf(side));
  return element;
}

/** @param {number} row */
function gutterCell(row) {
  const decisions = state.decisions.get(row) ?? [];
  const sign = decisions.every((decision) => decision.taken) ? "◆" : "◇";
  const cell = html("div", "", decisions.length ? sign + (decisions.length > 1 ? decisions.length : "") : "");
  cell.dataset.row = String(row);
  return cell;
}

export function drawRows() {
  const [top, height] = [scroller.scrollTop / ROW_HEIGHT, scroller.clientHeight / ROW_HEIGHT];
  const first = Math.max(0, Math.floor(top) - SPARE_ROWS);
  const end = Math.min(state.rowCount, Math.ceil(top + height) + SPARE_ROWS);
  const rows = Array.from({ length: end - first }, (_, offset) => first + offset);
  const panes = state.sides.map((side) => pane(side, rows));
  panes.splice(-1, 0, html("div", "gutter", ...rows.map(gutterCell)));
  visible.style.top = `${first * ROW_HEIGHT}px`;
  visible.replaceChildren(...panes);
  const percent = (/** @type {number} */ count) => `${Math.min(100, (100 * count) / state.rowCount)}%`;
  Object.assign(find("#thumb", HTMLElement).style, { top: percent(top), height: percent(height) });
  highlight();
}

/** The registers and blocks of the focused row, from left to right. */
export const operands = () =>
  visible.querySelectorAll(`.line[data-row="${state.focus.row}"] :is([data-track], .target)`);

/** Marks the focused row, all that has a name of the focused track, and the chosen value. */
export function highlight() {
  const { row, side, track } = state.focus;
  const focused = state.sides[side]?.stage.tracks[track]?.names[0];
  const parts = state.stories.get(state.chosen)?.parts ?? [];
  for (const element of visible.querySelectorAll("[data-row], span[data-track], rect[data-track]")) {
    const { stage, numbers } = state.sides[numberAt(element, "side") ?? 0] ?? {};
    const number = Number(element.getAttribute("data-track") ?? -1);
    const names = stage?.tracks[number]?.names ?? [];
    const point = 4 * numbers?.[numberAt(element, "row") ?? -1] + (element.classList.contains("def") ? 2 : 1);
    const holds = (/** @type {(typeof parts)[0]} */ { tracks, spans }) =>
      tracks.includes(number) && spans.some(([from, to]) => from <= point && point < to);
    element.classList.toggle("lit", names.includes(focused));
    element.classList.toggle("chosen", names.includes(state.chosen) || Boolean(stage?.stories && parts.some(holds)));
    element.classList.toggle("current", element.getAttribute("data-row") === String(row));
  }
  for (const [at, element] of operands().entries()) element.classList.toggle("cursor", at === state.focus.operand);
}

/** @param {Side} side */
function summaryOf({ stage: { stats, note } }) {
  if (note) return [html("span", "fault", "Something is wrong: see below.")];
  const counts = { spill: stats.spills, reload: stats.reloads, fold: stats.folds, copy: stats.copies };
  const items = Object.entries(counts).flatMap(([kind, count]) => {
    const noun = count === 1 ? kind : `${kind}s`.replace("ys", "ies");
    return [html("span", count ? `kind ${kind}` : "kind", `${count} ${noun}`), " · "];
  });
  return [...items, html("span", "kind", `score ${stats.score.toFixed(1)}`)];
}

/** The counts of each stage, the names of its pressures and columns, and the slider for those out of sight. */
export function drawHeads() {
  const height = Math.max(LEAST_HEAD_HEIGHT, ...state.sides.map(headingHeight));
  for (const [at, head] of heads.entries()) {
    const side = state.sides.at(at - 2);
    const [labels, slider] = [find("svg", SVGElement, head), find("input", HTMLInputElement, head)];
    find("p", HTMLElement, head).replaceChildren(...(side ? summaryOf(side) : []));
    labels.replaceChildren(...(side ? headings(side, height) : []));
    labels.setAttribute("width", String(side ? side.stage.pressures.length * DEMAND_WIDTH + side.width : 0));
    labels.setAttribute("height", String(height));
    const hidden = side ? hiddenWidth(side) : 0;
    Object.assign(slider, { hidden: hidden <= 0, max: hidden, value: side?.offset ?? 0 });
    slider.style.width = `${side?.width ?? 0}px`;
  }
}

/** The pressure of the first stage, up to its peak, with a line at all registers; and the spill code of the last. */
function drawOverview() {
  const canvas = find("canvas", HTMLCanvasElement, overview);
  const [width, height] = [overview.clientWidth, overview.clientHeight];
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  const [first, last, scale] = [state.sides[0], state.sides.at(-1), height / state.rowCount];
  const marker = find("#summit", HTMLElement);
  marker.hidden = !last || first.peak.line < 0;
  if (!context || !last) return;
  /** @type {(row: number, x: number, length: number, colour: string) => void} */
  const stripe = (row, x, length, colour) => {
    context.fillStyle = colour;
    context.fillRect(x, Math.floor(row * scale), length, Math.max(2, Math.ceil(scale)));
  };
  const unit = (width * 0.7) / Math.max(1, first.peak.load);
  for (const [number, row] of first.rows.entries()) {
    const loads = first.stage.pressures.map(({ demand, capacity }) => (capacity ? demand[number] / capacity : 0));
    const load = Math.max(0, ...loads);
    stripe(row, 0, Math.min(load, 1) * unit, "#a9b1c0");
    if (load > 1) stripe(row, unit, (load - 1) * unit, "#d9606c");
  }
  context.fillStyle = "#667085";
  context.fillRect(Math.round(unit), 0, 1, height);
  const colours = { split: "#9a6bf2", spill: "#e08a1e", fold: "#e0404d", reload: "#e0404d" };
  for (const [kind, colour] of Object.entries(colours)) {
    for (const row of last.rows) if (last.lines[row]?.kind === kind) stripe(row, width * 0.8, width, colour);
  }
  marker.style.top = `${Math.min(Math.max(6, (first.rows[first.peak.line] + 0.5) * scale), height - 6)}px`;
}

export function drawAll() {
  find("#heads", HTMLElement).style.paddingRight = `${scroller.offsetWidth - scroller.clientWidth}px`;
  for (const side of state.sides) layOutColumns(side, (scroller.clientWidth - GUTTER_WIDTH) / state.sides.length);
  drawHeads();
  drawOverview();
  drawRows();
}
