//! Fills the blocks of a function with instructions.
//!
//! An instruction reads only registers that are written in its own block or a dominator, which makes the function
//! valid whatever else is drawn. Register 0 holds the first argument and is never written again.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::code::{Code, Line, Operand, Piece};
use super::flow::Flow;
use super::machine::{Class, Machine, Part};
use super::{Form, divergence, early_exits};

/// What differs from function to function, so that each extreme is met. Chances are in percent.
struct Temper {
    block_length: usize,
    copies: u8,
    undefined: u8,
    /// That a `def` outside SSA writes a register that has a value.
    rewrites: u8,
    /// An operand is among this many of the latest that fit. Far ones make long ranges.
    reach: usize,
    /// How many values an exit keeps alive.
    pressure: usize,
    /// The classes of the copies and phis. With few, they chain.
    classes: Vec<&'static Class>,
    theme: &'static [&'static str],
}

impl Temper {
    fn new(dice: &mut Rng, machine: &Machine, form: Form) -> Temper {
        let pick = |dice: &mut Rng, choices: [u8; 4]| choices[dice.usize(..4)];
        let plain: Vec<_> = machine.classes.iter().filter(|class| !class.has_flag()).collect();
        let themes = [machine.themes, if form == Form::Lowered { machine.lowered_themes } else { &[] }].concat();
        Temper {
            block_length: pick(dice, [2, 4, 8, 16]).into(),
            copies: pick(dice, [15, 35, 50, 70]),
            undefined: pick(dice, [0, 0, 3, 12]),
            rewrites: pick(dice, [5, 20, 40, 70]),
            reach: pick(dice, [2, 4, 12, 255]).into(),
            pressure: pick(dice, [1, 3, 6, 40]).into(),
            classes: (0..dice.usize(1..8)).filter_map(|_| dice.choice(&plain).copied()).collect(),
            theme: themes.get(dice.usize(..themes.len() + 2)).copied().unwrap_or_default(),
        }
    }
}

struct Builder {
    machine: &'static Machine,
    form: Form,
    dice: Rng,
    temper: Temper,
    code: Code,
    /// The block that new instructions go to the end of.
    block: usize,
    /// For each block, the registers that may be read at its present end.
    readable: Vec<Vec<usize>>,
    /// The registers of `set` and `get`.
    named: BTreeMap<String, usize>,
    operations: Vec<&'static str>,
}

/// A register that gets its value on the edges into a block.
struct Phi {
    block: usize,
    register: usize,
    /// Of its line in the block, in SSA form.
    position: usize,
}

pub fn build(machine: &'static Machine, form: Form, mut dice: Rng) -> Code {
    let most = if dice.u8(..8) == 0 { 24 } else { 7 };
    let count = dice.usize(1..=most);
    let mut operations = machine.operations.to_vec();
    let flow = match machine.divergence.iter().find(|(its, _)| *its == form) {
        Some((_, templates)) if dice.bool() => divergence::flow(&mut dice, templates, count),
        _ => {
            operations.extend(machine.uniform_operations);
            let mut flow = Flow::new(&mut dice, count);
            if dice.bool() {
                early_exits::add(&mut dice, &mut flow, machine.early_destinations);
            }
            flow
        }
    };
    let (count, temper) = (flow.successors.len(), Temper::new(&mut dice, machine, form));
    let dominators = flow.immediate_dominators();
    let code = Code { flow, classes: Vec::new(), blocks: (0..count).map(|_| Vec::new()).collect() };
    let (readable, named) = Default::default();
    let mut builder = Builder { machine, form, dice, temper, code, block: 0, readable, named, operations };
    let mut phis = Vec::new();
    for (block, dominator) in dominators.into_iter().enumerate() {
        builder.block = block;
        builder.readable.push(dominator.map_or(Vec::new(), |dominator| builder.readable[dominator].clone()));
        if block == 0 {
            builder.arguments()
        } else {
            phis.extend(builder.open())
        }
        builder.body();
    }
    phis.iter().for_each(|phi| builder.feed(phi));
    (0..count).for_each(|block| builder.terminate(block));
    builder.code
}

fn text(text: impl Into<String>) -> Piece {
    Piece::Text(text.into())
}

impl Builder {
    fn chance(&mut self, percent: u8) -> bool {
        self.dice.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())]
    }

    fn favourite_class(&mut self) -> &'static Class {
        self.temper.classes[self.dice.usize(..self.temper.classes.len())]
    }

    fn push(&mut self, line: Line) {
        let readable = &mut self.readable[self.block];
        for piece in &line {
            if let Piece::Write(Operand { register, .. }) = *piece
                && self.named.values().all(|&named| named != register)
            {
                readable.retain(|&other| other != register);
                readable.push(register);
            }
        }
        self.code.blocks[self.block].push(line);
    }

    fn arguments(&mut self) {
        let names: Vec<_> = self.machine.arguments.iter().map(|&(name, _)| name).collect();
        self.push(vec![text(format!("liveins: {}", names.join(", ")))]);
        for &(name, class) in self.machine.arguments {
            let register = self.register(self.machine.class(class));
            self.push(vec![Piece::Write(register), text(format!(" = COPY {name}"))]);
        }
    }

    /// Writes the top of a block other than the entry.
    fn open(&mut self) -> Vec<Phi> {
        let script = self.code.flow.scripts[self.block].clone();
        if let [only] = self.code.flow.predecessors(self.block)[..] {
            let gift = self.gift(only, self.block, true);
            self.readable[self.block].extend(gift);
        }
        self.emit(script.live_ins);
        self.emit(&script.phi);
        if self.form == Form::Lowered {
            self.emit(&script.opening);
            return self.phis();
        }
        let phis = self.phis();
        self.emit(&script.opening);
        phis
    }

    /// The register that the end of `from` sets for `to`.
    fn gift(&mut self, from: usize, to: usize, may_be_early: bool) -> Option<usize> {
        let gift = self.code.flow.scripts[from].gift.clone()?;
        let is_there = self.code.flow.successors[from][1] == to || may_be_early && gift.is_on_both_edges;
        is_there.then(|| self.named(&format!("{} {}", gift.name, gift.class)).register)
    }

    /// Outside SSA, some are a copy at the top of the block from a register that the predecessors write.
    fn phis(&mut self) -> Vec<Phi> {
        let most = if self.code.flow.predecessors(self.block).len() > 1 { 4 } else { 1 };
        let count = self.dice.usize(..=most);
        let phi = |_| {
            let (class, position) = (self.favourite_class(), self.code.blocks[self.block].len());
            let merged = self.register(class);
            if self.form == Form::Ssa {
                self.push(vec![Piece::Write(merged), text(" = PHI ")]);
            } else if self.chance(70) {
                let result = self.register(class);
                self.push(vec![Piece::Write(result), text(" = COPY "), Piece::Read(merged)]);
            } else {
                self.readable[self.block].push(merged.register);
            }
            Phi { block: self.block, register: merged.register, position }
        };
        (0..count).map(phi).collect()
    }

    fn feed(&mut self, phi: &Phi) {
        let class = self.code.classes[phi.register];
        for (index, predecessor) in self.code.flow.predecessors(phi.block).into_iter().enumerate() {
            self.block = predecessor;
            // A phi cannot take a result along an early edge, as its copy would have no place.
            let input = Piece::Read(match self.gift(predecessor, phi.block, false) {
                Some(gift) if self.form == Form::Ssa && self.code.classes[gift].fits(class.name) => {
                    Operand::whole(gift)
                }
                _ => self.value(class.name),
            });
            if self.form == Form::Ssa {
                let (comma, edge) = (text(if index > 0 { ", " } else { "" }), text(format!(", %bb.{predecessor}")));
                self.code.blocks[phi.block][phi.position].extend([comma, input, edge]);
            } else {
                let rest = if self.chance(self.temper.undefined) {
                    vec![text(" = IMPLICIT_DEF")]
                } else {
                    vec![text(" = COPY "), input]
                };
                self.push([Piece::Write(Operand::whole(phi.register))].into_iter().chain(rest).collect());
            }
        }
    }

    fn body(&mut self) {
        let script = self.code.flow.scripts[self.block].clone();
        for _ in 0..self.dice.usize(..=self.temper.block_length) {
            let class = self.favourite_class();
            let template = if !self.temper.theme.is_empty() && self.chance(25) {
                self.pick(self.temper.theme).to_string()
            } else if self.chance(self.temper.undefined) {
                format!("{{def {}}} = IMPLICIT_DEF", class.name)
            } else if self.chance(self.temper.copies) {
                let part = self.dice.choice(class.parts).filter(|_| self.chance(40));
                format!("{{def {0}}} = COPY {{use {0}}}", part.map_or(class.name, |&Part(_, class, _)| class))
            } else if self.chance(20) {
                class.sink.to_string()
            } else if self.form == Form::Ssa && self.chance(20) {
                self.pick(self.machine.ssa_operations).to_string()
            } else {
                self.operations[self.dice.usize(..self.operations.len())].to_string()
            };
            if self.form == Form::Ssa || !script.shunned.iter().any(|opcode| template.contains(opcode)) {
                self.emit(&template.replace('#', &format!("_{}", self.code.classes.len())));
            }
        }
        match self.code.flow.successors[self.block].len() {
            0 => self.keep_alive(),
            2 if script.leaving.is_empty() => self.emit(self.machine.compare),
            _ => self.emit(&script.closing),
        }
    }

    fn keep_alive(&mut self) {
        let reach = std::mem::replace(&mut self.temper.reach, usize::MAX);
        for _ in 0..self.temper.pressure.min(self.readable[self.block].len()) {
            let register = self.readable[self.block][self.dice.usize(..self.readable[self.block].len())];
            self.emit(self.code.classes[register].sink);
        }
        self.temper.reach = reach;
    }

    fn terminate(&mut self, block: usize) {
        self.block = block;
        let successors = self.code.flow.successors[block].clone();
        let to = |template: &str, target: usize| vec![text(template.replace("{}", &format!("%bb.{target}")))];
        let Some((&last, others)) = successors.split_last() else {
            self.push(vec![text(format!("{} = COPY ", self.machine.result)), Piece::Read(Operand::whole(0))]);
            return self.push(vec![text(self.machine.exit)]);
        };
        let leaving = self.code.flow.scripts[block].leaving.clone();
        match others {
            [] => {}
            [target, ..] if leaving.is_empty() => self.push(to(self.machine.branch, *target)),
            [target, ..] => self.emit(&leaving.replace("{target}", &format!("%bb.{target}"))),
        }
        if last != block + 1 || self.dice.bool() {
            self.push(to(self.machine.jump, last));
        }
    }

    /// What the operands need goes before all the lines of the template.
    fn emit(&mut self, template: &str) {
        let mut written = Vec::new();
        let lines: Vec<Line> = template.lines().map(|line| self.fill(line.trim(), &mut written)).collect();
        lines.into_iter().for_each(|line| self.push(line));
    }

    fn fill(&mut self, line: &str, written: &mut Vec<Operand>) -> Line {
        let mut pieces = Vec::new();
        for (index, chunk) in line.split(['{', '}']).enumerate() {
            let piece = match chunk.split_once(' ').unwrap_or((chunk, "")) {
                _ if index % 2 == 0 => text(chunk.replace('[', "{").replace(']', "}").replace(" ; ", "\n    ")),
                ("imm", _) => text(self.dice.u8(..8).to_string()),
                ("argument", _) => Piece::Read(Operand::whole(0)),
                ("first", _) => Piece::Read(written[0]),
                ("second", _) => Piece::Read(written[1]),
                ("set", name) => Piece::Write(self.named(name)),
                ("get", name) => Piece::Read(self.named(name)),
                ("tied", class) if self.machine.class(class).has_flag() => Piece::Read(self.tie_in_place(written[0])),
                ("new", class) => Piece::Write(self.new_value(class)),
                ("def", class) => Piece::Write(self.destination(class, written)),
                ("tied", class) if self.form == Form::Lowered => Piece::Read(self.tie(written[0], class)),
                ("use" | "tied", class) => Piece::Read(self.value(class)),
                _ => panic!("a template has the unknown hole {{{chunk}}}"),
            };
            if let Piece::Write(operand) = piece {
                written.push(operand);
            }
            pieces.push(piece);
        }
        pieces
    }

    /// A new destination first gets a copy of some value, as the two-address pass would give it.
    fn tie(&mut self, destination: Operand, class: &str) -> Operand {
        if !self.readable[self.block].contains(&destination.register) {
            let source = self.value(class);
            self.push(vec![Piece::Write(destination), text(" = COPY "), Piece::Read(source)]);
        }
        Operand { is_undef: false, ..destination }
    }

    /// Where no copy may be made, a tied operand is the old value of its destination, or undefined.
    fn tie_in_place(&mut self, destination: Operand) -> Operand {
        if self.form == Form::Ssa {
            return self.register(self.code.classes[destination.register]);
        }
        Operand { is_undef: !self.readable[self.block].contains(&destination.register), ..destination }
    }

    fn named(&mut self, name_and_class: &str) -> Operand {
        let (name, class) = name_and_class.split_once(' ').expect("a name is followed by its class");
        if !self.named.contains_key(name) {
            let register = self.register(self.machine.class(class)).register;
            self.named.insert(name.to_string(), register);
        }
        Operand::whole(self.named[name])
    }

    fn register(&mut self, class: &'static Class) -> Operand {
        self.code.classes.push(class);
        Operand::whole(self.code.classes.len() - 1)
    }

    fn new_value(&mut self, class: &str) -> Operand {
        let narrower: Vec<_> = self.machine.classes.iter().filter(|other| other.fits(class)).collect();
        let class = if self.chance(70) { self.machine.class(class) } else { self.pick(&narrower) };
        self.register(class)
    }

    /// The ways in which a register of class `of` can stand where `class` is wanted.
    fn views(&self, of: &'static Class, class: &str) -> Vec<Option<&'static Part>> {
        let parts = of.parts.iter().filter(|Part(_, its, _)| self.machine.class(its).fits(class));
        of.fits(class).then_some(None).into_iter().chain(parts.map(Some)).collect()
    }

    fn existing(&mut self, class: &str, is_allowed: impl Fn(usize) -> bool) -> Option<Operand> {
        let latest = self.readable[self.block].iter().rev().filter(|&&register| is_allowed(register));
        let with_views = latest.map(|&register| (register, self.views(self.code.classes[register], class)));
        let near: Vec<_> = with_views.filter(|(_, views)| !views.is_empty()).take(self.temper.reach).collect();
        let (register, views) = self.dice.choice(near)?;
        Some(Operand { register, part: self.pick(&views), is_undef: false })
    }

    fn value(&mut self, class: &str) -> Operand {
        let operand = self.existing(class, |_| true).unwrap_or_else(|| {
            let class = self.machine.class(class);
            let register = self.register(class);
            let source = self.fill(class.source, &mut Vec::new());
            self.push([Piece::Write(register), text(" = ")].into_iter().chain(source).collect());
            register
        });
        Operand { is_undef: self.chance(self.temper.undefined / 2), ..operand }
    }

    /// Not one that the template has `written` already.
    fn destination(&mut self, class: &str, written: &[Operand]) -> Operand {
        if self.form == Form::Ssa {
            return self.new_value(class);
        }
        let is_allowed = |register| register != 0 && written.iter().all(|other| other.register != register);
        if let Some(operand) = self.existing(class, is_allowed).filter(|_| self.chance(self.temper.rewrites)) {
            return Operand { is_undef: operand.part.is_some() && self.chance(10), ..operand };
        }
        let wider = self.favourite_class();
        match self.dice.choice(self.views(wider, class)) {
            Some(part @ Some(_)) if self.chance(50) => Operand { part, is_undef: true, ..self.register(wider) },
            _ => self.new_value(class),
        }
    }
}
