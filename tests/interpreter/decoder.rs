//! Turns a line into steps: the opcodes that all targets have, and what the flags of operands say.

use super::place::{IN_TRY, LANES, NOTHING, Place, Register, SCALARS, SCRATCH, VECTORS};
use super::step::{Formula, Input, Step, hash};
use super::storage::Storage;
use super::syntax::{Line, Word, number_after};

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub word: Word<'a>,
    pub register: Option<Register>,
}

impl Operand<'_> {
    pub fn register(&self) -> Register {
        self.register.unwrap_or_else(|| panic!("{} is no register", self.word.text))
    }

    pub fn place(&self) -> Place {
        self.register().place
    }

    pub fn number(&self) -> i64 {
        self.word.text.parse().unwrap_or_else(|_| panic!("{} is no number", self.word.text))
    }

    pub fn block(&self) -> usize {
        number_after(self.word.text, "%bb.").unwrap_or_else(|| panic!("{} is no block", self.word.text))
    }

    /// What a read of the register reads.
    pub fn source(&self) -> Place {
        let place = self.place();
        if self.word.is_undef { Place { start: NOTHING, stride: place.stride.min(1), ..place } } else { place }
    }

    /// At most so many bytes of a register or an immediate.
    pub fn input(&self, bytes: usize) -> Input {
        match self.register {
            Some(_) => Input::Place(self.source().first(bytes)),
            None => Input::Number(i128::from(self.number()) as u128 & u128::MAX >> (128 - 8 * bytes)),
        }
    }

    /// The encoding names one register for this input and for `def`.
    pub fn tied_to(self, def: &Operand) -> Self {
        if self.register().is_physical() { Operand { register: def.register, ..self } } else { self }
    }
}

pub struct Decoder<'a> {
    pub storage: &'a mut Storage,
    pub opcode: &'a str,
    pub is_volatile: bool,
    pub explicit: Vec<Operand<'a>>,
    pub implicit: Vec<Operand<'a>>,
    pub steps: Vec<Step>,
    /// What the steps write.
    written: Vec<Place>,
    scratch_used: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(storage: &'a mut Storage, line: &Line<'a>) -> Decoder<'a> {
        // A live-in may have a mask of lanes.
        let name = |word: &Word<'a>| word.text.split(":0x").next().unwrap();
        let operands = line.operands.iter().map(|&word| Operand { word, register: storage.register(name(&word)) });
        let (implicit, explicit) = operands.partition(|operand| operand.word.is_implicit);
        let (opcode, is_volatile) = (line.opcode, line.is_volatile);
        Decoder { storage, opcode, is_volatile, explicit, implicit, steps: vec![], written: vec![], scratch_used: 0 }
    }

    /// Inside a bundle a kill takes effect only at the end, so it is not believed there.
    pub fn decode(mut self, is_bundled: bool) -> Vec<Step> {
        let operands = self.explicit.clone();
        (self.storage.target.accompany)(&mut self);
        match (self.opcode, &operands[..]) {
            ("liveins:", _) => self.enter_block(),
            ("IMPLICIT_DEF" | "KILL" | "INIT_UNDEF" | "BUNDLE", _) => {}
            ("COPY", [to, from]) => self.copy(to, from),
            ("REG_SEQUENCE", [to, parts @ ..]) => parts.chunks(2).for_each(|part| self.insert(to, &part[0], &part[1])),
            ("INSERT_SUBREG", [to, base, part, index]) => {
                self.copy(to, base);
                self.insert(to, part, index);
            }
            ("SUBREG_TO_REG", [to, _, part, index]) => self.subreg_to_reg(to, part, index),
            ("EH_LABEL", [label]) => self.put(IN_TRY, Input::Number(label.word.text.starts_with(".Lbegin").into())),
            ("INLINEASM" | "INLINEASM_BR", [_, flags, groups @ ..]) => self.inline_asm(flags.number(), groups),
            _ => (self.storage.target.decode)(&mut self),
        }
        self.believe_flags(is_bundled);
        self.steps
    }

    pub fn fault(&mut self, reason: &'static str) {
        self.steps.push(Step::Fault(reason));
    }

    pub fn scratch(&mut self, bytes: usize, is_per_thread: bool) -> Place {
        self.scratch_used += bytes;
        assert!(self.scratch_used <= SCRATCH.bytes, "{} needs more scratch bytes", self.opcode);
        let place = SCRATCH.part(self.scratch_used - bytes, bytes);
        if is_per_thread { place } else { place.lane(0) }
    }

    fn write(&mut self, to: Place, inputs: &[Input]) {
        if !to.is_per_thread() && inputs.iter().any(|input| matches!(input, Input::Place(it) if it.is_per_thread())) {
            self.fault("a scalar cannot hold a value for each thread");
        }
        self.written.push(to);
    }

    pub fn put(&mut self, to: Place, from: Input) {
        let to = if let Input::Place(from) = from { to.first(from.bytes) } else { to };
        self.write(to, &[from]);
        self.steps.push(Step::Move(to, from));
    }

    pub fn put_all_lanes(&mut self, to: Place, from: Place) {
        (0..LANES).for_each(|lane| self.put(to.lane(lane), Input::Place(from.lane(lane))));
        self.written.push(to);
    }

    pub fn compute(&mut self, to: Place, formula: Formula, inputs: &[Input]) {
        self.write(to, inputs);
        self.steps.push(Step::Compute(to, formula, inputs.to_vec()));
    }

    /// For a step that `put` and `compute` do not make.
    pub fn step_that_writes(&mut self, to: Place, step: Step) {
        self.written.push(to);
        self.steps.push(step);
    }

    /// Gives a register a value from the world. `which` tells the results of one instruction apart.
    pub fn receive(&mut self, to: Register, which: u128) {
        self.compute(to.place, Formula::Hash(which), &[Input::Chance]);
        self.finish_write(to);
    }

    /// A write of the low half of a register clears the rest, which a virtual register does not promise.
    pub fn finish_write(&mut self, register: Register) {
        for rest in register.footprint.without(&[register.place]) {
            if register.is_physical() {
                self.put(rest, Input::Number(0));
            } else {
                self.steps.push(Step::Forget(rest));
            }
        }
    }

    pub fn show(&mut self, effect: &str, inputs: &[Input]) {
        self.steps.push(Step::Show(Input::Number(hash(effect))));
        self.steps.extend(inputs.iter().map(|&input| Step::Show(input)));
    }

    /// Branches as chance has it, after showing the condition.
    pub fn branch(&mut self, condition: &[Input], is_inverted: bool, block: usize) {
        self.show("branch", condition);
        let taken = self.scratch(1, false);
        let formula = Formula::Exact(|inputs| (inputs[0] ^ inputs[1]) & 1);
        self.compute(taken, formula, &[Input::Chance, Input::Number(is_inverted.into())]);
        self.steps.push(Step::Branch(Input::Place(taken), block));
    }

    /// What a callee does to memory and registers.
    pub fn clobber(&mut self) {
        self.steps.push(Step::ChangeMemory);
        self.steps.extend((self.storage.target.clobbered)().into_iter().map(Step::Forget));
    }

    pub fn may_throw(&mut self, clobbers: bool) {
        let (steps, written) = (std::mem::take(&mut self.steps), std::mem::take(&mut self.written));
        if clobbers {
            self.clobber();
        }
        (self.storage.target.unwind)(self);
        let unwinding = std::mem::replace(&mut self.steps, steps);
        self.written = written;
        self.steps.push(Step::MayThrow(unwinding));
    }

    /// The bytes of the spill slot that `operand` names, if it names one.
    pub fn slot(&mut self, operand: &Operand, offset: usize, bytes: usize) -> Option<Place> {
        let slot = self.storage.slots.get(&number_after(operand.word.text, "%stack.")?)?.place;
        if offset + bytes > slot.bytes {
            self.fault("an access runs past the end of its slot");
        }
        Some(slot.part(offset, bytes))
    }

    /// The bytes of the live-ins. Each register of a tuple has two lanes in a mask.
    pub fn live_ins(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for operand in &self.explicit {
            let place = operand.register().footprint;
            match operand.word.text.split_once(":0x").filter(|(name, _)| name.contains('_')) {
                Some((_, mask)) => {
                    let mask = u64::from_str_radix(mask, 16).unwrap();
                    let live = (0..place.bytes / 4).filter(|index| mask >> (2 * index) & 3 != 0);
                    places.extend(live.map(|index| place.part(4 * index, 4)));
                }
                None => places.push(place),
            }
        }
        places
    }

    fn enter_block(&mut self) {
        let live = [self.live_ins(), self.storage.set_aside.clone()].concat();
        self.steps.extend([SCALARS, VECTORS].iter().flat_map(|bank| bank.without(&live)).map(Step::Forget));
    }

    fn copy(&mut self, to: &Operand, from: &Operand) {
        let mut source = from.source();
        // llc makes a copy of `undef` no instruction, so even a scalar may have one of a vector.
        if from.word.is_undef && !to.place().is_per_thread() {
            source = source.lane(0);
        }
        self.put(to.place(), Input::Place(source));
        // A copy of a register to itself becomes no instruction.
        if to.place() != from.place() || !to.register().is_physical() {
            self.finish_write(to.register());
        }
    }

    fn part(&self, of: &Operand, index: &Operand) -> Place {
        let (offset, bytes, _) = (self.storage.target.part)(index.word.text.trim_start_matches("%subreg."));
        of.place().part(offset, bytes)
    }

    fn insert(&mut self, to: &Operand, from: &Operand, index: &Operand) {
        self.put(self.part(to, index), Input::Place(from.source()));
    }

    /// In place it is no instruction either, and relies on the zeros that are there.
    fn subreg_to_reg(&mut self, to: &Operand, from: &Operand, index: &Operand) {
        let part = self.part(to, index);
        self.insert(to, from, index);
        if part != from.place() || !to.register().is_physical() {
            to.place().without(&[part]).into_iter().for_each(|rest| self.put(rest, Input::Number(0)));
        }
    }

    /// Each group is a flag word and one operand.
    fn inline_asm(&mut self, flags: i64, groups: &[Operand]) {
        const MAY_UNWIND: i64 = 64;
        const TIED: i64 = 1 << 31;
        let clobbers = self.implicit.iter().filter(|operand| operand.word.is_def).count();
        let (mut inputs, mut outputs, mut label) = (Vec::new(), Vec::new(), None);
        for group in groups.chunks(2) {
            match (group[0].number() & 7, group.get(1)) {
                (1, Some(input)) if group[0].number() & TIED != 0 => {
                    let def = &groups[2 * (group[0].number() >> 16 & 0xff) as usize + 1];
                    inputs.push(input.tied_to(def).input(16));
                }
                (1, Some(input)) => inputs.push(input.input(16)),
                (2, Some(output)) => outputs.push(output.register()),
                (3, Some(early)) => {
                    self.steps.push(Step::Forget(early.register().footprint));
                    outputs.push(early.register());
                }
                // Only the last group is a clobber, and its register is the first implicit operand.
                (4, None) if clobbers > 0 => self.steps.push(Step::Forget(self.implicit[0].register().footprint)),
                (5, Some(block)) => label = Some(block.block()),
                _ => self.fault("an asm statement has a malformed group"),
            }
        }
        self.show("asm", &inputs);
        self.steps.push(Step::ChangeMemory);
        if flags & MAY_UNWIND != 0 {
            // Whatever the asm restores when it ends, the unwinder restores only what a callee saves.
            self.may_throw(true);
        }
        (0..).zip(outputs).for_each(|(which, output)| self.receive(output, which));
        if let Some(label) = label {
            self.branch(&[], false, label);
        }
    }

    /// Forgets what is defined but neither written nor passed through, what is dead, and what is killed.
    fn believe_flags(&mut self, is_bundled: bool) {
        let operands = self.explicit.iter().chain(&self.implicit);
        let registers: Vec<_> = operands.filter_map(|it| Some((it.word, it.register?))).collect();
        let footprints = |is_wanted: fn(&Word) -> bool| -> Vec<Place> {
            let wanted = registers.iter().filter(|(word, register)| register.is_physical() && is_wanted(word));
            wanted.map(|(_, register)| register.footprint).collect()
        };
        let kept = [footprints(|word| !word.is_def && !word.is_undef), self.written.clone()].concat();
        let (defined, needed) = (footprints(|word| word.is_def), footprints(|word| word.is_def && !word.is_dead));
        for (word, register) in registers.iter().filter(|(_, register)| !register.is_reserved()) {
            let lost = match register.whole {
                _ if self.opcode == "BUNDLE" => continue,
                Some(whole) if word.is_def && word.is_undef => whole.without(&self.written),
                None if word.is_dead => register.footprint.without(&needed),
                _ if word.is_def => register.footprint.without(&kept),
                None if word.is_killed && !word.is_undef && !is_bundled => register.footprint.without(&defined),
                _ => continue,
            };
            // No pass takes a register that is set aside, but a dead copy to one becomes no instruction either.
            let spared = if word.is_dead && self.opcode == "COPY" { &[][..] } else { &self.storage.set_aside };
            for place in lost.into_iter().flat_map(|place| place.without(spared)) {
                if register.is_whole_wave {
                    self.steps.extend((0..LANES).map(|lane| Step::Forget(place.lane(lane))));
                } else {
                    self.steps.push(Step::Forget(place));
                }
            }
        }
    }
}
