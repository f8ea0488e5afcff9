// The data that `rac view` writes, and what of it is shown. Two stages of one function stand side by side, in rows.

import { find } from "./elements.js";

/**
 * @typedef {{ title: string, functions: { name: string, score: number }[] }} Index
 * @typedef {{ spills: number, reloads: number, folds: number, copies: number, score: number }} Stats
 * @typedef {{ name: string, pass: string, kind: string, origin: string, reason: string, cost: number | null,
 *   taken: boolean }} Decision
 * @typedef {[track: number, part: number, isWritten: boolean]} Mark
 * @typedef {{ text: string, key: string, kind: string, marks?: Mark[], clobbers?: number[] }} Line
 * @typedef {[from: number, to: number]} Span Four points make a line. Its reads end, and its writes start, at the third.
 * @typedef {{ part: number, lanes: string, spans: Span[] }} Strand
 * @typedef {{ kind: string, names: string[], detail: string, home: string, columns: number[], strands: Strand[] }} Track
 * @typedef {{ kind: string, name: string, colour: number | null }} Column
 * @typedef {{ bank: string, capacity: number, demand: number[], clobbered: Record<number, number> }} Pressure
 * @typedef {{ file: string, line: number }} SourceLine
 * @typedef {{ block: string, loop_depth: number, source: SourceLine | null, index: number }} Site
 * @typedef {{ register: string, value: string | null, variable: string | null }} Holder
 * @typedef {{ cost: number, cause: string, reason: string, at: Site | null, holders: Holder[],
 *   accesses: (Site & { kind: string, cost: number })[] }} Stay
 * @typedef {{ cost: number, cause: string, source: SourceLine | null, stays: Stay[], decisions: Decision[] }} Spill
 * @typedef {{ places: string[], tracks: number[], spans: Span[] }} Part
 * @typedef {{ name: string, class: string, variable: string | null, parts: Part[], spill: Spill | null }} Story
 * @typedef {{ name: string, note: string, stats: Stats, decisions: Decision[], lines: Line[], tracks: Track[],
 *   columns: Column[], pressures: Pressure[], stories: Story[] | null, untold: string }} Stage
 */

/**
 * A stage on the screen.
 * @typedef {object} Side
 * @property {Stage} stage
 * @property {(Line | undefined)[]} lines By row.
 * @property {number[]} numbers By row, the number of its line.
 * @property {number[]} rows By line, its row.
 * @property {Set<string>} keys
 * @property {Map<string, number>} tracks By name.
 * @property {Map<number, Story>} spilled By line, the value of its spill code.
 * @property {{ line: number, bank: number, load: number }} peak Where a bank's demand is highest for its capacity.
 * @property {number[]} edges Where each column starts, and then where the last ends.
 * @property {number} width How much of the columns is in sight.
 * @property {number} offset How much of them is out of sight on the left.
 */

export const ROW_HEIGHT = 18;
export const MEMORY_KINDS = ["spill", "reload", "fold"];

/** @param {string} id */
export const data = (id) => JSON.parse(find(`#${id}`, HTMLScriptElement).text);

/** @type {Index} */
export const index = data("index");

/** What the details describe, when that is nothing. `operand` is the one of the row that the arrow keys have reached. */
export const NO_FOCUS = { row: -1, side: 0, track: -1, part: -1, isWritten: false, operand: -1 };

export const state = {
  /** @type {Stage[]} Empty while no function is open. */ stages: [],
  /** @type {Side[]} At most two. */ sides: [],
  /** @type {Map<number, Decision[]>} By row. */ decisions: new Map(),
  /** @type {Map<string, Story>} By name. */ stories: new Map(),
  rowCount: 0,
  focus: NO_FOCUS,
  /** A click, a key or a jump has fixed the focus, so the pointer does not move it. */
  isPinned: false,
  /** The name of the chosen value, or of a register or slot that holds none. */
  chosen: "",
};

/** The side that shows the stage with the stories, if one does. */
export const allocatedSide = () => state.sides.findLast((side) => side.stage.stories);

/**
 * The name of the value that a track holds as a line reads or writes it, or else the track's own.
 * @param {Side} side
 * @param {number} track
 * @param {number} line
 * @param {boolean} isWritten
 */
export function valueAt(side, track, line, isWritten) {
  const holder = (/** @type {number} */ point) =>
    side.stage.stories?.find(({ parts }) =>
      parts.some((part) => part.tracks.includes(track) && part.spans.some(([from, to]) => from <= point && point < to)),
    );
  const [read, written] = [4 * line + 1, 4 * line + 2];
  const story = isWritten ? (holder(written) ?? holder(read)) : (holder(read) ?? holder(written));
  return story?.name ?? side.stage.tracks[track].names[0];
}

/** @param {Stage} stage */
function peakOf({ pressures }) {
  let peak = { line: -1, bank: 0, load: 0 };
  for (const [bank, { demand, capacity }] of pressures.entries()) {
    for (const [line, needed] of demand.entries()) {
      if (capacity > 0 && needed / capacity > peak.load) peak = { line, bank, load: needed / capacity };
    }
  }
  return peak;
}

/** @param {Stage} stage @returns {Side} */
function sideOf(stage) {
  const names = stage.tracks.flatMap((track, number) => track.names.map((name) => ({ name, number })));
  const tracks = new Map(names.reverse().map(({ name, number }) => [name, number]));
  const keys = new Set(stage.lines.map((line) => line.key));
  const spilled = new Map();
  for (const story of stage.stories ?? []) {
    for (const access of story.spill?.stays.flatMap((stay) => stay.accesses) ?? []) spilled.set(access.index, story);
  }
  const columns = { edges: [0], width: 0, offset: 0 };
  return { stage, lines: [], numbers: [], rows: [], keys, tracks, spilled, peak: peakOf(stage), ...columns };
}

/**
 * The longest run of pairs of line numbers with one key in which both numbers rise.
 * @param {Line[]} left
 * @param {Line[]} right
 */
function commonLines(left, right) {
  /** @typedef {{ pair: number[], previous?: Link }} Link */
  const numbers = new Map(left.map((line, number) => [line.key, number]));
  /** @type {Link[]} For each length, the run that ends earliest on the left. */
  const runs = [];
  right.forEach((line, number) => {
    const partner = numbers.get(line.key);
    if (partner === undefined) return;
    let [low, high] = [0, runs.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (runs[middle].pair[0] < partner) low = middle + 1;
      else high = middle;
    }
    runs[low] = { pair: [partner, number], previous: runs[low - 1] };
  });
  const pairs = [];
  for (let link = runs.at(-1); link; link = link.previous) pairs.push(link.pair);
  return pairs.reverse();
}

/**
 * Gives each line a row. Those between two common lines start level with each other.
 * @param {Stage[]} stages
 */
export function alignedSides(stages) {
  const sides = stages.map(sideOf);
  const common = stages.length > 1 ? commonLines(stages[0].lines, stages[1].lines) : [];
  let start = 0;
  for (const ends of [...common, stages.map((stage) => stage.lines.length)]) {
    const heights = sides.map((side, which) => {
      const count = ends[which] - side.rows.length;
      for (let row = start; row < start + count; row++) {
        side.lines[row] = side.stage.lines[side.rows.length];
        side.numbers[row] = side.rows.push(row) - 1;
      }
      return count;
    });
    start += Math.max(0, ...heights);
  }
  return { sides, rowCount: start };
}

/**
 * Puts each decision beside its instruction or, if neither stage has that, beside the nearest before it in the input.
 * @param {Decision[]} decisions
 */
export function placedDecisions(decisions) {
  const rows = new Map(state.sides.flatMap((side) => side.stage.lines.map((line, at) => [line.key, side.rows[at]])));
  /** @type {Map<number, Decision[]>} */
  const placed = new Map();
  for (const decision of decisions) {
    const [, block, position] = decision.origin.split(/[.+]/);
    let row = rows.get(decision.origin);
    for (let at = Number(position); row === undefined && at >= 0; at--) row = rows.get(`bb.${block}.${at}`);
    placed.set(row ?? 0, [...(placed.get(row ?? 0) ?? []), decision]);
  }
  return placed;
}
