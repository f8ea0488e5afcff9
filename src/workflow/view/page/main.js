// What the pointer and the keys do.

import { revealColumns, scrollColumns } from "./chart.js";
import { showDetails } from "./details.js";
import { drawAll, drawHeads, drawRows, operands } from "./drawing.js";
import { choosers, find, heads, numberAt, overview, scroller, search, showsAll, visible } from "./elements.js";
import { index, MEMORY_KINDS, ROW_HEIGHT, state, valueAt } from "./model.js";
import { choose, jumpToPeak, pin, saveLocation, seek, showFunction, showLocation, showStages } from "./moving.js";
import { closeResults, findNext } from "./search.js";

/**
 * @param {Element} element
 * @param {number} row If the element is in none.
 */
function focusOf(element, row) {
  return {
    row: numberAt(element, "row") ?? row,
    side: numberAt(element, "side") ?? state.sides.length - 1,
    track: numberAt(element, "track") ?? -1,
    part: numberAt(element, "part") ?? -1,
    isWritten: element.classList.contains("def"),
    operand: -1,
  };
}

/** @param {MouseEvent} event */
function focusAt({ target, clientY }) {
  if (!(target instanceof Element) || !state.sides.length) return;
  const below = clientY - find("#extent", HTMLElement).getBoundingClientRect().top;
  const focus = focusOf(target, Math.floor(below / ROW_HEIGHT));
  if (JSON.stringify(focus) === JSON.stringify(state.focus)) return;
  state.focus = focus;
  showDetails();
}

/** @param {Element} target One that names a block. */
function follow(target) {
  const [side, heading] = [numberAt(target, "side") ?? 0, `${target.textContent?.slice(1)}:`];
  const row = state.sides[side].lines.findIndex((line) => line?.kind === "block" && line.text.startsWith(heading));
  if (row >= 0) pin({ row, side });
}

/** Chooses the value of the focused register or, on spill code, the one that it moves. */
function chooseFocused() {
  const { row, side, track, isWritten } = state.focus;
  const shown = state.sides[side];
  const spilled = state.sides.map((each) => each.spilled.get(each.numbers[row])).find(Boolean);
  // A bar runs on through the rows that only the other side has.
  const line = shown?.rows.findLastIndex((own) => own <= row);
  if (track >= 0) choose(valueAt(shown, track, line, isWritten || !shown.lines[row]));
  else if (spilled) choose(spilled.name);
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (event.target instanceof Element && event.target.classList.contains("target")) return follow(event.target);
  const held = state.isPinned && state.focus;
  focusAt(event);
  state.isPinned = state.focus !== held;
  if (state.isPinned) chooseFocused();
  saveLocation();
}

/** @param {PointerEvent} event */
function onOverview({ buttons, clientY }) {
  if (!buttons) return;
  const { top, height } = overview.getBoundingClientRect();
  scroller.scrollTop = ((clientY - top) / height) * scroller.scrollHeight - scroller.clientHeight / 2;
}

/** The first key starts at the top of what is in sight. @param {number} distance */
function moveRows(distance) {
  const start = state.isPinned ? state.focus.row + distance : Math.ceil(scroller.scrollTop / ROW_HEIGHT);
  const row = Number.isFinite(distance) ? start : distance;
  if (state.rowCount) pin({ row: Math.max(0, Math.min(row, state.rowCount - 1)), side: state.focus.side }, true);
}

/** @param {number} step */
function moveOperands(step) {
  let position = state.focus.operand;
  moveRows(0);
  const count = operands().length;
  if (!count) return;
  position = position < 0 && step < 0 ? count - 1 : (position + step + count) % count;
  const focus = focusOf(operands()[position], state.focus.row);
  revealColumns(state.sides[focus.side], state.sides[focus.side].stage.tracks[focus.track]?.columns ?? []);
  drawHeads();
  pin({ ...focus, operand: position }, true);
}

function activate() {
  const target = operands()[state.focus.operand];
  if (target?.classList.contains("target")) follow(target);
  else chooseFocused();
}

function letGo() {
  if (state.isPinned) state.isPinned = false;
  else choose("");
  saveLocation();
}

/** @param {number} row */
const touchesSlot = (row) => state.sides.some(({ lines }) => MEMORY_KINDS.includes(lines[row]?.kind ?? ""));
const pageRows = () => Math.floor(scroller.clientHeight / ROW_HEIGHT) - 1;

/** @type {Map<string, () => unknown>} By key, wherever the user is not typing. */
const commands = new Map(
  Object.entries({
    n: () => seek(touchesSlot),
    p: () => seek(touchesSlot, -1),
    d: () => seek((row) => state.decisions.has(row)),
    h: jumpToPeak,
    s: () => choosers.spill.focus(),
    "/": () => {
      search.focus();
      search.select();
    },
  }),
);

/** @type {Map<string, () => unknown>} By key, while the code has the focus. */
const motions = new Map(
  Object.entries({
    ArrowDown: () => moveRows(1),
    ArrowUp: () => moveRows(-1),
    PageDown: () => moveRows(pageRows()),
    PageUp: () => moveRows(-pageRows()),
    Home: () => moveRows(-Infinity),
    End: () => moveRows(Infinity),
    ArrowRight: () => moveOperands(1),
    ArrowLeft: () => moveOperands(-1),
    Enter: activate,
    Escape: letGo,
  }),
);

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isInCode = target === scroller || target === document.body;
  const isTyping = target === search || (target instanceof HTMLSelectElement && target !== choosers.spill);
  let action = (isInCode && motions.get(key)) || (!isTyping && commands.get(key));
  if (key === "Enter" && target === search) action = () => findNext(event.shiftKey ? -1 : 1);
  if ((key === "Escape" && !isInCode) || (key === "Enter" && target === choosers.spill)) {
    action = () => {
      closeResults();
      scroller.focus();
    };
  }
  if (!action) return;
  event.preventDefault();
  action();
}

/**
 * @param {number} number Of a side. A negative one counts from the right.
 * @param {(offset: number) => number} change
 */
function moveColumns(number, change) {
  const side = state.sides.at(number);
  if (!side) return;
  scrollColumns(side, change(side.offset));
  drawHeads();
  drawRows();
}

for (const [id, key] of Object.entries({ next: "n", previous: "p", decided: "d", highest: "h" })) {
  find(`#${id}`, HTMLElement).addEventListener("click", () => commands.get(key)?.());
}
for (const [at, head] of heads.entries()) {
  const slider = find("input", HTMLInputElement, head);
  slider.addEventListener("input", () => moveColumns(at - 2, () => slider.valueAsNumber));
}
document.addEventListener("keydown", onKey);
choosers.function.addEventListener("change", () => showFunction(choosers.function.selectedIndex));
choosers.before.addEventListener("change", showStages);
choosers.after.addEventListener("change", showStages);
choosers.spill.addEventListener("change", () => choose(choosers.spill.value, true));
search.addEventListener("input", closeResults);
scroller.addEventListener("focus", closeResults);
showsAll.addEventListener("change", drawRows);
scroller.addEventListener("scroll", drawRows);
visible.addEventListener("mousemove", (event) => state.isPinned || focusAt(event));
visible.addEventListener("click", onClick);
visible.addEventListener("wheel", ({ target, deltaX }) => {
  if (deltaX && target instanceof Element) moveColumns(numberAt(target, "side") ?? -1, (offset) => offset + deltaX);
});
overview.addEventListener("pointerdown", onOverview);
overview.addEventListener("pointermove", onOverview);
new ResizeObserver(drawAll).observe(scroller);
window.addEventListener("hashchange", showLocation);

document.title = `${index.title} – rac view`;
Object.assign(find("#title", HTMLElement), { textContent: index.title, title: index.title });
showLocation();
scroller.focus();
