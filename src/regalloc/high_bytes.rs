//! Keeping every instruction that names one of x86-64's high bytes, such as `$ah`, free of a REX prefix.
//!
//! No allocation order holds a high byte, so only the input's own operands are ever one: a physical register, or that
//! part of a virtual one. The other registers of such an instruction get classes that need no prefix. Where they
//! cannot, the byte goes through a low register.

use smallvec::SmallVec;

use crate::mir::{Diagnostic, Function, InstId, Operand, Place, Reg, RegFlags, RegOperand, VReg};
use crate::target::{ClassId, HighBytes, Opcode, Props, SubIdx};

/// Returns the virtual registers whose classes must now stay as narrow as they are.
pub fn constrain(function: &mut Function) -> Result<Vec<VReg>, Diagnostic> {
    let mut narrowed = Vec::new();
    let Some(bytes) = function.target.high_bytes() else { return Ok(narrowed) };
    if !may_have_high_byte(function, &bytes) {
        return Ok(narrowed);
    }
    let mut pending: Vec<InstId> = function.all_insts().filter(|&inst| has_high_byte(function, &bytes, inst)).collect();
    while let Some(inst) = pending.pop() {
        match plain_classes(function, &bytes, inst) {
            Some(classes) => {
                for (reg, class) in classes {
                    function.set_class(reg, class);
                    narrowed.push(reg);
                }
            }
            None => pending.extend(isolate(function, &bytes, inst)?),
        }
    }
    Ok(narrowed)
}

/// A quick test that spares most functions the walk.
fn may_have_high_byte(function: &Function, bytes: &HighBytes) -> bool {
    let members = function.target.members(bytes.class).iter().copied();
    let highest = members.max().map_or(Reg::None, Reg::Phys);
    let is_suspect = |operand: &RegOperand| match operand.reg {
        Reg::Virt(_) => operand.sub == bytes.index,
        _ => {
            !operand.is_implicit()
                && operand.reg != Reg::None
                && operand.reg <= highest
                && is_high(function, bytes, operand)
        }
    };
    function.all_regs().any(is_suspect)
        || function.may_have(|inst| takes_sub_index(inst.opcode))
        || function.vregs.indices().any(|reg| function.class_of(reg) == Some(bytes.class))
}

fn takes_sub_index(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::INSERT_SUBREG | Opcode::EXTRACT_SUBREG | Opcode::REG_SEQUENCE)
}

#[inline]
fn is_high(function: &Function, bytes: &HighBytes, operand: &RegOperand) -> bool {
    !operand.is_implicit()
        && match operand.reg {
            Reg::Phys(reg) => function.target.class_contains(bytes.class, reg),
            Reg::Virt(reg) => operand.sub == bytes.index || function.class_of(reg) == Some(bytes.class),
            Reg::None => false,
        }
}

#[inline]
fn has_high_byte(function: &Function, bytes: &HighBytes, inst: InstId) -> bool {
    let opcode = function[inst].opcode;
    if takes_sub_index(opcode) && function.ops(inst).contains(&Operand::Imm(bytes.index.0.into())) {
        return true;
    }
    // An asm's operands belong to different instructions, and a stack map encodes none.
    let is_encoded = !function.target.is_shared(opcode)
        || opcode.is_copy_like()
        || opcode.is_phi()
        || opcode == Opcode::INSERT_SUBREG;
    function.regs(inst).any(|operand| is_high(function, bytes, operand)) && is_encoded
}

/// The classes with which the virtual registers of `inst` need no prefix. `None` if it needs one whatever they are.
fn plain_classes(function: &Function, bytes: &HighBytes, inst: InstId) -> Option<SmallVec<[(VReg, ClassId); 4]>> {
    let target = &function.target;
    let (widest, _) = bytes.widths[3];
    // An operation on 64 bits has a prefix of its own. No move or arithmetic that takes a byte has a wider operand.
    let result = function.desc(inst).operands().first().filter(|_| function.desc(inst).def_count() > 0);
    if result.and_then(|info| target.operand_class(info)).is_some_and(|class| target.is_subclass(class, widest)) {
        return None;
    }
    let mut classes = SmallVec::<[(VReg, ClassId); 4]>::new();
    for operand in function.regs(inst).filter(|operand| !operand.is_implicit()) {
        for &(all, plain) in &bytes.widths {
            match operand.reg {
                Reg::Phys(reg) if target.class_contains(all, reg) && !target.class_contains(plain, reg) => return None,
                Reg::Virt(reg) if function.class_of(reg).is_some_and(|own| target.is_subclass(own, all)) => {
                    let mut class = target.common_subclass(function.class_of(reg)?, plain)?;
                    // `$si` needs no prefix, but its low byte does.
                    if operand.sub.is_some() && target.sub_bits(operand.sub) == (0, 8) {
                        class = target.matching_superclass(class, bytes.widths[0].1, operand.sub)?;
                    }
                    classes.retain(|(known, _)| *known != reg);
                    classes.push((reg, class));
                }
                _ => {}
            }
        }
    }
    Some(classes)
}

/// Gives `inst` a low register in the place of each high byte. Returns the copies to and from those.
fn isolate(function: &mut Function, bytes: &HighBytes, inst: InstId) -> Result<Vec<InstId>, Diagnostic> {
    let is_bundled = function.bundle(function.bundle_head(inst)).nth(1).is_some();
    let is_movable = !function.target.is_shared(function[inst].opcode) || function[inst].opcode == Opcode::COPY;
    if is_bundled || !is_movable || function.desc(inst).is(Props::TERMINATOR) {
        return Err(function.error_at(inst, "this instruction names a high byte, but needs a REX prefix"));
    }
    let (mut copies, mut stand_ins) = (Vec::new(), SmallVec::<[((Reg, SubIdx), VReg); 2]>::new());
    for index in 0..function.ops(inst).len() {
        let Some(&high) = function.ops(inst)[index].as_reg().filter(|it| is_high(function, bytes, it)) else {
            continue;
        };
        let known = stand_ins.iter().find(|(part, _)| *part == (high.reg, high.sub)).map(|&(_, low)| low);
        let low = known.unwrap_or_else(|| function.new_vreg(bytes.widths[0].1));
        stand_ins.push(((high.reg, high.sub), low));
        let part = Operand::reg(high.reg, high.sub, high.flags & (RegFlags::DEF | RegFlags::UNDEF));
        let (operands, place) = match high.is_def() {
            true => ([part, Operand::reg(low, SubIdx::NONE, RegFlags::empty())], Place::After(inst)),
            false => ([Operand::def(low), part], Place::Before(inst)),
        };
        let copy = function.create(Opcode::COPY, &operands, inst);
        function.insert(copy, place);
        copies.push(copy);
        let operand = function.reg_op_mut(inst, index);
        (operand.reg, operand.sub) = (low.into(), SubIdx::NONE);
        operand.flags &= RegFlags::DEF | RegFlags::EARLY_CLOBBER;
    }
    Ok(copies)
}
