//! The small views of MIR through which hooks are asked, since a target does not know MIR itself.

use smallvec::SmallVec;

use super::{ClassId, Opcode, PhysReg, SubIdx};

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
    pub opcode: Opcode,
    /// Whether it names a subregister on both sides.
    pub is_between_parts: bool,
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
    /// Whether the types of the parameters or of the result mention `word`.
    fn signature_has(&self, word: &str) -> bool;
    /// The registers that a field of `machineFunctionInfo` names.
    fn info_registers(&self, key: &str) -> SmallVec<[PhysReg; 2]>;
    /// Every register that is the value of a field of `machineFunctionInfo` which the target does not know.
    fn unexplained_registers(&self) -> SmallVec<[PhysReg; 2]>;
    /// A field of `machineFunctionInfo`, by the keys that lead to it. Any but a plain value is `""`.
    fn info(&self, path: &[&str]) -> Option<&str>;
    fn frame(&self) -> FrameFacts;
    fn has_inline_asm(&self) -> bool;
    /// Whether the code names a part of `reg` for a purpose of its own: no allocator has given it to a value.
    fn pins(&self, reg: PhysReg) -> bool;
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
    /// It calls `setjmp` or the like.
    pub returns_twice: bool,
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
