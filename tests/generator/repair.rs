//! Makes a function meet the two rules of MIR that depend on all its paths.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{Code, Line, Operand, Piece};
use super::machine::{Class, Lanes};

/// For each block, a fact about each register on entry: the join of what `step` makes of it along every path.
fn on_entry<Fact: Clone + Default + PartialEq>(
    code: &Code,
    step: impl Fn(Place, &Line, &mut [Fact]),
    join: impl Fn(&mut Fact, &Fact),
) -> Vec<Vec<Fact>> {
    let mut facts = vec![vec![Fact::default(); code.classes.len()]; code.blocks.len()];
    loop {
        let before = facts.clone();
        for (block, lines) in code.blocks.iter().enumerate() {
            let mut here = facts[block].clone();
            lines.iter().enumerate().for_each(|(index, line)| step((block, index), line, &mut here));
            for &target in &code.flow.successors[block] {
                facts[target].iter_mut().zip(&here).for_each(|(there, here)| join(there, here));
            }
        }
        if facts == before {
            return facts;
        }
    }
}

/// A block and a line in it.
type Place = (usize, usize);

/// A read of lanes that no path defines needs `undef`, and so does a write of a part that keeps no other.
pub fn mark_undefined_reads(code: &mut Code) {
    let lanes = on_entry(code, |_, line, defined| define(line, &code.classes, defined), |there, here| *there |= here);
    for (lines, mut defined) in code.blocks.iter_mut().zip(lanes) {
        for line in lines {
            line.iter_mut().for_each(|piece| mark(piece, &code.classes, &defined));
            define(line, &code.classes, &mut defined);
        }
    }
}

fn define(line: &Line, classes: &[&Class], defined: &mut [Lanes]) {
    for piece in line {
        if let Piece::Write(operand) = piece {
            let kept = if operand.is_undef { 0 } else { defined[operand.register] };
            defined[operand.register] = kept | operand.lanes(classes);
        }
    }
}

fn mark(piece: &mut Piece, classes: &[&Class], defined: &[Lanes]) {
    match piece {
        Piece::Read(operand) => operand.is_undef |= defined[operand.register] & operand.lanes(classes) == 0,
        Piece::Write(operand) if operand.part.is_some() => {
            operand.is_undef |= defined[operand.register] & !operand.lanes(classes) == 0;
        }
        _ => {}
    }
}

/// A write of a register.
type Value = (usize, Place);

/// Sets of values, as a union-find forest.
#[derive(Default)]
struct Webs(BTreeMap<Value, Value>);

impl Webs {
    fn root(&self, value: Value) -> Value {
        self.0.get(&value).map_or(value, |&parent| self.root(parent))
    }

    fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            self.0.insert(a.max(b), a.min(b));
        }
    }
}

fn reach(place: Place, line: &Line, writes: &mut [BTreeSet<Place>]) {
    for piece in line {
        if let Piece::Write(operand) = piece {
            writes[operand.register] = [place].into();
        }
    }
}

/// The values of one register must be connected by reads. Each set that is gets a register of its own.
pub fn separate_values(code: &mut Code) {
    let reaching = on_entry(code, reach, |there, here| there.extend(here));
    let (mut webs, mut operands) = (Webs::default(), Vec::<(&mut Operand, Value)>::new());
    for (block, (lines, mut writes)) in code.blocks.iter_mut().zip(reaching).enumerate() {
        for (index, line) in lines.iter_mut().enumerate() {
            let (place, before) = ((block, index), writes.clone());
            reach(place, line, &mut writes);
            for piece in line {
                let (reads, operand) = match piece {
                    Piece::Text(_) => continue,
                    Piece::Read(operand) => (!operand.is_undef, operand),
                    Piece::Write(operand) => (!operand.is_undef && operand.part.is_some(), operand),
                };
                // What an instruction writes belongs with what it reads of the same register.
                let register = operand.register;
                let value = (register, writes[register].first().copied().unwrap_or(place));
                before[register].iter().filter(|_| reads).for_each(|&write| webs.join(value, (register, write)));
                operands.push((operand, value));
            }
        }
    }
    let (mut numbers, mut classes) = (BTreeMap::new(), Vec::new());
    for (operand, value) in operands {
        operand.register = *numbers.entry(webs.root(value)).or_insert_with(|| {
            classes.push(code.classes[value.0]);
            classes.len() - 1
        });
    }
    code.classes = classes;
}
