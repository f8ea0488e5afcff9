// The three panels below the code: the focused line, the story of the chosen value, and the list of spills.

import { code, highlight, withRanges } from "./drawing.js";
import { choosers, find, html, link } from "./elements.js";
import { index, state, valueAt } from "./model.js";
import { choose, jumpToAllocated } from "./moving.js";

/** @import { Decision, Holder, Part, Side, Site, Stage, Stay, Story } from "./model.js" */

const HELP = [
  "Point at a line, a register or a bar to see it in full. A click holds it; Esc lets go.",
  "↑ ↓ line   ← → register   Enter choose   n p spill code   h peak   d decision   s list of spills   / find",
  "● written   ○ read   × clobbered by a call   ◆ decision. The numbers are the registers that each bank needs.",
];

/**
 * @param {Side} side
 * @param {number} number
 * @param {number} row
 */
function trackDetails(side, number, row) {
  const { names, detail, home, strands } = side.stage.tracks[number];
  const marks = side.stage.lines.map((line) => line.marks?.filter((mark) => mark[0] === number) ?? []);
  const count = (/** @type {boolean} */ isWritten) => marks.filter((on) => on.some((m) => m[2] === isWritten)).length;
  const point = 4 * side.numbers[row];
  const here = strands.filter(
    ({ lanes, spans }) => lanes && spans.some(([from, to]) => from < point + 4 && to > point),
  );
  const listed = (/** @type {typeof here} */ some) => withRanges([...new Set(some.map((it) => it.lanes))].join(", "));
  const [lanes, own] = [listed(here), listed(here.filter((strand) => strand.part === state.focus.part))];
  const story = state.stories.get(valueAt(side, number, side.numbers[row], state.focus.isWritten));
  const facts = [
    `${detail}${home && ` in ${withRanges(home)}`}`,
    story && (story.name === names[0] ? story.variable : `holds ${titleOf(story)}`),
    `lines that write it: ${count(true)}, that read it: ${count(false)}`,
    lanes && `lanes live here: ${lanes}`,
    own && `this column: ${own}`,
  ];
  return html("p", "", code(side, names[0]), ` ${facts.filter(Boolean).join("; ")}`);
}

/** @param {Decision} decision */
function decisionDetails({ name, kind, reason, cost, taken }) {
  const weighed = cost === null ? "" : ` (cost ${Number(cost.toPrecision(3))})`;
  const verdict = html("b", "", taken ? `◆ ${kind}` : `◇ ${kind}, refused`);
  return html("p", taken ? "" : "refused", verdict, ` ${reason}${weighed}  `, html("code", "faint name", name));
}

/**
 * What a bank needs at a line, if that is its peak, too much, or in part a call's doing.
 * @param {Side} side
 * @param {number} line
 */
function pressureDetails(side, line) {
  return side.stage.pressures.flatMap(({ bank, capacity, demand, clobbered }, at) => {
    const isPeak = side === state.sides[0] && side.peak.line === line && side.peak.bank === at;
    if (!isPeak && demand[line] <= capacity && !clobbered[line]) return [];
    const call = clobbered[line]
      ? `: ${demand[line] - clobbered[line]} live across the call, which clobbers ${clobbered[line]}`
      : "";
    return html(
      "p",
      "pressure",
      `${isPeak ? "▲ highest pressure: " : ""}${bank} needs ${demand[line]} of ${capacity}${call}`,
    );
  });
}

export function showDetails() {
  const { row, side, track } = state.focus;
  const notes = state.sides.filter((each) => each.stage.note).map((each) => html("p", "fault", each.stage.note));
  const shown = [state.sides[side], ...state.sides].find((each) => each?.lines[row]);
  // A line may be cut off on either side, so both are given in full.
  const texts = new Map([shown, ...state.sides].map((each) => [each?.lines[row]?.text, each]));
  const parts = [
    ...(track < 0 ? [] : [trackDetails(state.sides[side], track, row)]),
    ...[...texts].flatMap(([text, each]) => (text && each ? html("p", "", code(each, text)) : [])),
    ...(shown ? pressureDetails(shown, shown.numbers[row]) : []),
    ...(state.decisions.get(row) ?? []).map(decisionDetails),
  ];
  const name = state.stages.length ? `${index.functions[Number(choosers.function.value)].name} in ` : "";
  const help = [html("p", "", `${name}${index.title}`), ...HELP.map((text) => html("p", "faint", text))];
  find("#details", HTMLElement).replaceChildren(...(parts.length ? parts : help), ...notes);
  highlight();
}

/** `count (%7)`. @param {{ name: string, variable: string | null }} value */
export const titleOf = ({ name, variable }) => (variable ? `${variable} (${name})` : name);

/** @param {Site} site */
const placeOf = ({ block, source }) =>
  source ? `${block}, ${source.file.replace(/^\/.*\//, "")}:${source.line}` : block;

/**
 * @param {Stage} stage
 * @param {Part} part
 */
function partItem({ lines }, { places, spans }) {
  const blocks = new Set();
  for (const [from, to] of spans) {
    const top = lines.findLastIndex((line, at) => at <= from >> 2 && line.kind === "block");
    for (const line of lines.slice(top, (to + 3) >> 2)) if (line.kind === "block") blocks.add(line.text.split(":")[0]);
  }
  const extent = blocks.size > 3 ? `${blocks.size} blocks from ${[...blocks][0]}` : [...blocks].join(", ");
  const button = link(withRanges(places.join(", ")), () => jumpToAllocated(spans[0][0] >> 2));
  return html("li", "", button, ` in ${extent}`);
}

/** @param {Holder} holder */
function holderItem({ register, value, variable }) {
  const held = value ? link(titleOf({ name: value, variable }), () => choose(value, true)) : "(fixed)";
  return html("li", "", `${register} `, held);
}

/** @param {Stay} stay */
function stayDetails({ cause, reason, at, holders, accesses }) {
  const there = at ? [" ", link(`Go to ${at.block}`, () => jumpToAllocated(at.index))] : [];
  const items = accesses.map((access) => {
    const button = link(`${access.kind} in ${placeOf(access)}`, () => jumpToAllocated(access.index));
    return html("li", "", button, ` depth ${access.loop_depth}, cost ${access.cost.toFixed(1)}`);
  });
  return [
    html("p", "cause", html("b", cause, cause), ` ${reason}`, ...there),
    ...(holders.length ? [html("ul", "holders", ...holders.map(holderItem))] : []),
    html("ul", "accesses", ...items),
  ];
}

/**
 * @param {Stage} stage
 * @param {Story} story
 */
function storyDetails(stage, story) {
  const { spill } = story;
  const fate = spill ? `spilled at a cost of ${spill.cost.toFixed(1)}` : "never spilled";
  return [
    html("p", "", html("b", "", titleOf(story)), ` ${story.class}, ${fate}`),
    html("ul", "parts", ...story.parts.map((part) => partItem(stage, part))),
    ...(spill?.stays.flatMap(stayDetails) ?? []),
    ...(spill?.decisions.map(decisionDetails) ?? []),
  ];
}

export function showStory() {
  const [stage, story] = [state.stages.find((each) => each.stories), state.stories.get(state.chosen)];
  const untold = state.stages.find((each) => each.untold)?.untold;
  let hint = "Choose a value to see its story: click its register or its bar, press Enter on it, or pick a spill.";
  if (!stage)
    hint = untold ?? "Values have stories if rac is given an allocator to run, or the files before and after one.";
  else if (state.chosen) hint = `${state.chosen} holds no value of the code before allocation here.`;
  const panel = find("#story", HTMLElement);
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(...(stage && story ? storyDetails(stage, story) : [html("p", "faint", hint)]));
  panel.scrollTop = 0;
  if (hadFocus) panel.focus();
  choosers.spill.value = state.chosen;
}

export function listSpills() {
  const spilled = [...state.stories.values()].flatMap((story) => (story.spill ? { ...story, spill: story.spill } : []));
  choosers.spill.replaceChildren();
  for (const story of spilled.sort((a, b) => b.spill.cost - a.spill.cost)) {
    const text = `${story.spill.cost.toFixed(1)} ${titleOf(story)}: ${story.spill.cause}`;
    choosers.spill.append(Object.assign(new Option(text, story.name), { title: text }));
  }
  const count = `${spilled.length} spilled value${spilled.length === 1 ? "" : "s"}, by cost`;
  find("#spill-count", HTMLElement).textContent = state.stages.some((stage) => stage.stories)
    ? count
    : "Spilled values";
}
