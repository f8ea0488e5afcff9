//! What a table cannot say about a target, and the small views of MIR through which hooks are asked.

use smallvec::SmallVec;

use super::{
    ClassId, ExtendingLoad, Meaning, Opcode, PhysReg, Props, RegisterFile, Reserved, SubIdx, Subtarget, Triple,
};

/// An operand, as far as a hook may care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    NoReg,
    Phys(PhysReg),
    Virt {
        number: u32,
        class: Option<ClassId>,
        sub: SubIdx,
        undef: bool,
    },
    Imm(i64),
    /// A block, frame index, symbol or the like.
    Other,
}

/// An instruction, as far as a hook may care. It has at least the operands that its descriptor lists.
pub struct InstView {
    pub opcode: Opcode,
    pub args: SmallVec<[Arg; 8]>,
}

type OpcodeTest<'t> = &'t dyn Fn(Opcode) -> bool;

/// A copy whose registers the coalescer is about to merge.
pub struct Join<'a> {
    pub copy: &'a InstView,
    /// The class of the register that disappears, and where it will lie in the merged one.
    pub source: (ClassId, SubIdx),
    pub destination: (ClassId, SubIdx),
    /// Whether an instruction defines the source or reads the destination under an opcode that the test accepts.
    pub touches: &'a dyn Fn(OpcodeTest) -> bool,
}

/// What a hook may ask about a function.
pub trait FunctionFacts {
    /// An attribute of the IR function: its value, or `""` if it has none.
    fn attribute(&self, name: &str) -> Option<&str>;
    /// Whether some parameter of the IR function has the attribute.
    fn has_parameter_attribute(&self, name: &str) -> bool;
    /// As LLVM prints it, such as `amdgpu_kernel`; `""` for C.
    fn calling_convention(&self) -> &str;
    /// The registers that a field of `machineFunctionInfo` names.
    fn info_registers(&self, key: &str) -> SmallVec<[PhysReg; 2]>;
    /// A field of `machineFunctionInfo`, by the keys that lead to it. Any but a plain value is `""`.
    fn info(&self, path: &[&str]) -> Option<&str>;
    fn frame(&self) -> FrameFacts;
}

/// What decides whether a function needs a frame pointer or a base pointer.
#[derive(Clone, Copy, Default)]
pub struct FrameFacts {
    pub has_calls: bool,
    pub has_variable_sized_objects: bool,
    pub has_opaque_sp_adjustment: bool,
    pub is_address_taken: bool,
    /// A stack map or a patch point refers to the frame.
    pub is_mapped: bool,
    pub has_funclets: bool,
    /// It calls `eh.return` or `eh.unwind.init`.
    pub unwinds_itself: bool,
    pub calls_eh_return: bool,
    pub max_alignment: u64,
    /// `None` until it has been computed.
    pub max_call_frame_size: Option<u32>,
    pub local_frame_size: u64,
}

/// What a field of `machineFunctionInfo` holds.
#[derive(Clone, Copy)]
pub enum InfoField {
    /// A physical register, or a list of them.
    Register,
    /// A register of the class, or the placeholder.
    RegisterOf {
        class: &'static str,
        placeholder: &'static str,
    },
    FrameIndex,
}

pub trait Hooks: Sync {
    /// The processor that an empty `-mcpu` means, and the features that the triple implies.
    fn defaults(&self, triple: Triple) -> (&'static str, &'static str);

    /// The variant, as `tools/extractor/main.cpp` names them, whose register classes `subtarget` has.
    fn variant(&self, subtarget: &Subtarget) -> &'static str;

    /// The name of the class that holds addresses.
    fn pointer_class(&self, subtarget: &Subtarget) -> &'static str;

    /// The registers that hold values. Any other is special: nothing is known of its parts.
    fn register_files(&self) -> &'static [RegisterFile];

    /// The registers in which the unwinder hands an exception to a landing pad.
    fn exception_registers(&self) -> &'static [&'static str] {
        &[]
    }

    /// What an instruction without an address computes, where other instructions compute the same.
    fn meaning(&self, _: &Subtarget, _: &InstView) -> Option<Meaning> {
        None
    }

    /// How many bytes into a slot an address points, given its operands after the slot.
    fn slot_offset(&self, rest: &[Arg]) -> Option<i64> {
        rest.iter().all(|arg| matches!(arg, Arg::Imm(0) | Arg::NoReg | Arg::Phys(_))).then_some(0)
    }

    /// How many bits each register has, if `opcode` spills or reloads its first two operands side by side.
    fn pair_transfer(&self, _: &Subtarget, _: Opcode) -> Option<u32> {
        None
    }

    /// What a load from a slot stands for, if it is more than a reload.
    fn extending_load(&self, _: &Subtarget, _: Opcode) -> Option<ExtendingLoad> {
        None
    }

    /// Whether a register of the class has a value for each thread, so that a move reaches only those that run.
    fn is_per_thread(&self, _: &Subtarget, _: ClassId) -> bool {
        false
    }

    /// Whether intervals have subranges unless a flag says otherwise.
    fn tracks_lanes(&self) -> bool {
        false
    }

    /// Adds the registers that are reserved in this function but not in all.
    fn reserve(&self, subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved);

    /// Whether recomputing the instruction costs no more than a copy.
    fn is_cheap(&self, subtarget: &Subtarget, inst: &InstView) -> bool {
        subtarget.desc(inst.opcode).is(Props::CHEAP_AS_MOVE)
    }

    /// Whether the instruction may be recomputed elsewhere whatever physical registers it implicitly names.
    fn is_rematerializable(&self, _: &Subtarget, _: &InstView) -> bool {
        false
    }

    /// Whether the instruction's implicit use of `reg` leaves its result the same wherever it stands.
    fn is_ignorable_use(&self, _: &Subtarget, _: Opcode, _reg: PhysReg) -> bool {
        false
    }

    /// The index that a register must also have, on this subtarget, for its subregister `index` to be usable.
    fn required_subregister(&self, _: &Subtarget, index: SubIdx) -> SubIdx {
        index
    }

    /// The opcode and immediate that compute the same as `opcode` without its implicit def.
    fn without_clobber(&self, _: &Subtarget, _: Opcode) -> Option<(Opcode, i64)> {
        None
    }

    fn should_coalesce(&self, _: &Subtarget, _: &Join) -> bool {
        true
    }

    /// The comment that llc prints after immediate operand `index`.
    fn immediate_comment(&self, _: &Subtarget, _: Opcode, _index: usize, _value: i64) -> Option<String> {
        None
    }

    /// The spelling, with its leading dot, that llc prints in place of an immediate.
    fn immediate_mnemonic(&self, _: &Subtarget, _: Opcode, _value: i64) -> Option<String> {
        None
    }

    fn parse_immediate_mnemonic(&self, _: &Subtarget, _: Opcode, _text: &str) -> Option<i64> {
        None
    }

    /// The fields of `machineFunctionInfo` in llc's order, each with what is printed when the input lacks it. That is
    /// empty for a field that is then left out.
    fn default_info(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// What the field `key`, under the key `parent` of `machineFunctionInfo` or directly in it, refers to.
    fn info_field(&self, _parent: &str, _key: &str) -> Option<InfoField> {
        None
    }

    /// The values of `stack-id` that the target has, beside `default`.
    fn stack_ids(&self) -> &'static [&'static str] {
        &[]
    }

    /// The address spaces of the stack and of read-only tables such as the constant pool.
    fn address_spaces(&self) -> (u32, u32) {
        (0, 0)
    }

    /// The flags that a virtual register may carry in `registers:`.
    fn register_flags(&self) -> &'static [&'static str] {
        &[]
    }

    /// The register that the reader puts in place of an implicit operand of the descriptor.
    fn implicit_register(&self, _: &Subtarget, listed: PhysReg) -> PhysReg {
        listed
    }
}
