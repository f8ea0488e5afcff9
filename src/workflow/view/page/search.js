// Finding text in the open function, and functions by their names.

import { titleOf } from "./details.js";
import { shownText, tagsOf, withRanges } from "./drawing.js";
import { choosers, find, html, link, search } from "./elements.js";
import { index, state } from "./model.js";
import { seek, showFunction } from "./moving.js";

/** @import { Side } from "./model.js" */

const LISTED_FUNCTIONS = 6;
const results = find("#found", HTMLElement);

/** A number matches only as a whole, so `%1` does not find `%12`. Case does not matter. @param {string} text */
function patternOf(text) {
  const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`${/^\d/.test(text) ? "(?<!\\d)" : ""}${literal}${/\d$/.test(text) ? "(?!\\d)" : ""}`, "i");
}

/**
 * A line in each form in which the page shows it, and what is said of the value that it spills or reloads.
 * @param {Side} side
 * @param {number} row
 */
function textsOf(side, row) {
  const [line, story] = [side.lines[row], side.spilled.get(side.numbers[row])];
  if (!line) return [];
  const withHomes = shownText(line).replace(/%[\w-]+/g, (name) => {
    const home = side.stage.tracks[side.tracks.get(name) ?? -1]?.home;
    return home ? `${name}·${home.slice(1)}` : name;
  });
  const stay = story?.spill?.stays.find(({ accesses }) => accesses.some((it) => it.index === side.numbers[row]));
  const told = story && stay ? [`${titleOf(story)}: ${stay.cause} ${stay.reason}`] : [];
  const forms = [line.text, shownText(line), withRanges(shownText(line)), withRanges(withHomes)];
  return [...forms, ...Object.values(tagsOf(side, side.numbers[row])), ...told];
}

/** @param {RegExp} pattern */
function matchingRows(pattern) {
  const rows = new Set();
  for (let row = 0; row < state.rowCount; row++) {
    const decisions = state.decisions.get(row)?.flatMap(({ name, reason }) => [name, reason]) ?? [];
    const texts = [...state.sides.flatMap((side) => textsOf(side, row)), ...decisions];
    if (texts.some((text) => pattern.test(text))) rows.add(row);
  }
  // A variable that was never spilled is named only in its story.
  const side = state.sides.findLast((each) => each.stage.stories);
  for (const { variable, parts, spill } of side?.stage.stories ?? []) {
    if (variable && !spill && parts.length && pattern.test(variable)) rows.add(side?.rows[parts[0].spans[0][0] >> 2]);
  }
  return rows;
}

export function closeResults() {
  results.replaceChildren();
  search.classList.remove("fault");
}

/**
 * Opens the function of just that name, or else goes to the next line that has the text, or else opens the next
 * function whose name has it. The other functions that match are listed.
 * @param {number} step
 */
export function findNext(step) {
  const text = search.value.trim();
  if (!text) return closeResults();
  const [pattern, open] = [patternOf(text), choosers.function.selectedIndex];
  const functions = index.functions.flatMap(({ name }, number) => (pattern.test(name) ? { name, number } : []));
  const exact = functions.find(({ name, number }) => name === text && number !== open);
  const rows = exact ? new Set() : matchingRows(pattern);
  let summary = "Not found";
  if (seek((row) => rows.has(row), step)) {
    summary = `Line ${[...rows].filter((row) => row <= state.focus.row).length} of ${rows.size}`;
  } else if (functions.length) {
    const ordered = step > 0 ? functions : functions.toReversed();
    const next = exact ?? ordered.find(({ number }) => (number - open) * step > 0) ?? ordered[0];
    showFunction(next.number);
    summary = `Function ${functions.indexOf(next) + 1} of ${functions.length}`;
  }
  const others = functions.filter(({ number }) => number !== choosers.function.selectedIndex);
  const links = others.slice(0, LISTED_FUNCTIONS).map(({ name, number }) => link(name, () => showFunction(number)));
  const more = others.length > links.length ? [html("span", "faint", `and ${others.length - links.length} more`)] : [];
  results.replaceChildren(html("span", "", summary), ...links, ...more);
  search.classList.toggle("fault", !rows.size && !functions.length);
}
