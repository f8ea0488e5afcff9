//! A run of bytes for one section, and its layout: each branch as short as it can be, and padding to align.

use gimli::write::CallFrameInstruction;
use rustc_hash::FxHashMap;

use super::encode::Reading;
use crate::backend::emit::sections::{Flags, Section};
use crate::backend::emit::statement::{Expression, Label};

/// After this many rounds of lengthening, every branch is made long, so that no input takes quadratic time.
const MOST_ROUNDS: usize = 32;

/// The processor makers' instructions that do nothing, by their length less one.
const NOPS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// Bytes that wait for the value of a label.
pub struct Fixup {
    pub size: u8,
    pub reading: Reading,
    /// For a relative reading, counted from the start of these bytes.
    pub value: Expression,
    /// Whether a linker may rewrite the instruction to do without the GOT, and if so whether it has a REX prefix.
    pub relaxable: Option<bool>,
}

pub enum Mark {
    Label(Label),
    Fixup(Fixup),
    FrameStart,
    Frame(CallFrameInstruction),
    FrameEnd,
    // The rest stand for bytes that `Chunk::bytes` lacks until it is laid out.
    Align(u64),
    Fill {
        count: u64,
        byte: u8,
    },
    /// Each form ends with its displacement: one byte in the first, four in the second.
    Branch {
        target: Expression,
        forms: [&'static [u8]; 2],
        is_long: bool,
    },
}

pub struct Chunk {
    pub section: Section,
    /// At least that of every mark.
    pub alignment: u64,
    /// Empty in a section of zeros, once it is laid out.
    pub bytes: Vec<u8>,
    /// Known once it is laid out.
    pub size: u64,
    /// With their offsets in `bytes`, rising.
    pub marks: Vec<(u64, Mark)>,
}

impl Chunk {
    pub fn new(section: Section) -> Chunk {
        Chunk { section, alignment: 1, bytes: Vec::new(), size: 0, marks: Vec::new() }
    }

    pub fn mark(&mut self, mark: Mark) {
        self.marks.push((self.bytes.len() as u64, mark));
    }

    /// The final offset of each mark, and then of the end.
    fn offsets(&self) -> Vec<u64> {
        let mut added = 0_u64;
        let mut offsets = Vec::with_capacity(self.marks.len() + 1);
        for (raw, mark) in &self.marks {
            let offset = raw.saturating_add(added);
            offsets.push(offset);
            added = added.saturating_add(match *mark {
                Mark::Align(bound) => offset.wrapping_neg() % bound,
                Mark::Fill { count, .. } => count,
                Mark::Branch { forms, is_long, .. } => forms[usize::from(is_long)].len() as u64,
                _ => 0,
            });
        }
        offsets.push(added.saturating_add(self.bytes.len() as u64));
        offsets
    }

    /// For each branch to a label of this chunk, the indexes of the two marks. Any other branch is made long.
    fn local_branches(&mut self) -> Vec<(usize, usize)> {
        let labels = self.marks.iter().enumerate().filter_map(|(index, (_, mark))| match mark {
            Mark::Label(label @ (Label::Block(..) | Label::Temporary(_))) => Some((label.clone(), index)),
            _ => None,
        });
        let labels: FxHashMap<Label, usize> = labels.collect();
        let mut branches = Vec::new();
        for (index, (_, mark)) in self.marks.iter_mut().enumerate() {
            if let Mark::Branch { target, is_long, .. } = mark {
                let label = target.label.as_ref().filter(|&label| *target == label.clone().into());
                let found = label.and_then(|label| labels.get(label));
                *is_long = found.is_none();
                branches.extend(found.map(|&label| (index, label)));
            }
        }
        branches
    }

    /// Lengthens branches until all reach.
    fn relax(&mut self) -> Vec<u64> {
        let mut short = self.local_branches();
        for round in 0.. {
            let (offsets, count) = (self.offsets(), short.len());
            short.retain(|&(branch, label)| {
                let Mark::Branch { forms, is_long, .. } = &mut self.marks[branch].1 else { return false };
                let distance = offsets[label].wrapping_sub(offsets[branch] + forms[0].len() as u64) as i64;
                *is_long = i8::try_from(distance).is_err() || round == MOST_ROUNDS;
                !*is_long
            });
            if short.len() == count {
                break;
            }
        }
        self.offsets()
    }

    /// Leaves only labels, fixups and frame marks, at their final offsets. `None` if it would have more than
    /// `most_bytes`.
    pub fn laid_out(mut self, most_bytes: u64) -> Option<Chunk> {
        let offsets = self.relax();
        let size = offsets[self.marks.len()];
        let mut laid = Chunk { size, alignment: self.alignment, ..Chunk::new(self.section) };
        if laid.section.is_zeros() {
            let labels = offsets.into_iter().zip(self.marks).filter(|(_, (_, mark))| matches!(mark, Mark::Label(_)));
            laid.marks = labels.map(|(offset, (_, mark))| (offset, mark)).collect();
            return Some(laid);
        }
        laid.bytes.reserve_exact((size <= most_bytes).then_some(size)? as usize);
        let mut copied = 0;
        for (raw, mark) in self.marks {
            laid.bytes.extend(&self.bytes[std::mem::replace(&mut copied, raw as usize)..raw as usize]);
            laid.place(mark);
        }
        laid.bytes.extend(&self.bytes[copied..]);
        Some(laid)
    }

    fn place(&mut self, mark: Mark) {
        match mark {
            Mark::Align(bound) => {
                let count = (self.bytes.len() as u64).wrapping_neg() % bound;
                self.bytes.extend(padding(&self.section, count as usize));
            }
            Mark::Fill { count, byte } => self.bytes.resize(self.bytes.len() + count as usize, byte),
            Mark::Branch { target, forms, is_long } => {
                let (form, size) = if is_long { (forms[1], 4) } else { (forms[0], 1) };
                self.bytes.extend(&form[..form.len() - usize::from(size)]);
                let value = Expression { offset: target.offset.wrapping_sub(size.into()), ..target };
                self.mark(Mark::Fixup(Fixup { size, reading: Reading::Branch, value, relaxable: None }));
                self.bytes.extend(&[0; 4][..size.into()]);
            }
            _ => self.mark(mark),
        }
    }
}

/// In code, as few instructions as will do.
pub fn padding(section: &Section, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    if section.flags.contains(Flags::EXECUTABLE) {
        for nop in bytes.chunks_mut(NOPS.len()) {
            nop.copy_from_slice(NOPS[nop.len() - 1]);
        }
    }
    bytes
}
