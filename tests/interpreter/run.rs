//! One run of a program.

use std::ops::Range;

use super::place::{BORROWED, COUNTERS, EXEC, IN_TRY, LANES, Place, RESERVED, SCRATCH};
use super::program::{Block, Program, Role};
use super::step::{Formula, Input, Step, mix};

/// Up to 16 bytes. Those above a value's own are zero.
#[derive(Clone, Copy)]
pub struct Sight {
    bits: u128,
    /// All the bits of each undefined byte.
    undefined: u128,
}

impl Sight {
    fn defined(bits: u128) -> Sight {
        Sight { bits, undefined: 0 }
    }
}

/// Why the steps of a block do not go on.
enum Stop {
    Branch(usize),
    Throw,
    /// The function returns, or has shown all that was expected.
    End,
    Fault(String),
}

pub struct Run<'a> {
    program: &'a Program,
    seed: u128,
    bytes: Vec<u8>,
    /// 255 for each byte that is undefined.
    undefined: Vec<u8>,
    memory_changes: u128,
    pub trace: Vec<Sight>,
    expected: Option<&'a [Sight]>,
}

fn range(place: Place, lane: usize) -> Range<usize> {
    let start = place.start + lane * place.stride;
    start..start + place.bytes
}

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, seed: u64, expected: Option<&'a [Sight]>) -> Run<'a> {
        // An access that runs past its slot is a fault before it is made, so the bytes need no margin.
        let (bytes, undefined) = (vec![0; program.size], vec![u8::MAX; program.size]);
        let trace = Vec::with_capacity(expected.map_or(0, <[Sight]>::len));
        let mut run = Run { program, seed: mix(0, seed.into()), bytes, undefined, memory_changes: 0, trace, expected };
        run.undefined[COUNTERS..SCRATCH.start].fill(0);
        for &place in program.arguments.iter().chain([&Place::scalar(RESERVED, COUNTERS - RESERVED)]) {
            for lane in 0..if place.is_per_thread() { LANES } else { 1 } {
                for byte in range(place, lane) {
                    (run.bytes[byte], run.undefined[byte]) = (mix(run.seed, byte as u128) as u8, 0);
                }
            }
        }
        // In every other run, some threads are masked out from the start.
        let all = (1 << LANES) - 1;
        run.write(EXEC, 0, Sight::defined(if seed.is_multiple_of(2) { all } else { 1 + run.seed % all }));
        run
    }

    /// An error says what the machine could not do, or what differs from the expected trace.
    pub fn execute(&mut self, most_blocks: usize) -> Result<(), String> {
        let blocks = &self.program.blocks;
        let position = |number| blocks.iter().position(|block| block.number == number);
        let (mut index, mut has_thrown) = (0, false);
        for _ in 0..most_blocks {
            let block = &blocks[index];
            let stop = self.block(block, has_thrown).err();
            has_thrown = matches!(stop, Some(Stop::Throw));
            let next = match stop {
                None => Some(index + 1).filter(|&next| next < blocks.len()),
                Some(Stop::Branch(number)) => position(number),
                Some(Stop::Throw) => {
                    block.successors.iter().filter_map(|&to| position(to)).find(|&to| blocks[to].is_landing_pad)
                }
                Some(Stop::End) => break,
                Some(Stop::Fault(fault)) => return Err(fault),
            };
            index = next.ok_or_else(|| format!("bb.{} leads nowhere", block.number))?;
        }
        Ok(())
    }

    fn block(&mut self, block: &Block, has_thrown: bool) -> Result<(), Stop> {
        self.steps(&block.live_ins.steps)?;
        let mut instructions = &block.instructions[..];
        if has_thrown {
            let label = instructions.iter().position(|instruction| instruction.role == Role::PadLabel);
            instructions = &instructions[label.ok_or_else(|| Stop::Fault("a landing pad has no label".into()))?..];
        }
        let (mut has_parted, mut outcome) = (false, Ok(()));
        for instruction in instructions {
            if instruction.role == Role::Parting && !std::mem::replace(&mut has_parted, true) {
                self.steps(&block.phi_inputs)?;
            }
            outcome = self.steps(&instruction.steps);
            match &outcome {
                Ok(()) => {}
                Err(Stop::Fault(fault)) => {
                    return Err(Stop::Fault(format!("{fault}, in bb.{}: {}", block.number, instruction.text)));
                }
                Err(_) => break,
            }
        }
        if !has_parted {
            self.steps(&block.phi_inputs)?;
        }
        outcome
    }

    fn steps(&mut self, steps: &[Step]) -> Result<(), Stop> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    /// The lanes in which a step on `place` is taken.
    fn lanes(&self, place: Place) -> Result<impl Iterator<Item = usize> + use<>, Stop> {
        let mask = match place.is_per_thread() {
            true if self.undefined[EXEC.start] != 0 => return Err(Stop::Fault("$exec is undefined".into())),
            true => self.bytes[EXEC.start],
            false => 1,
        };
        Ok((0..LANES).filter(move |lane| mask >> lane & 1 != 0))
    }

    fn step(&mut self, step: &Step) -> Result<(), Stop> {
        match *step {
            Step::Move(to, Input::Place(from)) => {
                for lane in self.lanes(to)? {
                    let (from, to) = (range(from.first(to.bytes), lane), range(to, lane).start);
                    self.bytes.copy_within(from.clone(), to);
                    self.undefined.copy_within(from, to);
                }
            }
            Step::Move(to, from) => self.lanes(to)?.for_each(|lane| self.write(to, lane, self.read(from, lane))),
            Step::Compute(to, formula, ref inputs) => {
                self.lanes(to)?.for_each(|lane| self.write(to, lane, self.compute(formula, inputs, lane)));
            }
            Step::Forget(place) => {
                let borrowed = if place.is_per_thread() { self.bytes[BORROWED.start] } else { 0 };
                for lane in self.lanes(place)?.filter(|lane| borrowed >> lane & 1 == 0) {
                    self.undefined[range(place, lane)].fill(u8::MAX);
                }
            }
            Step::Ballot(to, from) => {
                let mut mask = Sight::defined(0);
                for lane in self.lanes(from)? {
                    let vote = self.read(Input::Place(from), lane);
                    mask.bits |= (vote.bits & 1) << lane;
                    mask.undefined |= vote.undefined & 0xff;
                }
                self.write(to, 0, mask);
            }
            Step::Select(to, mask, choices) => {
                let mask = self.read(mask, 0);
                for lane in self.lanes(to)? {
                    let mut choice = self.read(choices[(mask.bits >> lane & 1) as usize], lane);
                    choice.undefined |= if mask.undefined & 1 == 0 { 0 } else { u128::MAX };
                    self.write(to, lane, choice);
                }
            }
            Step::FirstActive(to, from) => {
                let lane = self.lanes(from)?.next().unwrap_or(0);
                self.write(to, 0, self.read(Input::Place(from), lane));
            }
            Step::Show(input @ Input::Place(place)) => {
                let beyond = u128::MAX.checked_shl(8 * place.bytes as u32).unwrap_or(0);
                for lane in self.lanes(place)? {
                    let Sight { bits, undefined } = self.read(input, lane);
                    self.show(Sight { bits, undefined: undefined | beyond })?;
                }
            }
            Step::Show(input) => self.show(self.read(input, 0))?,
            Step::ChangeMemory => self.memory_changes += 1,
            Step::Branch(condition, block) => match self.read(condition, 0) {
                Sight { undefined: 1.., .. } => return Err(Stop::Fault("a branch depends on undefined bits".into())),
                Sight { bits: 1.., .. } => return Err(Stop::Branch(block)),
                _ => {}
            },
            Step::MayThrow(ref unwinding) => {
                if self.bytes[IN_TRY.start] != 0 && self.read(Input::Chance, 0).bits & 2 != 0 {
                    self.steps(unwinding)?;
                    return Err(Stop::Throw);
                }
            }
            Step::Return => return Err(Stop::End),
            Step::Fault(reason) => return Err(Stop::Fault(reason.into())),
        }
        Ok(())
    }

    fn read(&self, input: Input, lane: usize) -> Sight {
        match input {
            Input::Place(place) => {
                let range = range(place.first(16), lane);
                let gather = |bytes: &[u8]| {
                    let mut all = [0; 16];
                    all[..range.len()].copy_from_slice(&bytes[range.clone()]);
                    u128::from_le_bytes(all)
                };
                Sight { bits: gather(&self.bytes), undefined: gather(&self.undefined) }
            }
            Input::Number(number) => Sight::defined(number),
            Input::Memory => Sight::defined(mix(self.seed, self.memory_changes)),
            Input::Chance => Sight::defined(mix(!self.seed, (self.trace.len() * LANES + lane) as u128)),
        }
    }

    fn write(&mut self, place: Place, lane: usize, value: Sight) {
        let range = range(place.first(16), lane);
        self.bytes[range.clone()].copy_from_slice(&value.bits.to_le_bytes()[..range.len()]);
        self.undefined[range.clone()].copy_from_slice(&value.undefined.to_le_bytes()[..range.len()]);
    }

    fn compute(&self, formula: Formula, inputs: &[Input], lane: usize) -> Sight {
        let (mut values, mut undefined) = ([0; 6], 0);
        for (index, &input) in inputs.iter().enumerate() {
            let sight = self.read(input, lane);
            values[index] = sight.bits;
            undefined |= sight.undefined;
        }
        let values = &values[..inputs.len()];
        let bits = match formula {
            Formula::Hash(name) => values.iter().fold(name, |state, &value| mix(state, value)),
            Formula::CommutativeHash(name) => values.iter().fold(0, |sum: u128, &it| sum.wrapping_add(mix(name, it))),
            Formula::Exact(function) | Formula::Sum(function) => function(values),
        };
        match formula {
            _ if undefined == 0 => Sight::defined(bits),
            Formula::Sum(_) => Sight { bits, undefined: u128::MAX << undefined.trailing_zeros() },
            _ => Sight { bits, undefined: u128::MAX },
        }
    }

    fn show(&mut self, sight: Sight) -> Result<(), Stop> {
        if let Some(trace) = self.expected {
            let expected = trace.get(self.trace.len()).ok_or(Stop::End)?;
            if sight.undefined & !expected.undefined != 0 {
                return Err(Stop::Fault("a value is undefined".into()));
            }
            if (sight.bits ^ expected.bits) & !expected.undefined != 0 {
                return Err(Stop::Fault(format!("{:#x} stands for {:#x}", sight.bits, expected.bits)));
            }
        }
        self.trace.push(sight);
        Ok(())
    }
}
