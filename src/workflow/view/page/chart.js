// The columns beside the code: their layout, their headings, and the bars and signs in them.

import { svg } from "./elements.js";
import { ROW_HEIGHT, state } from "./model.js";

/** @import { Column, Line, Mark, Side, Span, Stage } from "./model.js" */

export const DEMAND_WIDTH = 26;
const CHART_MARGIN = 6;
const WIDEST_COLUMN = 13;
/** What a column needs if it has a heading of its own, and if it has none. */
const HEADED_COLUMN = 10;
const NARROWEST_COLUMN = 3;
/** The part of a pane that its columns may take. The rest of them is reached by scrolling. */
const CHART_SHARE = 0.42;
const LETTER_WIDTH = 6.2;
const MOVE_KINDS = ["spill", "reload", "split", "copy"];

/** Neighbours get colours that lie far apart. @param {number} number */
const hue = (number) => (255 + number * 137.508) % 360;

/**
 * Colours `element` as a part of a track.
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Stage} stage
 * @param {number} number
 */
export function paint(element, stage, number, part = 0) {
  const track = stage.tracks[number];
  const colour = stage.columns[track.columns[part]]?.colour ?? (Number(track.names[0].slice(1)) || number);
  element.classList.add(track.kind);
  element.style.setProperty("--hue", String(hue(colour)));
  element.dataset.track = String(number);
  return element;
}

/**
 * Gives the columns their widths. Physical registers and the lanes of tuples keep enough for a heading.
 * @param {Side} side
 * @param {number} paneWidth
 */
export function layOutColumns(side, paneWidth) {
  const { columns, tracks } = side.stage;
  const inTuples = new Set(tracks.flatMap((track) => (track.columns.length > 1 ? track.columns : [])));
  const isHeaded = columns.map((column, at) => column.colour !== null || inTuples.has(at));
  const [room, headed] = [Math.floor(paneWidth * CHART_SHARE), isHeaded.filter(Boolean).length];
  const even = Math.min(WIDEST_COLUMN, room / columns.length);
  const wide = Math.max(even, HEADED_COLUMN);
  const narrow = Math.max(NARROWEST_COLUMN, Math.min(even, (room - headed * wide) / (columns.length - headed)));
  side.edges = [CHART_MARGIN];
  for (const [at, has] of isHeaded.entries()) side.edges.push(side.edges[at] + (has ? wide : narrow));
  side.width = Math.min(side.edges[columns.length] + CHART_MARGIN, room + 2 * CHART_MARGIN + 1);
  scrollColumns(side, side.offset);
}

/** How much of the columns is out of sight. @param {Side} side */
export const hiddenWidth = (side) => Math.floor(side.edges[side.edges.length - 1] + CHART_MARGIN - side.width);

/**
 * @param {Side} side
 * @param {number} offset
 */
export function scrollColumns(side, offset) {
  side.offset = Math.max(0, Math.min(offset, hiddenWidth(side)));
}

/**
 * Brings as many of `columns` into sight as fit, from the first on.
 * @param {Side} side
 * @param {number[]} columns
 */
export function revealColumns(side, columns) {
  if (!columns.length) return;
  const [left, right] = [side.edges[Math.min(...columns)], side.edges[Math.max(...columns) + 1]];
  scrollColumns(side, Math.min(left - CHART_MARGIN, Math.max(side.offset, right + CHART_MARGIN - side.width)));
}

/** @type {(side: Side, column: number) => number} */
const centreOf = (side, column) => (side.edges[column] + side.edges[column + 1]) / 2 - side.offset;

/** @type {(side: Side, column: number) => number} */
const pitchOf = (side, column) => side.edges[column + 1] - side.edges[column];

/** The columns at which a new kind or bank starts. @param {Side} side */
function groupStarts({ stage: { columns } }) {
  const group = (/** @type {Column=} */ column) => (column?.colour === null ? column.name : column?.kind);
  return columns.map((_, at) => at).filter((at) => group(columns[at]) !== group(columns[at - 1]));
}

/**
 * The bars in the rows from `first` up to `end`, and over them those of the chosen value.
 * @param {Side} side
 * @param {number} first
 * @param {number} end
 */
function* bars(side, first, end) {
  const height = (/** @type {number} */ point) => {
    const row = (side.rows[point >> 2] ?? state.rowCount) + [0, 0.2, 0.5, 0.8][point & 3];
    return (Math.min(Math.max(row, first), end) - first) * ROW_HEIGHT;
  };
  /** @type {(column: number, span: Span, place: number, places: number) => SVGElement | undefined} */
  const bar = (column, span, place, places) => {
    const [y, bottom] = span.map(height);
    if (y >= bottom || Math.abs(centreOf(side, column) - side.width / 2) > side.width) return undefined;
    const whole = pitchOf(side, column) * 0.62;
    const x = centreOf(side, column) - whole / 2 + (whole / places) * place;
    return svg("rect", { x, y, width: (whole / places) * (places > 1 ? 0.8 : 1), height: bottom - y });
  };
  for (const [number, track] of side.stage.tracks.entries()) {
    for (const strand of track.strands) {
      const sharers = track.strands.filter((other) => other.part === strand.part);
      for (const span of strand.spans) {
        const element = bar(track.columns[strand.part], span, sharers.indexOf(strand), sharers.length);
        if (!element) continue;
        element.dataset.part = String(strand.part);
        yield paint(element, side.stage, number, strand.part);
      }
    }
  }
  for (const part of (side.stage.stories && state.stories.get(state.chosen)?.parts) ?? []) {
    for (const column of part.tracks.flatMap((track) => side.stage.tracks[track].columns)) {
      for (const element of part.spans.map((span) => bar(column, span, 0, 1))) {
        element?.classList.add("part");
        if (element) yield element;
      }
    }
  }
}

/**
 * What one line does: crosses for what a call clobbers, a stroke for a move, and dots for reads and writes.
 * @param {Side} side
 * @param {Line} line
 * @param {number} y
 */
function* signs(side, line, y) {
  const marks = line.marks ?? [];
  const columnOf = (/** @type {Mark} */ [track, part]) => side.stage.tracks[track].columns[part];
  const radius = (/** @type {number} */ column) => Math.min(2.8, pitchOf(side, column) * 0.4);
  const cross = (/** @type {number} */ column) => {
    const r = radius(column);
    return `M${centreOf(side, column) - r} ${y - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
  };
  if (line.clobbers) yield svg("path", { class: "clobbers", d: line.clobbers.map(cross).join("") });
  const [from, to] = [marks.find((mark) => !mark[2]), marks.find((mark) => mark[2])];
  if (from && to && MOVE_KINDS.includes(line.kind)) {
    const [start, end] = [from, to].map((mark) => centreOf(side, columnOf(mark)));
    yield svg("path", { class: `move ${line.kind}`, d: `M${start} ${y}H${end}` });
  }
  for (const mark of marks.toSorted((a, b) => Number(a[2]) - Number(b[2]))) {
    const [cx, r] = [centreOf(side, columnOf(mark)), radius(columnOf(mark))];
    yield paint(svg("circle", { class: mark[2] ? "written" : "", cx, cy: y, r }), side.stage, mark[0], mark[1]);
  }
}

/**
 * @param {Side} side
 * @param {number[]} rows Consecutive.
 */
export function chart(side, rows) {
  const [first, height] = [rows[0] ?? 0, rows.length * ROW_HEIGHT];
  const element = svg("svg", { width: side.width, height });
  const dividers = groupStarts(side).map((column) => `M${side.edges[column] - side.offset} 0v${height}`);
  element.append(svg("path", { class: "divider", d: dividers.slice(1).join("") }));
  for (const bar of bars(side, first, first + rows.length)) element.append(bar);
  for (const row of rows) {
    const line = side.lines[row];
    if (line) element.append(...signs(side, line, (row - first + 0.5) * ROW_HEIGHT));
  }
  return element;
}

/** The height that the longest heading needs. @param {Side} side */
export function headingHeight({ stage: { pressures, columns } }) {
  const lengths = [...pressures.map(({ bank }) => bank.length + 5), ...columns.map(({ name }) => name.length + 2)];
  return Math.ceil(LETTER_WIDTH * Math.max(0, ...lengths)) + 6;
}

/**
 * The names of the pressures and of the columns. Those of a chosen virtual register are named after its lanes.
 * @param {Side} side
 * @param {number} height
 */
export function* headings(side, height) {
  const { pressures, columns, tracks } = side.stage;
  /** @type {(text: string, x: number) => SVGElement} */
  const heading = (text, x) => {
    const element = svg("text", { transform: `translate(${x + 3.5} ${height - 4}) rotate(-90)` });
    element.append(text);
    return element;
  };
  for (const [at, { bank, capacity }] of pressures.entries()) {
    yield heading(`${bank} /${capacity}`, (at + 0.65) * DEMAND_WIDTH);
  }
  const chosen = tracks[side.tracks.get(state.chosen) ?? -1];
  const strands = chosen?.kind === "virtual" && chosen.columns.length > 1 ? chosen.strands : [];
  const lanes = new Map(strands.map(({ part, lanes }) => [chosen.columns[part], lanes.replace(/_(lo|hi)16$/, "")]));
  const starts = groupStarts(side);
  let last = -HEADED_COLUMN;
  for (const [at, { name, colour, kind }] of columns.entries()) {
    if (colour === null && !starts.includes(at) && !lanes.has(at)) continue;
    const centre = centreOf(side, at);
    if (centre < 4 || centre > side.width - 4) continue;
    // The heading of a group that is narrower than a letter gives way a little.
    last = Math.max(centre, Math.min(last + HEADED_COLUMN - 1, side.width - 4));
    const text = lanes.get(at) ?? (kind === "virtual" ? `% ${name}` : name.replace("$", ""));
    const element = heading(text, pressures.length * DEMAND_WIDTH + last);
    if (colour !== null) element.classList.add("physical");
    element.style.setProperty("--hue", String(hue(colour ?? 0)));
    yield element;
  }
}
