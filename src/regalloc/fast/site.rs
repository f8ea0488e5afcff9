//! What one instruction, or one bundle, asks of the registers.

use index_vec::{IndexVec, index_vec};

use crate::mir::{Function, InstId, MaskRef, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{ClassId, Opcode, PhysReg};

/// An instruction and the index of one of its operands.
pub type At = (InstId, u32);

/// All the operands that name one virtual register.
#[derive(Clone, Copy)]
pub struct Need {
    pub reg: VReg,
    pub class: ClassId,
    pub first_def: Option<At>,
    /// The first use that reads the value from before.
    pub first_read: Option<At>,
    /// Some operand is a use, if only an undefined one.
    pub is_used: bool,
    /// Some def leaves nothing of the old value.
    replaces: bool,
    /// It is read and written in one register.
    is_tied: bool,
    /// It is written while other inputs are still needed.
    pub is_early: bool,
    /// Where the value is before the site, and where it is written. They are set as the site is allocated.
    pub input: Option<PhysReg>,
    pub output: Option<PhysReg>,
    /// Likewise, `DEAD` for its first def or `KILL` for its first read, if the value ends there.
    pub ending: RegFlags,
}

impl Need {
    /// Whether it is written, and keeps some lanes of the old value.
    pub fn is_partial(&self) -> bool {
        self.first_def.is_some() && !self.replaces
    }

    /// Whether one register holds it before and after.
    pub fn is_updated(&self) -> bool {
        self.is_tied || self.is_partial()
    }

    /// Whether its output must keep clear of what the site reads and clobbers.
    pub fn lives_through(&self) -> bool {
        self.is_updated() || self.is_early
    }

    pub fn needs_old_value(&self) -> bool {
        self.first_read.is_some() || self.is_partial()
    }
}

/// An operand that names an unreserved physical register.
#[derive(Clone, Copy)]
pub struct Fixed {
    pub at: At,
    pub reg: PhysReg,
    pub is_early: bool,
    pub is_tied: bool,
    /// The code below has no use for the register. It is set as the site is allocated.
    pub is_end: bool,
}

pub struct Site {
    pub head: InstId,
    pub needs: Vec<Need>,
    /// Indexes into `needs`, by first def and by first read.
    pub outputs: Vec<usize>,
    pub inputs: Vec<usize>,
    pub writes: Vec<Fixed>,
    pub reads: Vec<Fixed>,
    pub masks: Vec<MaskRef>,
    /// The index of each register's need, if it has one; stale otherwise.
    indexes: IndexVec<VReg, u32>,
    /// By physical register, once that has been asked.
    is_reserved: Vec<Option<bool>>,
    /// It has more than one instruction, debug instructions aside.
    pub is_bundle: bool,
    /// It writes a register while other inputs are still needed.
    pub has_early_write: bool,
}

impl Site {
    pub fn new(function: &Function) -> Site {
        Site {
            head: InstId::new(0),
            needs: Vec::new(),
            outputs: Vec::new(),
            inputs: Vec::new(),
            writes: Vec::new(),
            reads: Vec::new(),
            masks: Vec::new(),
            indexes: index_vec![0; function.vregs.len()],
            is_reserved: vec![None; function.target.reg_names().count()],
            is_bundle: false,
            has_early_write: false,
        }
    }

    #[inline]
    pub fn need(&self, reg: VReg) -> Option<&Need> {
        self.needs.get(self.indexes[reg] as usize).filter(|need| need.reg == reg)
    }

    /// Makes this the site of the bundle at `head`, all of whose virtual registers have a class.
    #[inline]
    pub fn gather(&mut self, function: &Function, head: InstId) {
        self.head = head;
        self.needs.clear();
        self.outputs.clear();
        self.inputs.clear();
        self.writes.clear();
        self.reads.clear();
        self.masks.clear();
        (self.is_bundle, self.has_early_write) = (false, false);
        if function[head].is_bundled() {
            self.gather_bundle(function, head);
        } else if !function[head].opcode.is_debug() {
            self.gather_operands(function, head, false, false);
        }
    }

    #[inline(always)]
    fn gather_operands(&mut self, function: &Function, inst: InstId, writes_early: bool, is_summary: bool) {
        for (operand, index) in function.ops(inst).iter().zip(0..) {
            match operand {
                Operand::Reg(operand) => {
                    let is_early = (writes_early || operand.is(RegFlags::EARLY_CLOBBER)) && operand.is_def();
                    self.add(function, (inst, index), operand, is_early, is_summary);
                }
                Operand::RegMask(mask) => self.masks.push(*mask),
                _ => {}
            }
        }
    }

    #[cold]
    fn gather_bundle(&mut self, function: &Function, head: InstId) {
        let members = function.bundle(head).filter(|&inst| !function[inst].opcode.is_debug());
        let is_bundle = members.clone().nth(1).is_some();
        self.is_bundle = is_bundle;
        // Members run in turn, so what is written before the last that has an input is written early.
        let has_input = |&inst: &InstId| function.regs(inst).any(|operand| is_input(function, operand));
        let mut last_reader = if is_bundle { members.clone().filter(has_input).last() } else { None };
        for inst in members {
            last_reader.take_if(|last| *last == inst);
            let is_summary = is_bundle && function[inst].opcode == Opcode::BUNDLE;
            self.gather_operands(function, inst, last_reader.is_some() && !is_summary, is_summary);
        }
        for need in self.needs.iter_mut().filter(|need| is_bundle && need.first_def.is_some()) {
            need.is_tied |= need.first_read.is_some();
            let defines = |inst| function.mentions(inst, need.reg).any(RegOperand::is_def);
            need.replaces |= function[head].opcode == Opcode::BUNDLE && !function.bundle(head).skip(1).any(defines);
        }
    }

    #[inline(always)]
    fn add(&mut self, function: &Function, at: At, operand: &RegOperand, is_early: bool, is_summary: bool) {
        self.has_early_write |= is_early;
        match operand.reg {
            Reg::Phys(reg) => {
                if self.is_reserved(function, reg) {
                    return;
                }
                if operand.is_def() {
                    self.writes.push(Fixed { at, reg, is_early, is_tied: operand.tied_to().is_some(), is_end: false });
                } else if operand.reads() {
                    self.reads.push(Fixed { at, reg, is_early, is_tied: false, is_end: false });
                }
            }
            Reg::Virt(reg) => {
                let index = self.index_of(function, reg);
                let need = &mut self.needs[index];
                if operand.is_def() {
                    if need.first_def.is_none() {
                        need.first_def = Some(at);
                        self.outputs.push(index);
                    }
                    need.replaces |= !is_summary && (operand.sub.is_none() || operand.is_undef());
                    need.is_early |= is_early;
                    return;
                }
                need.is_used = true;
                if operand.reads() {
                    if need.first_read.is_none() {
                        need.first_read = Some(at);
                        self.inputs.push(index);
                    }
                    need.is_tied |= operand.tied_to().is_some();
                }
            }
            Reg::None => {}
        }
    }

    #[inline(always)]
    fn index_of(&mut self, function: &Function, reg: VReg) -> usize {
        if self.need(reg).is_none() {
            self.indexes[reg] = self.needs.len() as u32;
            self.needs.push(Need {
                reg,
                class: function.class_of(reg).expect("generic registers were refused"),
                first_def: None,
                first_read: None,
                is_used: false,
                replaces: false,
                is_tied: false,
                is_early: false,
                input: None,
                output: None,
                ending: RegFlags::empty(),
            });
        }
        self.indexes[reg] as usize
    }

    #[inline(always)]
    pub fn is_reserved(&mut self, function: &Function, reg: PhysReg) -> bool {
        *self.is_reserved[usize::from(reg.0)].get_or_insert_with(|| function.reserved.contains(reg))
    }

    /// Whether the site reads or clobbers `reg` by name, so that nothing can live through in it.
    pub fn is_in_the_way(&self, function: &Function, reg: PhysReg) -> bool {
        self.is_clobbered(function, reg) || self.reads.iter().any(|read| function.target.overlap(read.reg, reg))
    }

    pub fn is_clobbered(&self, function: &Function, reg: PhysReg) -> bool {
        self.masks.iter().any(|&mask| !reg.is_in(function.mask(mask)))
    }
}

fn is_input(function: &Function, operand: &RegOperand) -> bool {
    let is_allocated = match operand.reg {
        Reg::Phys(reg) => function.reserved.is_allocatable(reg),
        Reg::Virt(_) => true,
        Reg::None => false,
    };
    is_allocated && operand.is_use() && operand.reads()
}
