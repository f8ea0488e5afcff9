// Draws the page of `rac view`. Two stages of one function stand side by side, in rows; only the rows in sight are
// in the document. Text from the input is only ever put into text nodes and data attributes.

/**
 * @typedef {{ title: string, functions: { name: string, score: number }[] }} Index
 * @typedef {{ spills: number, reloads: number, folds: number, copies: number, score: number }} Stats
 * @typedef {{ name: string, pass: string, kind: string, origin: string, reason: string, cost: number | null,
 *   taken: boolean }} Decision
 * @typedef {[track: number, part: number, isWritten: boolean]} Mark
 * @typedef {{ text: string, key: string, kind: string, marks?: Mark[], clobbers?: number[] }} Line
 * @typedef {{ part: number, lanes: string, spans: [number, number][] }} Strand Four points make a line.
 * @typedef {{ kind: string, names: string[], detail: string, home: string, columns: number[], strands: Strand[] }} Track
 * @typedef {{ kind: string, name: string, colour: number | null }} Column
 * @typedef {{ bank: string, capacity: number, demand: number[] }} Pressure
 * @typedef {{ name: string, note: string, stats: Stats, decisions: Decision[], lines: Line[], tracks: Track[],
 *   columns: Column[], pressures: Pressure[] }} Stage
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
 * @property {number} pitch The width of a column.
 */

const ROW_HEIGHT = 18;
const HEAD_HEIGHT = 72;
const DEMAND_WIDTH = 26;
const GUTTER_WIDTH = 30;
const CHART_MARGIN = 6;
const WIDEST_COLUMN = 13;
/** The part of a pane that its columns may take. */
const CHART_SHARE = 0.42;
const SPARE_ROWS = 12;
const MEMORY_KINDS = ["spill", "reload", "fold"];
const MOVE_KINDS = ["spill", "reload", "split", "copy"];
/** A string, a block, a register or slot, or an opcode. */
const TOKEN = /("[^"]*"|[@&][\w.$-]+|%bb\.\d+|%stack\.\d+|[%$][\w-]+|\b[A-Z]\w*)/;

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
function find(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** @param {string} id */
const data = (id) => JSON.parse(find(`#${id}`, HTMLScriptElement).text);

/** @type {Index} */
const index = data("index");
const choosers = {
  function: find("#function", HTMLSelectElement),
  before: find("#before", HTMLSelectElement),
  after: find("#after", HTMLSelectElement),
};
const scroller = find("#scroller", HTMLElement);
const visible = find("#window", HTMLElement);
const overview = find("#overview", HTMLElement);
const search = find("#search", HTMLInputElement);
const showsAll = find("#full", HTMLInputElement);

const state = {
  /** @type {Stage[]} */ stages: [],
  /** @type {Side[]} One or two. */ sides: [],
  /** @type {Map<number, Decision[]>} By row. */ decisions: new Map(),
  rowCount: 0,
  /** The row and the track that the details describe. */
  focus: { row: -1, side: 0, track: -1 },
  /** A click or a jump has fixed the focus, so the pointer does not move it. */
  isPinned: false,
};

// Matching the lines of two stages.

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
function alignedSides(stages) {
  const sides = stages.map((stage) => {
    const names = stage.tracks.flatMap((track, number) => track.names.map((name) => ({ name, number })));
    const tracks = new Map(names.reverse().map(({ name, number }) => [name, number]));
    const keys = new Set(stage.lines.map((line) => line.key));
    return /** @type {Side} */ ({ stage, lines: [], numbers: [], rows: [], keys, tracks, pitch: 0 });
  });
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
    start += Math.max(...heights);
  }
  return { sides, rowCount: start };
}

/**
 * Puts each decision beside its instruction or, if neither stage has that, beside the nearest before it in the input.
 * @param {Decision[]} decisions
 */
function placedDecisions(decisions) {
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

// Drawing.

/** Neighbours get colours that lie far apart. @param {number} number */
const hue = (number) => (255 + number * 137.508) % 360;

/**
 * Colours `element` as a part of a track.
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Stage} stage
 * @param {number} number
 */
function paint(element, stage, number, part = 0) {
  const track = stage.tracks[number];
  const colour = stage.columns[track.columns[part]]?.colour ?? (Number(track.names[0].slice(1)) || number);
  element.classList.add(track.kind);
  element.style.setProperty("--hue", String(hue(colour)));
  element.dataset.track = String(number);
  return element;
}

/** Leaves out what seldom matters to allocation. @param {string} text */
function abridged(text) {
  const operands = text.replace(/(,? debug-(instr-number|location) | :: ).*/, "");
  return operands.replace(/,? implicit(-def)? ([a-z-]+ )*\$\w+|renamable |(?<=%[\w.]+):\w+/g, "");
}

/**
 * @param {Side} side
 * @param {string} text
 */
function code(side, text) {
  const pieces = text.split(TOKEN).map((piece, position) => {
    const track = position % 2 ? side.tracks.get(piece) : undefined;
    if (track !== undefined) {
      const element = paint(html("span", "", piece), side.stage, track);
      if (side.stage.tracks[track].home) element.dataset.home = side.stage.tracks[track].home.slice(1);
      return element;
    }
    if (position % 2 && piece.startsWith("%bb.")) return html("span", "target", piece);
    return position % 2 && /^[A-Z]/.test(piece) ? html("span", "opcode", piece) : piece;
  });
  return html("code", "", ...pieces);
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
  element.append(code(side, showsAll.checked ? line.text : abridged(line.text)));
  if (!["", "block", "copy"].includes(line.kind)) element.append(html("span", "kind", line.kind));
  for (const { capacity, demand } of side.stage.pressures) {
    const needed = demand[side.numbers[row]];
    const cell = html("span", needed > capacity ? "demand over" : "demand", needed ? String(needed) : "");
    cell.style.setProperty("--load", `${(100 * needed) / capacity}%`);
    element.append(cell);
  }
  return element;
}

/** @param {Side} side */
const chartWidth = (side) => side.stage.columns.length * side.pitch + 2 * CHART_MARGIN;

/**
 * @param {Side} side
 * @param {number} column
 */
const centreOf = (side, column) => CHART_MARGIN + (column + 0.5) * side.pitch;

/** The columns at which a new kind or bank starts. @param {Side} side */
function groupStarts({ stage: { columns } }) {
  const group = (/** @type {Column=} */ column) => (column?.colour === null ? column.name : column?.kind);
  return columns.map((_, at) => at).filter((at) => group(columns[at]) !== group(columns[at - 1]));
}

/**
 * The live spans in the rows from `first` up to `end`.
 * @param {Side} side
 * @param {number} first
 * @param {number} end
 */
function* bars(side, first, end) {
  const height = (/** @type {number} */ point) => {
    const row = (side.rows[point >> 2] ?? state.rowCount) + [0, 0.2, 0.5, 0.8][point & 3];
    return (Math.min(Math.max(row, first), end) - first) * ROW_HEIGHT;
  };
  for (const [number, track] of side.stage.tracks.entries()) {
    for (const strand of track.strands) {
      for (const span of strand.spans) {
        const [y, bottom] = span.map(height);
        if (y >= bottom) continue;
        const sharers = track.strands.filter((other) => other.part === strand.part);
        const [whole, share] = [side.pitch * 0.62, (side.pitch * 0.62) / sharers.length];
        const x = centreOf(side, track.columns[strand.part]) - whole / 2 + share * sharers.indexOf(strand);
        const width = share * (sharers.length > 1 ? 0.8 : 1);
        yield paint(svg("rect", { x, y, width, height: bottom - y }), side.stage, number, strand.part);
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
  const x = (/** @type {Mark} */ [track, part]) => centreOf(side, side.stage.tracks[track].columns[part]);
  const r = Math.min(2.8, side.pitch * 0.3);
  const cross = (/** @type {number} */ column) =>
    `M${centreOf(side, column) - r} ${y - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
  if (line.clobbers) yield svg("path", { class: "clobbers", d: line.clobbers.map(cross).join("") });
  const [from, to] = [marks.find((mark) => !mark[2]), marks.find((mark) => mark[2])];
  if (from && to && MOVE_KINDS.includes(line.kind)) {
    yield svg("path", { class: `move ${line.kind}`, d: `M${x(from)} ${y}H${x(to)}` });
  }
  for (const mark of marks.toSorted((a, b) => Number(a[2]) - Number(b[2]))) {
    yield paint(
      svg("circle", { class: mark[2] ? "written" : "", cx: x(mark), cy: y, r }),
      side.stage,
      mark[0],
      mark[1],
    );
  }
}

/**
 * @param {Side} side
 * @param {number[]} rows Consecutive.
 */
function pane(side, rows) {
  const [first, height] = [rows[0] ?? 0, rows.length * ROW_HEIGHT];
  const chart = svg("svg", { width: chartWidth(side), height });
  const dividers = groupStarts(side).map((column) => `M${CHART_MARGIN + column * side.pitch} 0v${height}`);
  chart.append(svg("path", { class: "divider", d: dividers.slice(1).join("") }));
  for (const bar of bars(side, first, first + rows.length)) chart.append(bar);
  for (const row of rows) {
    const line = side.lines[row];
    if (line) chart.append(...signs(side, line, (row - first + 0.5) * ROW_HEIGHT));
  }
  const element = html("div", "pane", ...rows.map((row) => lineElement(side, row)), chart);
  element.style.setProperty("--chart", `${chartWidth(side)}px`);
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

function drawRows() {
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

/**
 * The counts of a stage, and the names of its pressures and columns.
 * @param {HTMLElement} head
 * @param {Side | undefined} side
 */
function drawHead(head, side) {
  const [summary, labels] = [find("p", HTMLElement, head), find("svg", SVGElement, head)];
  summary.replaceChildren();
  labels.replaceChildren();
  labels.setAttribute("width", "0");
  if (!side) return;
  const { stats, pressures, columns, note } = side.stage;
  const counts = { spill: stats.spills, reload: stats.reloads, fold: stats.folds, copy: stats.copies };
  for (const [kind, count] of Object.entries(counts)) {
    const noun = count === 1 ? kind : `${kind}s`.replace("ys", "ies");
    summary.append(html("span", count ? `kind ${kind}` : "kind", `${count} ${noun}`), " · ");
  }
  summary.append(html("span", "kind", `score ${stats.score.toFixed(1)}`));
  if (note) summary.replaceChildren(html("span", "fault", "Something is wrong: see below."));
  const left = pressures.length * DEMAND_WIDTH;
  /** @type {(text: string, x: number) => SVGElement} */
  const label = (text, x) => {
    const element = svg("text", { transform: `translate(${x + 3.5} ${HEAD_HEIGHT - 4}) rotate(-90)` });
    element.append(text);
    return labels.appendChild(element);
  };
  for (const [at, { bank, capacity }] of pressures.entries()) label(`${bank} /${capacity}`, (at + 0.65) * DEMAND_WIDTH);
  const [starts, stride] = [groupStarts(side), Math.ceil(9 / side.pitch)];
  for (const [at, { name, colour, kind }] of columns.entries()) {
    if (colour === null ? !starts.includes(at) : at % stride !== 0) continue;
    const element = label(kind === "virtual" ? `% ${name}` : name.replace("$", ""), left + centreOf(side, at));
    if (colour !== null) element.classList.add("physical");
    element.style.setProperty("--hue", String(hue(colour ?? 0)));
  }
  labels.setAttribute("width", String(left + chartWidth(side)));
  labels.setAttribute("height", String(HEAD_HEIGHT));
  head.style.setProperty("--chart", `${left + chartWidth(side)}px`);
}

/** The pressure of the first stage, where the middle is all registers, and the spill code of the last. */
function drawOverview() {
  const canvas = find("canvas", HTMLCanvasElement, overview);
  const [width, height] = [overview.clientWidth, overview.clientHeight];
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  if (!context) return;
  const [first, last, scale] = [state.sides[0], state.sides[state.sides.length - 1], height / state.rowCount];
  /** @type {(row: number, x: number, length: number, colour: string) => void} */
  const stripe = (row, x, length, colour) => {
    context.fillStyle = colour;
    context.fillRect(x, Math.floor(row * scale), length, Math.max(2, Math.ceil(scale)));
  };
  for (const [number, row] of first.rows.entries()) {
    const load = Math.max(0, ...first.stage.pressures.map(({ demand, capacity }) => demand[number] / capacity));
    stripe(row, 0, Math.min(load, 1.5) * width * 0.4, load > 1 ? "#d98b92" : "#a9b1c0");
  }
  const colours = { split: "#9a6bf2", spill: "#e08a1e", fold: "#e0404d", reload: "#e0404d" };
  for (const [kind, colour] of Object.entries(colours)) {
    for (const row of last.rows) if (last.lines[row]?.kind === kind) stripe(row, width * 0.68, width, colour);
  }
}

function drawAll() {
  const paneWidth = (scroller.clientWidth - GUTTER_WIDTH) / state.sides.length;
  for (const side of state.sides) {
    side.pitch = Math.min(WIDEST_COLUMN, (paneWidth * CHART_SHARE) / side.stage.columns.length);
  }
  drawHead(find("#heads .pane:first-child", HTMLElement), state.sides.at(-2));
  drawHead(find("#heads .pane:last-child", HTMLElement), state.sides.at(-1));
  drawOverview();
  drawRows();
}

// The focus and its details.

/** Marks the focused row, and all that has a name of the focused track. */
function highlight() {
  const { row, side, track } = state.focus;
  const names = state.sides[side].stage.tracks[track]?.names ?? [];
  for (const element of visible.querySelectorAll("[data-row], span[data-track], rect")) {
    const { stage } = state.sides[numberAt(element, "side") ?? 0];
    const own = stage.tracks[Number(element.getAttribute("data-track") ?? -1)];
    element.classList.toggle("lit", own?.names.includes(names[0]) ?? false);
    element.classList.toggle("current", element.getAttribute("data-row") === String(row));
  }
}

/**
 * The number in the nearest `data-` attribute of that name.
 * @param {Element} element
 * @param {string} name
 */
function numberAt(element, name) {
  const value = element.closest(`[data-${name}]`)?.getAttribute(`data-${name}`);
  return value ? Number(value) : undefined;
}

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
  const lanes = [...new Set(here.map((strand) => strand.lanes))].join(", ");
  const facts = `${detail}${home && ` in ${home}`}; lines that write it: ${count(true)}, that read it: ${count(false)}`;
  return html("p", "", code(side, names[0]), ` ${facts}${lanes && `; lanes live here: ${lanes}`}`);
}

/** @param {Decision} decision */
function decisionDetails({ name, kind, reason, cost, taken }) {
  const weighed = cost === null ? "" : ` (cost ${Number(cost.toPrecision(3))})`;
  const verdict = html("b", "", taken ? `◆ ${kind}` : `◇ ${kind}, refused`);
  return html("p", taken ? "" : "refused", verdict, ` ${reason}${weighed}  `, html("code", "faint name", name));
}

function showDetails() {
  const { row, side, track } = state.focus;
  const notes = state.sides.filter((each) => each.stage.note).map((each) => html("p", "fault", each.stage.note));
  const shown = [state.sides[side], ...state.sides].find((each) => each.lines[row]);
  const parts = [
    ...(track < 0 ? [] : [trackDetails(state.sides[side], track, row)]),
    ...(shown ? [html("p", "", code(shown, shown.lines[row]?.text ?? ""))] : []),
    ...(state.decisions.get(row) ?? []).map(decisionDetails),
  ];
  const help =
    "Point at a line, a register or an interval to see it in full, with the decisions ◆ about it. " +
    "A click holds it; Esc lets go.\n● written   ○ read   × clobbered by a call   " +
    "The numbers are the registers that each bank needs, in red where it has too few.";
  find("#details", HTMLElement).replaceChildren(...(parts.length ? parts : [html("p", "faint", help)]), ...notes);
  highlight();
}

/** @param {MouseEvent} event */
function focusAt({ target, clientY }) {
  if (!(target instanceof Element)) return;
  const below = clientY - find("#extent", HTMLElement).getBoundingClientRect().top;
  const focus = {
    row: numberAt(target, "row") ?? Math.floor(below / ROW_HEIGHT),
    side: numberAt(target, "side") ?? state.sides.length - 1,
    track: numberAt(target, "track") ?? -1,
  };
  if (JSON.stringify(focus) === JSON.stringify(state.focus)) return;
  state.focus = focus;
  showDetails();
}

// Moving about.

/** @param {number} row */
function jumpTo(row, side = state.sides.length - 1) {
  Object.assign(state, { focus: { row, side, track: -1 }, isPinned: true });
  scroller.scrollTop = row * ROW_HEIGHT - scroller.clientHeight / 3;
  drawRows();
  showDetails();
  saveLocation();
}

/**
 * Goes to the next row that is wanted, round the end if need be. Says whether there is one.
 * @param {(row: number) => boolean} isWanted
 */
function seek(isWanted, step = 1) {
  const start = state.isPinned ? state.focus.row : Math.floor(scroller.scrollTop / ROW_HEIGHT) - step;
  for (let distance = 1; distance <= state.rowCount; distance++) {
    const row = (start + step * distance + state.rowCount) % state.rowCount;
    if (isWanted(row)) {
      jumpTo(row);
      return true;
    }
  }
  return false;
}

/** @type {(test: (line: Line) => boolean) => (row: number) => boolean} */
const onEitherSide = (test) => (row) => state.sides.some(({ lines }) => lines[row] !== undefined && test(lines[row]));
const touchesSlot = onEitherSide((line) => MEMORY_KINDS.includes(line.kind));

/** @param {number} step */
function seekText(step) {
  const inCode = onEitherSide((line) => line.text.includes(search.value));
  const inNames = (/** @type {number} */ row) => state.decisions.get(row)?.some((it) => it.name.includes(search.value));
  search.classList.toggle("fault", !seek((row) => inCode(row) || inNames(row) === true, step));
}

/** The address names what is shown, so that it can be reloaded or passed on with the page. */
function saveLocation() {
  const place = new URLSearchParams({
    function: index.functions[Number(choosers.function.value)].name,
    before: choosers.before.value,
    after: choosers.after.value,
    ...(state.isPinned && { row: String(state.focus.row) }),
  });
  history.replaceState(null, "", `#${place}`);
}

/** Keeps the instruction at the top where it is, if the new stages have it. */
function showStages() {
  const top = Math.round(scroller.scrollTop / ROW_HEIGHT);
  const keys = state.sides.flatMap((side) => side.lines.slice(top, top + 40).map((line) => line?.key));
  const [before, after] = [Number(choosers.before.value), Number(choosers.after.value)];
  Object.assign(state, alignedSides([state.stages[before], state.stages[after]].filter(Boolean)));
  const between = state.stages.slice(Math.min(before, after) + 1, Math.max(before, after) + 1);
  state.decisions = placedDecisions(between.flatMap((stage) => stage.decisions));
  Object.assign(state, { focus: { row: -1, side: 0, track: -1 }, isPinned: false });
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
 * @param {(string | null)[]} wishes The first that is a value is chosen.
 */
function offer(chooser, names, first, wishes) {
  const values = names.map((_, at) => String(first + at));
  chooser.replaceChildren();
  for (const [at, name] of names.entries()) chooser.append(new Option(name, values[at]));
  chooser.value = wishes.find((wish) => wish !== null && values.includes(wish)) ?? values[0];
}

function showFunction(place = new URLSearchParams()) {
  state.stages = data(`function-${choosers.function.value}`);
  const names = state.stages.map((stage) => stage.name);
  offer(choosers.before, ["compare with…", ...names], -1, [place.get("before"), names.length > 1 ? "0" : "-1"]);
  offer(choosers.after, names, 0, [place.get("after"), String(names.length - 1)]);
  choosers.before.hidden = names.length === 1;
  state.sides = [];
  showStages();
}

/** Without a name in the address, it shows the function that allocation costs most. */
function showLocation() {
  const place = new URLSearchParams(location.hash.slice(1));
  const { functions } = index;
  const named = functions.findIndex(({ name }) => name === place.get("function"));
  const dearest = functions.reduce((best, { score }, at) => (score > functions[best].score ? at : best), 0);
  const labels = functions.map(({ name, score }) => `${name}  (${score.toFixed(1)})`);
  offer(choosers.function, labels, 0, [String(named), String(dearest)]);
  showFunction(place);
  const row = Number.parseInt(place.get("row") ?? "", 10);
  if (row >= 0 && row < state.rowCount) jumpTo(row);
}

/** @param {MouseEvent} event */
function onClick(event) {
  const { target } = event;
  if (target instanceof Element && target.classList.contains("target")) {
    const side = numberAt(target, "side") ?? 0;
    const heading = `${target.textContent?.slice(1)}:`;
    const row = state.sides[side].lines.findIndex((line) => line?.kind === "block" && line.text.startsWith(heading));
    if (row >= 0) jumpTo(row, side);
    return;
  }
  const held = state.isPinned && state.focus;
  focusAt(event);
  state.isPinned = state.focus !== held;
  saveLocation();
}

/** @param {PointerEvent} event */
function onOverview({ buttons, clientY }) {
  if (!buttons) return;
  const { top, height } = overview.getBoundingClientRect();
  scroller.scrollTop = ((clientY - top) / height) * scroller.scrollHeight - scroller.clientHeight / 2;
}

/** @type {Map<string, () => unknown>} By key. */
const actions = new Map([
  ["n", () => seek(touchesSlot)],
  ["p", () => seek(touchesSlot, -1)],
  ["d", () => seek((row) => state.decisions.has(row))],
]);
actions.set("/", () => search.select());
actions.set("Escape", () => Object.assign(state, { isPinned: false }));

for (const [id, key] of Object.entries({ next: "n", previous: "p", decided: "d" })) {
  find(`#${id}`, HTMLElement).addEventListener("click", () => actions.get(key)?.());
}
document.addEventListener("keydown", (event) => {
  const isTyping = event.target === search || event.target instanceof HTMLSelectElement;
  if (event.target === search && event.key === "Enter") seekText(event.shiftKey ? -1 : 1);
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !actions.has(event.key)) return;
  event.preventDefault();
  actions.get(event.key)?.();
});
choosers.function.addEventListener("change", () => showFunction());
choosers.before.addEventListener("change", showStages);
choosers.after.addEventListener("change", showStages);
showsAll.addEventListener("change", drawRows);
scroller.addEventListener("scroll", drawRows);
visible.addEventListener("mousemove", (event) => state.isPinned || focusAt(event));
visible.addEventListener("click", onClick);
overview.addEventListener("pointerdown", onOverview);
overview.addEventListener("pointermove", onOverview);
window.addEventListener("resize", drawAll);
window.addEventListener("hashchange", showLocation);

document.title = `${index.title} – rac view`;
find("#title", HTMLElement).textContent = index.title;
showLocation();
scroller.focus();
