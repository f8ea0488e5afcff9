// Moving about: between functions, stages, rows and values, and by the page's address.

import { revealColumns } from "./chart.js";
import { listSpills, showDetails, showStory } from "./details.js";
import { drawAll, drawHeads, drawRows } from "./drawing.js";
import { choosers, find, notice, scroller } from "./elements.js";
import { alignedSides, allocatedSide, data, index, NO_FOCUS, placedDecisions, ROW_HEIGHT, state } from "./model.js";

/**
 * Pins the focus, and brings its row into sight.
 * @param {Partial<typeof NO_FOCUS> & { row: number }} focus
 * @param {boolean} isStep Whether to scroll no more than is needed.
 */
export function pin(focus, isStep = false) {
  Object.assign(state, { focus: { ...NO_FOCUS, side: state.sides.length - 1, ...focus }, isPinned: true });
  const [top, height] = [focus.row * ROW_HEIGHT, scroller.clientHeight];
  const least = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - height));
  scroller.scrollTop = isStep ? least : top - height / 3;
  drawRows();
  showDetails();
  saveLocation();
}

/**
 * Goes to the next row that is wanted, round the end if need be. Says whether there is one.
 * @param {(row: number) => boolean} isWanted
 */
export function seek(isWanted, step = 1) {
  const start = state.isPinned ? state.focus.row : Math.floor(scroller.scrollTop / ROW_HEIGHT) - step;
  for (let distance = 1; distance <= state.rowCount; distance++) {
    const row = (start + step * distance + state.rowCount) % state.rowCount;
    if (isWanted(row)) {
      pin({ row });
      return true;
    }
  }
  return false;
}

export function jumpToPeak() {
  const [side] = state.sides;
  if (side && side.peak.line >= 0) pin({ row: side.rows[side.peak.line], side: 0 });
}

/** The side of the stage that has the stories. The right side turns to that stage if neither shows it. */
function showAllocated() {
  const number = state.stages.findIndex((stage) => stage.stories);
  if (number >= 0 && !allocatedSide()) {
    choosers.after.value = String(number);
    showStages();
  }
  return allocatedSide();
}

/** @param {number} line Of the stage that has the stories. */
export function jumpToAllocated(line) {
  const side = showAllocated();
  if (side) pin({ row: side.rows[line], side: state.sides.indexOf(side) });
}

/**
 * Makes a value the chosen one.
 * @param {string} name
 * @param {boolean} goesThere Whether to go to its costliest spill code, or else to where it starts.
 */
export function choose(name, goesThere = false) {
  const story = state.stories.get(name);
  state.chosen = name;
  const start = story?.spill?.stays[0].accesses[0].index ?? story?.parts[0]?.spans[0][0];
  if (goesThere && start !== undefined) jumpToAllocated(story?.spill ? start : start >> 2);
  for (const side of state.sides) {
    const parts = (side.stage.stories && story?.parts) ?? [];
    const tracks = [side.tracks.get(name) ?? -1, ...parts.flatMap((part) => part.tracks)];
    revealColumns(
      side,
      tracks.flatMap((track) => side.stage.tracks[track]?.columns ?? []),
    );
  }
  drawHeads();
  drawRows();
  showStory();
  saveLocation();
}

/** The address names what is shown, so that it can be reloaded or passed on with the page. */
export function saveLocation() {
  if (!state.stages.length) return;
  const place = new URLSearchParams({
    function: index.functions[Number(choosers.function.value)].name,
    before: choosers.before.value,
    after: choosers.after.value,
    ...(state.isPinned && { row: String(state.focus.row) }),
    ...(state.chosen && { value: state.chosen }),
  });
  // A browser may refuse this when a key is held down.
  try {
    history.replaceState(null, "", `#${place}`);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

/** Keeps the instruction at the top where it is, if the new stages have it. */
export function showStages() {
  const top = Math.round(scroller.scrollTop / ROW_HEIGHT);
  const keys = state.sides.flatMap((side) => side.lines.slice(top, top + 40).map((line) => line?.key));
  const [before, after] = [Number(choosers.before.value), Number(choosers.after.value)];
  Object.assign(state, alignedSides([state.stages[before], state.stages[after]].filter(Boolean)));
  const between = state.stages.slice(Math.min(before, after) + 1, Math.max(before, after) + 1);
  state.decisions = placedDecisions(between.flatMap((stage) => stage.decisions));
  Object.assign(state, { focus: NO_FOCUS, isPinned: false });
  document.body.classList.toggle("alone", state.sides.length === 1);
  find("#extent", HTMLElement).style.height = `${state.rowCount * ROW_HEIGHT}px`;
  const rows = state.sides.map((side) => side.lines.findIndex((line) => line && keys.includes(line.key)));
  scroller.scrollTop = Math.max(0, ...rows) * ROW_HEIGHT;
  drawAll();
  showDetails();
  saveLocation();
}

/**
 * @param {HTMLSelectElement} chooser
 * @param {string[]} names
 * @param {number} first The value of the first name.
 * @param {(string | null)[]} preferred The first that is a value is chosen.
 */
function offer(chooser, names, first, preferred) {
  const values = names.map((_, at) => String(first + at));
  chooser.replaceChildren();
  for (const [at, name] of names.entries()) chooser.append(new Option(name, values[at]));
  chooser.value = preferred.find((value) => value !== null && values.includes(value)) ?? values[0];
}

/**
 * @param {number} number Negative for none.
 * @param {URLSearchParams} place
 */
export function showFunction(number, place = new URLSearchParams()) {
  choosers.function.selectedIndex = number;
  choosers.function.title = index.functions[number]?.name ?? "";
  notice.textContent = "";
  state.stages = number < 0 ? [] : data(`function-${number}`);
  const stories = state.stages.flatMap((stage) => stage.stories ?? []);
  Object.assign(state, { sides: [], chosen: "", stories: new Map(stories.map((story) => [story.name, story])) });
  const names = state.stages.map((stage) => stage.name);
  offer(choosers.before, ["compare with…", ...names], -1, [place.get("before"), names.length > 1 ? "0" : "-1"]);
  offer(choosers.after, names, 0, [place.get("after"), String(names.length - 1)]);
  choosers.before.hidden = names.length < 2;
  choosers.after.hidden = names.length < 1;
  listSpills();
  showStory();
  showStages();
}

/** Without a name in the address, it shows the function that allocation costs most. */
export function showLocation() {
  const [place, { functions }] = [new URLSearchParams(location.hash.slice(1)), index];
  const [wanted, value, row] = [place.get("function"), place.get("value"), Number(place.get("row") ?? Number.NaN)];
  const dearest = functions.reduce((best, { score }, at) => (score > functions[best].score ? at : best), 0);
  const number = wanted === null ? dearest : functions.findIndex(({ name }) => name === wanted);
  const labels = functions.map(({ name, score }) => `${name}  (${score.toFixed(1)})`);
  offer(choosers.function, labels, 0, []);
  showFunction(number, place);
  if (number < 0) {
    notice.textContent = `This page has no function “${wanted}”. Choose one above.`;
    return;
  }
  const hasRow = Number.isInteger(row) && row >= 0 && row < state.rowCount;
  if (hasRow) pin({ row });
  else if (place.has("row")) notice.textContent = `This function has no row ${place.get("row")}.`;
  if (value === null) return;
  if (state.stories.has(value) || state.sides.some((side) => side.tracks.has(value))) choose(value, !hasRow);
  else notice.textContent = `This function has no value “${value}”.`;
}
