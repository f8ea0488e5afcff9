//! The System V stack frame: its registers, its measures, and the instructions that build and address it.

use super::{Lowering, Part, Template};
use crate::target::x86::registers::frame_shape;
use crate::target::{Arg, FrameShape, FunctionFacts, InstView, Opcode, PhysReg};

/// What an instruction does to the stack pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackEffect {
    /// It opens a call sequence whose arguments take this many bytes.
    OpensCall(i64),
    /// It closes one. The callee has popped some of the bytes itself.
    ClosesCall {
        bytes: i64,
        popped: i64,
    },
    PushesWord,
    /// It writes below the stack pointer, and leaves that as it was.
    UsesWordBelow,
    Adds(i64),
    /// A tail call that moves the return address.
    MovesReturnAddress,
}

impl Lowering {
    /// The size of a return address and of a pushed register.
    pub const WORD: i64 = 8;
    /// How many bytes below the stack pointer a leaf may use.
    pub const RED_ZONE: i64 = 128;
    /// How many operands after its base the displacement of an address comes.
    pub const DISPLACEMENT: usize = 3;

    pub fn frame_shape(&self, function: &dyn FunctionFacts) -> FrameShape {
        frame_shape(&self.0, function)
    }

    /// Whether a calling convention has a frame like C's.
    pub fn has_plain_frame(&self, convention: &str) -> bool {
        const PLAIN: &str = "\
            anyregcc coldcc cxx_fast_tlscc fastcc ghccc graalcc intel_ocl_bicc preserve_allcc \
            preserve_mostcc preserve_nonecc swiftcc x86_64_sysvcc x86_fastcallcc x86_regcallcc x86_stdcallcc \
            x86_thiscallcc x86_vectorcallcc";
        convention.is_empty() || PLAIN.split(' ').any(|plain| plain == convention)
    }

    pub fn stack_pointer(&self) -> PhysReg {
        self.0.known_reg("rsp")
    }

    pub fn frame_pointer(&self) -> PhysReg {
        self.0.known_reg("rbp")
    }

    pub fn base_pointer(&self) -> PhysReg {
        self.0.known_reg("rbx")
    }

    /// The registers that a word may be popped into to drop it, the preferred first.
    pub fn scratch_registers(&self) -> [PhysReg; 8] {
        ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r11"].map(|name| self.0.known_reg(name))
    }

    pub fn can_push(&self, reg: PhysReg) -> bool {
        self.is_in("gr64", reg)
    }

    pub fn push(&self, value: Part) -> Template {
        self.template("PUSH64r", &[value])
    }

    pub fn pop(&self, reg: PhysReg) -> Template {
        self.template("POP64r", &[Part::Def(reg)])
    }

    /// It leaves the flags alone.
    pub fn set_pointer(&self, to: PhysReg, base: PhysReg, offset: i64) -> Template {
        if offset == 0 {
            return self.template("MOV64rr", &[Part::Def(to), Part::Use(base)]);
        }
        self.template("LEA64r", &[&[Part::Def(to)][..], &address(base, offset)].concat())
    }

    pub fn add_to_stack(&self, bytes: i64) -> Template {
        self.on_stack_pointer(if bytes < 0 { "SUB64ri32" } else { "ADD64ri32" }, bytes.abs())
    }

    pub fn align_stack(&self, alignment: i64) -> Template {
        self.on_stack_pointer("AND64ri32", -alignment)
    }

    fn on_stack_pointer(&self, name: &str, value: i64) -> Template {
        let parts = [Part::Def(self.stack_pointer()), Part::Use(self.stack_pointer()), Part::Imm(value)];
        Template { ignores_flags: true, ..self.template(name, &parts) }
    }

    /// A store to the top of the stack, which faults on a guard page.
    pub fn probe(&self) -> Template {
        self.template("MOV64mi32", &[&address(self.stack_pointer(), 0)[..], &[Part::Imm(0)]].concat())
    }

    /// The register in which a loop of probes keeps its end. No argument of C's is passed in it.
    pub fn probe_bound(&self) -> PhysReg {
        self.0.known_reg("r11")
    }

    /// What sets that register to `bytes` below the stack pointer.
    pub fn set_probe_bound(&self, bytes: i64) -> [Template; 2] {
        let bound = self.probe_bound();
        let lower = self.template("SUB64ri32", &[Part::Def(bound), Part::Use(bound), Part::Imm(bytes)]);
        [self.set_pointer(bound, self.stack_pointer(), 0), Template { ignores_flags: true, ..lower }]
    }

    /// The comparison and the branch that end the loop. The first operand of the branch is to be its start.
    pub fn repeat_until_bound(&self) -> [Template; 2] {
        const IF_NOT_EQUAL: i64 = 5;
        [
            self.template("CMP64rr", &[Part::Use(self.stack_pointer()), Part::Use(self.probe_bound())]),
            self.template("JCC_1", &[Part::NoReg, Part::Imm(IF_NOT_EQUAL)]),
        ]
    }

    /// `view` is asked only for the few opcodes whose operands matter.
    pub fn stack_effect(&self, opcode: Opcode, view: impl FnOnce() -> InstView) -> Option<StackEffect> {
        let number = |arg: Arg| if let Arg::Imm(value) = arg { Some(value) } else { None };
        match self.0.opcode_name(opcode) {
            "ADJCALLSTACKDOWN64" => number(view().args[0]).map(StackEffect::OpensCall),
            "ADJCALLSTACKUP64" => {
                let args = view().args;
                Some(StackEffect::ClosesCall { bytes: number(args[0])?, popped: number(args[1])? })
            }
            "PUSH64r" | "PUSH64rmr" | "PUSH64rmm" | "PUSH64i32" | "PUSH64i8" => Some(StackEffect::PushesWord),
            "RDFLAGS64" | "WRFLAGS64" => Some(StackEffect::UsesWordBelow),
            name @ ("ADD64ri32" | "SUB64ri32") => {
                let args = view().args;
                let value = number(args[2]).filter(|_| args[0] == Arg::Phys(self.stack_pointer()))?;
                Some(StackEffect::Adds(if name == "ADD64ri32" { value } else { value.checked_neg()? }))
            }
            name @ ("TCRETURNdi64" | "TCRETURNri64" | "TCRETURNdi64cc" | "TCRETURNmi64") => {
                let amount = view().args[if name == "TCRETURNmi64" { 5 } else { 1 }];
                (amount != Arg::Imm(0)).then_some(StackEffect::MovesReturnAddress)
            }
            _ => None,
        }
    }

    /// The copy that does the work of `inst`, if that only takes the address that a register holds.
    pub fn address_as_copy(&self, inst: &InstView) -> Option<Template> {
        let [Arg::Phys(to), Arg::Phys(base), Arg::Imm(1), Arg::NoReg, Arg::Imm(0), Arg::NoReg] = inst.args[..] else {
            return None;
        };
        match self.0.opcode_name(inst.opcode) {
            "LEA64r" => self.copy(to, base, false),
            "LEA64_32r" => self.copy(to, self.low_half(base)?, false),
            _ => None,
        }
    }
}

fn address(base: PhysReg, offset: i64) -> [Part; 5] {
    [Part::Use(base), Part::Imm(1), Part::NoReg, Part::Imm(offset), Part::NoReg]
}
