//! The goals, and the rules that reduce a goal to others.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::cells::{ANY_WIDTH, Span};
use super::dominance::NodeId;
use super::graph::Graph;
use super::history::{History, Place, Source, Value, producer};
use super::literals::Literals;
use super::program::{Content, Input, Kind, Moment, Op, OpId, Output, Program};
use super::verdict::Side;
use crate::mir::RegOperand;
use crate::target::{Opcode, Sum};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    /// Two operations read the same values, and so compute the same.
    Ops([OpId; 2]),
    /// The values agree on each edge into `node`, where at least one of them is a join and the other is older.
    Edges { node: NodeId, values: [Value; 2], len: u32 },
    /// The reserved registers that a node writes agree at its end.
    Exit(NodeId),
}

/// `len` bits of AFTER hold what as many of BEFORE hold.
#[derive(Clone, Copy)]
pub struct Claim {
    pub sources: [Source; 2],
    pub len: u32,
    /// The operand of AFTER that reads them, for messages.
    pub operand: Option<RegOperand>,
}

impl Claim {
    /// What is left after the first `bits`.
    pub fn skip(self, bits: u32) -> Claim {
        Claim { sources: self.sources.map(|source| source.skip(bits)), len: self.len - bits, ..self }
    }
}

/// One numbered way to derive a goal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Fits,
    Unfit,
    /// There is none of this number or a higher.
    Exhausted,
}

#[derive(Clone, Copy)]
pub enum Status {
    Holds,
    Fails,
    Needs(Goal),
}

/// The lowest bits of a claim, as far as they have one value on each side.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub values: [Value; 2],
    pub len: u32,
    pub status: Status,
}

/// How many operations deep a value is searched for a reason to call it older than a join.
const DEEPEST_RECOMPUTATION: u32 = 3;

pub struct Rules<'p> {
    pub graph: &'p Graph,
    pub programs: &'p [Program<'p>; 2],
    pub literals: &'p Literals<'p>,
    pub histories: [History<'p>; 2],
    /// If either function sets it.
    pub stack_pointer: Option<Span>,
    /// If known, how long a chain within its node leads to each operation. Those that differ are then never paired.
    depths: Option<[Vec<u32>; 2]>,
}

/// The pointer that `value` was before a statepoint relocated it, if one did.
fn relocated(program: &Program, value: Value) -> Option<Source> {
    let Value::Result { write, skip } = value else { return None };
    let Content::Result { op, output: Output::Explicit(index), start } = program.write(write).content else {
        return None;
    };
    let op = Some(program.op(op)).filter(|op| op.opcode == Opcode::STATEPOINT)?;
    let pointer = program.function.reg_op(op.inst, program.inputs(op)[usize::from(index)].as_reg()?.tied_to()?);
    if pointer.is_undef() {
        return Some(Source::Known(Value::Undefined));
    }
    let part = *program.cells.parts(pointer.reg, pointer.sub, ANY_WIDTH).first()?;
    Some(Source::of(part.span, op.at).skip(start + skip))
}

impl<'p> Rules<'p> {
    pub fn new(graph: &'p Graph, programs: &'p [Program<'p>; 2], literals: &'p Literals<'p>) -> Rules<'p> {
        let before = programs[0].function;
        let is_set = |span: &Span| {
            programs
                .iter()
                .any(|program| program.reserved_writes.iter().any(|&at| program.write(at).span.cell == span.cell))
        };
        let stack_pointer = before.target.stack_pointer_of(before).map(|reg| Span::of(&before.target.pieces(reg)[0]));
        Rules {
            stack_pointer: stack_pointer.filter(is_set),
            graph,
            programs,
            literals,
            depths: None,
            histories: programs.each_ref().map(|program| History::new(program, &graph.dominance)),
        }
    }

    pub fn by_depth(mut self) -> Rules<'p> {
        self.depths = Some(Side::BOTH.map(|side| self.depths_of(side)));
        self
    }

    /// An operation that reads nothing does not count, since it is often recomputed in another node.
    fn depths_of(&mut self, side: Side) -> Vec<u32> {
        let program = &self.programs[side];
        let mut depths = Vec::with_capacity(program.ops.len());
        for op in &program.ops {
            let reads = program.inputs(op).iter().filter_map(|input| {
                let (at, Span { cell, start, .. }) = (input.read_at()?, *program.spans(input).first()?);
                let value = self.histories[side].trace(Source::Cell { cell, start, at }).0;
                let source = producer(program, value).filter(|(_, source)| source.node == op.node);
                Some(source.map_or(0, |(source, _)| depths[source as usize]))
            });
            let depth = reads.max().map_or(0, |deepest| deepest + 1);
            depths.push(if op.kind == Kind::Effect || op.load.is_some() { 0 } else { depth });
        }
        depths
    }

    pub fn ops(&self, ops: [OpId; 2]) -> [&'p Op; 2] {
        Side::BOTH.map(|side| self.programs[side].op(ops[side]))
    }

    /// Replaces `claims` with those from which `goal` follows in the way with this number.
    pub fn derive(&self, goal: Goal, way: usize, claims: &mut Vec<Claim>) -> Way {
        claims.clear();
        let at_exit = |side: Side, node: NodeId, cell, start| Source::Cell {
            cell,
            start,
            at: self.programs[side].exits[node as usize],
        };
        match goal {
            Goal::Ops(ops) => {
                let [old, new] = self.ops(ops);
                return self.match_ops(old, new, way, claims);
            }
            _ if way > 0 => return Way::Exhausted,
            Goal::Edges { node, values, len } => {
                claims.extend(self.graph.dominance.preds[node as usize].iter().map(|&pred| {
                    let sources = Side::BOTH.map(|side| match values[side] {
                        join if join.join().is_some_and(|place| place.node == node) => {
                            join.on_edge(self.programs[side].exits[pred as usize])
                        }
                        older => Source::Known(older),
                    });
                    Claim { sources, len, operand: None }
                }))
            }
            Goal::Exit(node) => {
                let spans =
                    self.programs.iter().flat_map(|program| program.reserved_writes_in(node)).map(|write| write.span);
                let sources = |cell, start| Side::BOTH.map(|side| at_exit(side, node, cell, start));
                claims.extend(spans.map(|span| Claim {
                    sources: sources(span.cell, span.start),
                    len: span.len,
                    operand: None,
                }));
            }
        }
        Way::Fits
    }

    pub fn first_chunk(&mut self, claim: &Claim) -> Chunk {
        let (old, old_len) = self.histories[0].trace(claim.sources[0]);
        if old == Value::Undefined {
            return Chunk { values: [old; 2], len: claim.len.min(old_len), status: Status::Holds };
        }
        let (new, new_len) = self.histories[1].trace(claim.sources[1]);
        let len = claim.len.min(old_len).min(new_len);
        let status = self.compare([old, new], len);
        if let Status::Fails = status
            && let Some((source, bits)) = self.sole_source(old)
        {
            let len = len.min(bits);
            if source == Value::Undefined {
                return Chunk { values: [source; 2], len, status: Status::Holds };
            }
            if let status @ (Status::Holds | Status::Needs(_)) = self.compare([source, new], len) {
                return Chunk { values: [source, new], len, status };
            }
        }
        Chunk { values: [old, new], len, status }
    }

    /// What some bits of a value of BEFORE are wherever they are defined, and how many. They may go round loops, come
    /// undefined, or be what a statepoint makes of an undefined pointer. At most one value may flow in besides, from
    /// above all those joins, so that it cannot have been computed anew since.
    fn sole_source(&mut self, value: Value) -> Option<(Value, u32)> {
        let before = &self.programs[0];
        if value.join().is_none() {
            relocated(before, value)?;
        }
        let (mut pending, mut seen, mut len) = (vec![value], FxHashSet::from_iter([value]), u32::MAX);
        let (mut sole, mut passed) = (Value::Undefined, Vec::new());
        while let Some(value) = pending.pop() {
            let sources: SmallVec<[Source; 2]> = match (value.join(), relocated(before, value)) {
                (Some(Place { node, .. }), _) => {
                    let preds = self.graph.dominance.preds[node as usize].iter();
                    preds.map(|&pred| value.on_edge(before.exits[pred as usize])).collect()
                }
                (None, Some(pointer)) => smallvec![pointer],
                (None, None) if sole == Value::Undefined => {
                    sole = value;
                    continue;
                }
                (None, None) => return None,
            };
            passed.push(value);
            for source in sources {
                let (earlier, bits) = self.histories[0].trace(source);
                len = len.min(bits);
                if earlier != Value::Undefined && seen.insert(earlier) {
                    pending.push(earlier);
                }
            }
        }
        let mut keeps = |value| matches!(value, Value::Join(at) if self.is_older(Side::Before, sole, at.node, 0));
        (sole == Value::Undefined || passed.into_iter().all(&mut keeps)).then_some((sole, len))
    }

    fn compare(&mut self, values: [Value; 2], len: u32) -> Status {
        let status = |holds| if holds { Status::Holds } else { Status::Fails };
        let edges = |Place { node, .. }| Status::Needs(Goal::Edges { node, values, len });
        match values {
            [Value::Constant(old), Value::Constant(new)] => status((old ^ new) << 64u32.saturating_sub(len) == 0),
            [Value::Given(old), Value::Given(new)] => status(old == new),
            [Value::Result { write: old, skip: a }, Value::Result { write: new, skip: b }] => {
                self.compare_results([old, new], [a, b], len)
            }
            [old, new] => match (old.join(), new.join()) {
                (Some(old), Some(new)) if old.node == new.node => edges(old),
                (Some(old), _) if self.is_older(Side::After, new, old.node, 0) => edges(old),
                (_, Some(new)) if self.is_older(Side::Before, old, new.node, 0) => edges(new),
                _ => Status::Fails,
            },
        }
    }

    fn compare_results(&self, writes: [Moment; 2], skips: [u32; 2], len: u32) -> Status {
        let [old, new] = Side::BOTH.map(|side| self.programs[side].write(writes[side]));
        let (
            Content::Result { op: a, output: old_output, start: old_start },
            Content::Result { op: b, output: new_output, start: new_start },
        ) = (old.content, new.content)
        else {
            return Status::Fails;
        };
        let ([old_op, new_op], start) = (self.ops([a, b]), old_start + skips[0]);
        let is_same_output = match (old_output, new_output) {
            (Output::Implicit(_) | Output::Clobbered, Output::Implicit(_) | Output::Clobbered)
                if self.programs[0].cells.is_physical(old.span.cell) =>
            {
                (old.span.cell, old.span.start + skips[0]) == (new.span.cell, new.span.start + skips[1])
            }
            _ => old_output == new_output && start == new_start + skips[1],
        };
        let is_summed =
            |sums: [Sum; 2]| old_output == Output::Explicit(0) && sums.iter().all(|sum| start + len <= sum.bits);
        match old_op.kind {
            _ if !is_same_output || !Rules::are_in_step(old_op, new_op) => Status::Fails,
            _ if self
                .depths
                .as_ref()
                .is_some_and(|[old, new]| old_op.node == new_op.node && old[a as usize] != new[b as usize]) =>
            {
                Status::Fails
            }
            // Effects are proved in any case.
            Kind::Effect => Status::Holds,
            // AFTER's word that memory does not change is not taken.
            Kind::Pinned
                if new_op.kind == Kind::Mobile
                    && self.programs[1].function.may_load(new_op.inst)
                    && self.reads_memory(old_op) =>
            {
                Status::Fails
            }
            _ if self.as_sums(old_op, new_op).is_none_or(is_summed) => Status::Needs(Goal::Ops([a, b])),
            _ => Status::Fails,
        }
    }

    /// Whether an operation of BEFORE loads, rather than being what is left when the load is split off.
    fn reads_memory(&self, op: &Op) -> bool {
        let function = self.programs[0].function;
        op.load.is_some() || op.opcode == function[op.inst].opcode && function.may_load(op.inst)
    }

    /// Whether `value` is settled before `node` is entered: it comes from above, or is recomputed from what does.
    fn is_older(&mut self, side: Side, value: Value, node: NodeId, depth: u32) -> bool {
        let program = &self.programs[side];
        let is_above = |source: NodeId| source != node && self.graph.dominance.dominates(source, node);
        let write = match value {
            Value::Undefined | Value::Constant(_) => return true,
            Value::Given(place) | Value::Join(place) | Value::JoinedZeros(place) => return is_above(place.node),
            Value::Result { write, .. } => program.write(write),
        };
        let Content::Result { op, .. } = write.content else { return false };
        let op = program.op(op);
        is_above(write.node)
            || op.kind == Kind::Mobile
                && depth < DEEPEST_RECOMPUTATION
                && program.implicit(op, false).all(|&operand| {
                    let input = Input::Register { operand, width: ANY_WIDTH, at: op.at };
                    self.is_ignored(side, op, &operand) || self.reads_older(side, &input, node, depth + 1)
                })
                && program.inputs(op).iter().all(|input| self.reads_older(side, input, node, depth + 1))
    }

    fn reads_older(&mut self, side: Side, input: &Input, node: NodeId, depth: u32) -> bool {
        let Some(at) = input.read_at() else { return true };
        self.programs[side].spans(input).into_iter().all(|mut span| {
            while span.len > 0 {
                let (value, len) = self.histories[side].trace(Source::Cell { cell: span.cell, start: span.start, at });
                if !self.is_older(side, value, node, depth) {
                    return false;
                }
                span = span.skip(len.min(span.len));
            }
            true
        })
    }
}
