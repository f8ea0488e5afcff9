//! A function as blocks of steps.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Target;
use super::decoder::Decoder;
use super::place::Place;
use super::step::{Input, Step};
use super::storage::Storage;
use super::syntax::{Line, number_after};

pub struct Program {
    /// In the order of the layout.
    pub blocks: Vec<Block>,
    /// The registers that have a value on entry.
    pub arguments: Vec<Place>,
    /// How many bytes the machine needs.
    pub size: usize,
}

pub struct Block {
    pub number: usize,
    pub is_landing_pad: bool,
    pub successors: Vec<usize>,
    pub live_ins: Rc<Instruction>,
    pub instructions: Vec<Rc<Instruction>>,
    /// Each active thread leaves the inputs for the phis of the successors in a place of the phi's own.
    pub phi_inputs: Vec<Step>,
}

pub struct Instruction {
    pub text: String,
    pub steps: Vec<Step>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The unwinder comes here.
    PadLabel,
    /// It brings waiting threads back.
    Restore,
    /// It takes threads out at the end of a block.
    Parting,
    Other,
}

/// Reads bodies that go with one header. It decodes each line once, since mutants differ in few.
pub struct Reader {
    storage: Storage,
    /// The lines outside bundles, and those inside.
    known: [FxHashMap<String, Rc<Instruction>>; 2],
    arguments: FxHashMap<String, Vec<Place>>,
}

impl Program {
    pub fn read(target: &'static Target, document: &str) -> Program {
        let (header, body) = document.split_once("\nbody:").expect("a function has a body");
        Reader::new(target, header).read(body.lines().skip(1))
    }
}

impl Reader {
    pub fn new(target: &'static Target, header: &str) -> Reader {
        Reader { storage: Storage::new(target, header), known: Default::default(), arguments: Default::default() }
    }

    pub fn read<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> Program {
        let (mut blocks, mut phis, mut is_bundled) = (Vec::<Block>::new(), Vec::new(), false);
        for line in lines.map(str::trim_ascii).filter(|line| !matches!(*line, "" | "...")) {
            if line.starts_with("bb.") {
                blocks.push(Block {
                    number: number_after(line, "bb.").unwrap(),
                    is_landing_pad: line.contains("landing-pad"),
                    successors: Vec::new(),
                    live_ins: self.instruction("liveins:", false),
                    instructions: Vec::new(),
                    phi_inputs: Vec::new(),
                });
                continue;
            }
            let index = blocks.len() - 1;
            let block = &mut blocks[index];
            if line.starts_with("successors:") {
                block.successors = line.split(',').filter_map(|edge| number_after(edge, "%bb.")).collect();
            } else if line.starts_with("liveins:") {
                block.live_ins = self.instruction(line, false);
            } else if line.starts_with('%') && line.contains(" = PHI ") {
                phis.push((index, line));
            } else if line == "}" {
                is_bundled = false;
            } else {
                is_bundled |= line.ends_with('{');
                block.instructions.push(self.instruction(line.trim_end_matches(" {"), is_bundled));
            }
        }
        phis.into_iter().for_each(|(index, line)| self.add_phi(&mut blocks, index, line));
        let (storage, entry) = (&mut self.storage, &blocks[0].live_ins.text);
        let arguments = self.arguments.entry(entry.clone());
        let arguments = arguments.or_insert_with(|| Decoder::new(storage, &Line::new(entry)).live_ins()).clone();
        Program { blocks, arguments, size: self.storage.size }
    }

    fn instruction(&mut self, text: &str, is_bundled: bool) -> Rc<Instruction> {
        let known = &mut self.known[usize::from(is_bundled)];
        if let Some(instruction) = known.get(text) {
            return instruction.clone();
        }
        let line = Line::new(text);
        let role = match line.opcode {
            "EH_LABEL" if text.contains(".Lpad") => Role::PadLabel,
            "S_OR_SAVEEXEC_B64" => Role::Restore,
            "S_OR_B64" if text.starts_with("$exec") => Role::Restore,
            opcode if opcode.ends_with("_term") => Role::Parting,
            _ => Role::Other,
        };
        let steps = Decoder::new(&mut self.storage, &line).decode(is_bundled);
        let instruction = Rc::new(Instruction { text: text.to_string(), steps, role });
        known.insert(text.to_string(), instruction.clone());
        instruction
    }

    /// Each thread takes the input of the edge that it came along, once all threads have arrived.
    fn add_phi(&mut self, blocks: &mut [Block], index: usize, text: &str) {
        let line = Line::new(text);
        let operands = Decoder::new(&mut self.storage, &line).explicit;
        let result = operands[0].place();
        let inputs: Vec<_> = operands[1..].chunks(2).map(|pair| (pair[0].source(), pair[1].block())).collect();
        let waiting = self.storage.allocate(result.bytes, result.is_per_thread());
        for (source, number) in inputs {
            let predecessor = blocks.iter_mut().find(|block| block.number == number).unwrap();
            predecessor.phi_inputs.push(Step::Move(waiting, Input::Place(source)));
        }
        let instructions = &mut blocks[index].instructions;
        let is_opened = instructions.first().is_some_and(|first| matches!(first.role, Role::PadLabel | Role::Restore));
        let steps = vec![Step::Move(result, Input::Place(waiting))];
        instructions
            .insert(is_opened.into(), Rc::new(Instruction { text: text.to_string(), steps, role: Role::Other }));
    }
}
