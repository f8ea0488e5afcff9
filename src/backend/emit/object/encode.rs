//! Instructions as bytes. iced-x86 decodes the probe of a form, which tells what instruction it is there and where
//! each MIR operand goes. With the real operands put in, iced-x86 encodes it.

use std::sync::{LazyLock, OnceLock};

use iced_x86::{Decoder, DecoderOptions, OpKind, Register};
use smallvec::SmallVec;

use crate::backend::emit::limits::refusal;
use crate::backend::emit::statement::{Address, Expression, Instruction};
use crate::backend::emit::x86;
use crate::support::Diagnostic;
use crate::target::{Form, PhysReg, Role};

/// Where iced-x86 has a MIR operand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    /// It may take a general register at another width. `shift` leads from the one to the other in [`Register`].
    Register {
        operand: u32,
        shift: i32,
    },
    Mask,
    Immediate(u32),
    Target,
    Address,
    /// An address that is only a number.
    Absolute,
}

struct Template {
    probe: iced_x86::Instruction,
    /// With the index of the MIR operand.
    slots: SmallVec<[(usize, Slot); 4]>,
}

/// `None` where iced-x86 does not know the instruction.
type LazyTemplate = OnceLock<Option<Box<Template>>>;

/// By form.
static TEMPLATES: LazyLock<Box<[LazyTemplate]>> =
    LazyLock::new(|| (0..Form::count()).map(|_| OnceLock::new()).collect());

/// By `PhysReg`. [`Register::None`] where iced-x86 lacks it.
static REGISTERS: LazyLock<Vec<Register>> = LazyLock::new(|| {
    let mut registers = vec![Register::None; x86().reg_names().count()];
    for register in Register::values() {
        let name = format!("{register:?}").to_lowercase();
        let low_byte = name.strip_suffix('l').map(|stem| format!("{stem}b"));
        let pair =
            name.strip_prefix('k').and_then(|number| Some(format!("{name}_k{}", number.parse::<u8>().ok()? + 1)));
        let known = [Some(name), low_byte, pair].into_iter().flatten().filter_map(|name| x86().reg(&name));
        for reg in known {
            registers[usize::from(reg.0)] = register;
        }
    }
    registers
});

fn register(reg: PhysReg) -> Result<Register, Diagnostic> {
    let known = Some(REGISTERS[usize::from(reg.0)]).filter(|&register| register != Register::None);
    known.ok_or_else(|| refusal(format_args!("${} in an object file", x86().reg_name(reg))))
}

/// How far apart two widths of one general register are, or zero for any register and itself.
fn shift(from: Register, to: Register) -> Option<i32> {
    let is_general = |register| (Register::AX..=Register::R15).contains(&register);
    let distance = to as i32 - from as i32;
    (from == to || is_general(from) && is_general(to) && distance % 16 == 0).then_some(distance)
}

impl Template {
    /// `None` unless every operand that varies is found.
    fn derive(instruction: &Instruction) -> Option<Template> {
        let bytes = instruction.form.probe();
        let probe = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
        // iced-x86 drops the REX prefix of a 3DNow! instruction.
        (!probe.is_invalid() && probe.len() == bytes.len() && !bytes.starts_with(&[0x0f, 0x0f])).then_some(())?;
        let find = |test: &dyn Fn(u32) -> bool| (0..probe.op_count()).find(|&operand| test(operand));
        let has = |kind: OpKind| find(&|operand| probe.op_kind(operand) == kind).is_some();
        let mut slots = SmallVec::new();
        for (index, operand) in instruction.encoding.operands().iter().enumerate() {
            let slot = match operand.role() {
                Role::Register => {
                    let wanted = register(PhysReg(operand.value)).ok()?;
                    let slot = |operand: u32| {
                        let shift = shift(wanted, probe.op_register(operand))?;
                        (probe.op_kind(operand) == OpKind::Register).then_some(Slot::Register { operand, shift })
                    };
                    (0..probe.op_count()).find_map(slot).or((probe.op_mask() == wanted).then_some(Slot::Mask))?
                }
                Role::Immediate | Role::Predicate => {
                    let wanted = u64::from(operand.value);
                    let is_absolute = has(OpKind::Memory) && probe.memory_displacement64() == wanted;
                    let found = find(&|operand| probe.try_immediate(operand).ok() == Some(wanted));
                    found.map(Slot::Immediate).or(is_absolute.then_some(Slot::Absolute))?
                }
                Role::Target => has(OpKind::NearBranch64).then_some(Slot::Target)?,
                Role::Address => has(OpKind::Memory).then_some(Slot::Address)?,
                Role::Implied | Role::Fixed | Role::Selector => continue,
            };
            slots.push((index, slot));
        }
        Some(Template { probe, slots })
    }
}

/// How the processor reads a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Unsigned,
    /// Its sign is extended to 64 bits.
    Signed,
    /// As the distance of data from the end of the instruction.
    Relative,
    /// Likewise, of where to go.
    Branch,
}

/// Bytes of an instruction that wait for the value of a label.
pub struct Field<'i> {
    /// From the start of the instruction.
    pub offset: usize,
    pub size: usize,
    pub reading: Reading,
    pub value: &'i Expression,
}

pub struct Encoder(iced_x86::Encoder);

impl Encoder {
    pub fn new() -> Encoder {
        Encoder(iced_x86::Encoder::new(64))
    }

    /// Appends the bytes to `code`, with zeros in the fields that it returns.
    pub fn encode<'i>(
        &mut self,
        instruction: &'i Instruction,
        code: &mut Vec<u8>,
    ) -> Result<SmallVec<[Field<'i>; 2]>, Diagnostic> {
        if instruction.arguments.is_empty() {
            code.extend(instruction.form.probe());
            return Ok(SmallVec::new());
        }
        let name = || x86().opcode_name(instruction.opcode);
        let template = TEMPLATES[instruction.form.0].get_or_init(|| Template::derive(instruction).map(Box::new));
        let template = template.as_ref().ok_or_else(|| refusal(format_args!("{} in an object file", name())))?;
        let mut filled = template.probe;
        for &(index, slot) in template.slots.iter() {
            fill(&mut filled, instruction, index, slot)?;
        }
        let start = code.len();
        self.0.set_buffer(std::mem::take(code));
        let encoded = self.0.encode(&filled, 0);
        *code = self.0.take_buffer();
        encoded.map_err(|error| format!("{} cannot be encoded: {error}", name()))?;
        let fields = template.slots.iter().filter_map(|&(index, slot)| self.field(&filled, instruction, index, slot));
        let mut fields: SmallVec<[Field; 2]> = fields.collect();
        fields.retain(|field| {
            let number = field.value.as_number();
            code[start + field.offset..][..field.size]
                .copy_from_slice(&number.unwrap_or(0).to_le_bytes()[..field.size]);
            number.is_none()
        });
        Ok(fields)
    }

    /// The field of the last instruction that the encoder could not fill: it has a label or is relative.
    fn field<'i>(
        &self,
        filled: &iced_x86::Instruction,
        instruction: &'i Instruction,
        index: usize,
        slot: Slot,
    ) -> Option<Field<'i>> {
        let (value, reading) = match slot {
            Slot::Register { .. } | Slot::Mask => return None,
            Slot::Address if filled.is_ip_rel_memory_operand() => (instruction.value(index + 3), Reading::Relative),
            Slot::Address => (instruction.value(index + 3), Reading::Signed),
            Slot::Target => (instruction.value(index), Reading::Branch),
            Slot::Immediate(operand) if filled.op_kind(operand) == OpKind::Immediate32to64 => {
                (instruction.value(index), Reading::Signed)
            }
            Slot::Immediate(_) | Slot::Absolute => (instruction.value(index), Reading::Unsigned),
        };
        if value.label.is_none() && matches!(reading, Reading::Signed | Reading::Unsigned) {
            return None;
        }
        let offsets = self.0.get_constant_offsets();
        let (offset, size) = match slot {
            Slot::Address | Slot::Absolute => (offsets.displacement_offset(), offsets.displacement_size()),
            Slot::Immediate(operand) if filled.op_kind(operand) == OpKind::Immediate8_2nd => {
                (offsets.immediate_offset2(), offsets.immediate_size2())
            }
            _ => (offsets.immediate_offset(), offsets.immediate_size()),
        };
        Some(Field { offset, size, reading, value })
    }
}

fn fill(
    filled: &mut iced_x86::Instruction,
    instruction: &Instruction,
    index: usize,
    slot: Slot,
) -> Result<(), Diagnostic> {
    let unfit = || format!("operand {index} of {} is out of range", x86().opcode_name(instruction.opcode));
    let number = || instruction.value(index).as_number().unwrap_or(0);
    match slot {
        Slot::Register { operand, shift } => {
            let shifted = register(instruction.register(index))? as i32 + shift;
            filled.set_op_register(operand, Register::try_from(shifted as usize).map_err(|_| unfit())?);
        }
        Slot::Mask => {
            let mask = Some(register(instruction.register(index))?)
                .filter(|mask| (Register::K1..=Register::K7).contains(mask));
            filled.set_op_mask(mask.ok_or_else(unfit)?);
        }
        Slot::Immediate(operand) => {
            if !fits(number(), filled.op_kind(operand)) {
                return Err(unfit().into());
            }
            filled.set_immediate_i64(operand, number());
        }
        Slot::Target => filled.set_near_branch64(0),
        Slot::Absolute => filled.set_memory_displacement64(number() as u64),
        Slot::Address => {
            let address = instruction.address(index);
            i32::try_from(address.displacement.offset).map_err(|_| unfit())?;
            fill_address(filled, &address)?;
        }
    }
    Ok(())
}

/// An immediate that the processor does not extend may be written with or without a sign.
fn fits(number: i64, kind: OpKind) -> bool {
    let range = match kind {
        OpKind::Immediate8 | OpKind::Immediate8_2nd => -0x80..0x100,
        OpKind::Immediate8to16 | OpKind::Immediate8to32 | OpKind::Immediate8to64 => -0x80..0x80,
        OpKind::Immediate16 => -0x8000..0x1_0000,
        OpKind::Immediate32 => -0x8000_0000..0x1_0000_0000,
        OpKind::Immediate32to64 => -0x8000_0000..0x8000_0000,
        _ => return true,
    };
    range.contains(&number)
}

fn fill_address(filled: &mut iced_x86::Instruction, address: &Address) -> Result<(), Diagnostic> {
    let or_none = |reg: Option<PhysReg>| reg.map_or(Ok(Register::None), register);
    let (base, index) = (or_none(address.base)?, or_none(address.index)?);
    filled.set_memory_base(base);
    filled.set_memory_index(index);
    filled.set_memory_index_scale(address.scale);
    if let Some(segment) = address.segment {
        filled.set_segment_prefix(register(segment)?);
    }
    let is_narrow =
        base == Register::EIP || [base, index].iter().any(|reg| (Register::EAX..=Register::R15D).contains(reg));
    let number = address.displacement.as_number().filter(|_| !filled.is_ip_rel_memory_operand());
    filled.set_memory_displacement64(number.unwrap_or(0) as u64);
    // The encoder widens a byte that is too narrow. It calls the full width by the size of the address.
    filled.set_memory_displ_size(match number {
        Some(number) if base != Register::None => u32::from(number != 0),
        _ if is_narrow => 4,
        _ => 8,
    });
    Ok(())
}
