//! The unwind tables: CFI directives as gimli's instructions, and the `.eh_frame` that gimli writes of them.

use gimli::write::{
    Address, CallFrameInstruction as Rule, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry,
    FrameTable, RelocateWriter, Relocation,
};
use gimli::{LittleEndian, X86_64};

use super::chunk::Mark;
use crate::backend::emit::x86;
use crate::mir::Cfi;

/// On entry the return address is all that lies between the stack pointer and the frame's address.
const RETURN_ADDRESS_SIZE: i32 = 8;

/// What directives that are relative to the current rule need to know of it.
#[derive(Default)]
pub struct State {
    /// From the register that the frame's address is based on.
    offset: i32,
    remembered: Vec<i32>,
}

impl State {
    /// `None` for a directive that gimli cannot write.
    pub fn mark(&mut self, directive: &Cfi) -> Option<Mark> {
        // gimli has the DWARF numbers, and calls `rip` the return address.
        let register = |reg| match x86().reg_name(reg) {
            "rip" => Some(X86_64::RA),
            name => X86_64::name_to_register(name),
        };
        let narrow = |offset: i64| i32::try_from(offset).ok();
        Some(Mark::Frame(match *directive {
            Cfi::StartProc => {
                self.offset = RETURN_ADDRESS_SIZE;
                return Some(Mark::FrameStart);
            }
            Cfi::EndProc => return Some(Mark::FrameEnd),
            Cfi::DefCfa(reg, offset) => Rule::Cfa(register(reg)?, self.set(narrow(offset)?)),
            Cfi::DefCfaOffset(offset) => Rule::CfaOffset(self.set(narrow(offset)?)),
            Cfi::AdjustCfaOffset(bytes) => Rule::CfaOffset(self.set(self.offset.checked_add(narrow(bytes)?)?)),
            Cfi::DefCfaRegister(reg) => Rule::CfaRegister(register(reg)?),
            Cfi::Offset(reg, offset) => Rule::Offset(register(reg)?, narrow(offset)?),
            Cfi::RelOffset(reg, offset) => Rule::Offset(register(reg)?, narrow(offset)?.checked_sub(self.offset)?),
            Cfi::Register(reg, holder) => Rule::Register(register(reg)?, register(holder)?),
            Cfi::Restore(reg) => Rule::Restore(register(reg)?),
            Cfi::Undefined(reg) => Rule::Undefined(register(reg)?),
            Cfi::SameValue(reg) => Rule::SameValue(register(reg)?),
            Cfi::RememberState => {
                self.remembered.push(self.offset);
                Rule::RememberState
            }
            Cfi::RestoreState => {
                self.offset = self.remembered.pop()?;
                Rule::RestoreState
            }
            Cfi::Escape(ref bytes) => Rule::ArgsSize(argument_size(bytes)?),
            _ => return None,
        }))
    }

    fn set(&mut self, offset: i32) -> i32 {
        self.offset = offset;
        offset
    }
}

/// The operand of `DW_CFA_GNU_args_size`, if that is all that the escaped bytes are.
fn argument_size(bytes: &[u8]) -> Option<u32> {
    let mut digits = bytes.strip_prefix(&[gimli::DW_CFA_GNU_args_size.0])?.iter().rev().map(|&byte| u32::from(byte));
    let highest = digits.next().filter(|&digit| digit < 0x80)?;
    digits.try_fold(highest, |size, digit| Some(size.checked_mul(0x80)? + digit.checked_sub(0x80)?))
}

/// The rules of one function.
pub struct Frame {
    /// The index of its section, and its offset there.
    pub start: (usize, u64),
    pub length: u32,
    /// With their offsets in the function.
    pub rules: Vec<(u32, Rule)>,
}

/// `.eh_frame`. The symbol of a relocation is the index of a section.
pub struct Table {
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<Relocation>,
}

impl RelocateWriter for Table {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

pub fn table(frames: Vec<Frame>) -> Result<Table, String> {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -RETURN_ADDRESS_SIZE as i8, X86_64::RA);
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    common.add_instruction(Rule::Cfa(X86_64::RSP, RETURN_ADDRESS_SIZE));
    common.add_instruction(Rule::Offset(X86_64::RA, -RETURN_ADDRESS_SIZE));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for Frame { start: (section, offset), length, rules } in frames {
        let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol: section, addend: offset as i64 }, length);
        for (offset, rule) in rules {
            entry.add_instruction(offset, rule);
        }
        table.add_fde(common, entry);
    }
    let mut section = EhFrame(Table { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    table.write_eh_frame(&mut section).map_err(|error| format!("cannot write the unwind tables: {error}"))?;
    Ok(section.0)
}
