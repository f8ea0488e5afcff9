//! Every question that rac asks of a target beyond its tables.
//!
//! A target implements [`Hooks`] and the traits that it extends, which group the questions by topic. A default is what
//! the tables say, or else the answer of a target with nothing to say. Where LLVM has a hook for the same question, a
//! comment opens with its name.
//!
//! The hooks of a built-in target also run on the tables of other releases of LLVM, which may lack any name.

use super::asm::Rules;
use super::{
    Arg, Branch, ClassId, Commutation, Definition, Description, ElementForm, ElementMove, ExtendingLoad, FunctionFacts,
    HighBytes, IdleBranch, InfoField, InstView, Join, LaneLogic, ListTransfer, MaskWrite, Meaning, Opcode, PhysReg,
    Props, Reach, Reserved, Rewrite, ShortForm, SlotForm, SpillForm, Spilled, Stage, StridedTransfer, SubIdx,
    Subtarget, Tiles, Triple, TripleWords, Unfolded, Unfolding, VectorWidths, Whole,
};

pub(super) trait Hooks:
    RegisterHooks + InstructionHooks + CheckerHooks + WaveHooks + ResumeHooks + Rules + Sync
{
    fn description(&self) -> &'static Description;

    /// `Triple::parseArch`: the triple, if `words` name this target. `plain` is the answer for a little-endian 64-bit
    /// machine whose files are ELF on every system.
    fn triple(&self, words: TripleWords, plain: Triple) -> Option<Triple> {
        plain.on_machine(words.arch)
    }

    /// `computeDataLayout`: the name of the architecture under which the tables have the data layout of `triple`.
    fn layout_name(&self, triple: Triple) -> &'static str {
        triple.machine_name()
    }

    /// The processor that an empty `-mcpu` means, and the features that the triple implies, beyond what the tables have
    /// for its machine.
    fn defaults(&self, _: Triple) -> (&'static str, &'static str) {
        ("", "")
    }

    /// What llc puts before the user's lists of features because of the triple, the processor, or what the lists say.
    fn implied_features(&self, _: Triple, _cpu: &str, _lists: &[&str]) -> &'static str {
        ""
    }

    /// `getHwMode`: the variant, as `tools/extractor/recipes.h` names them, whose register classes `target` has.
    fn variant(&self, target: &Subtarget) -> &'static str {
        target.triple.machine_name()
    }

    /// Whether rac's own back end can finish code for the triple.
    fn has_backend(&self, _: Triple) -> bool {
        false
    }

    /// `getPointerRegClass`: the name of the class that holds addresses.
    fn pointer_class(&self, target: &Subtarget) -> &'static str {
        target.listed_pointer_class()
    }
}

/// Declares a trait of hooks, and for each a method of [`Subtarget`] that asks it: `target.latency(opcode, loads)`.
macro_rules! hooks {
    ($(#[$about:meta])* trait $group:ident {$(
        $(#[$doc:meta])*
        fn $name:ident(&self, $target:ident: &Subtarget $(, $arg:ident: $kind:ty)*) $(-> $answer:ty)? $default:block
    )*}) => {
        $(#[$about])*
        #[expect(unused_variables, reason = "a default needs few of its arguments")]
        pub(super) trait $group {
            $($(#[$doc])* fn $name(&self, $target: &Subtarget $(, $arg: $kind)*) $(-> $answer)? $default)*
        }

        impl Subtarget {
            $($(#[$doc])* pub fn $name(&self $(, $arg: $kind)*) $(-> $answer)? { self.hooks.$name(self $(, $arg)*) })*
        }
    };
}

hooks! {
    /// What `TargetRegisterInfo` and `TargetFrameLowering` say.
    trait RegisterHooks {
        /// `getReservedRegs`: adds the registers that are reserved in this function but not in all.
        fn reserve(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
            reserved.add_surveyed(target, function);
        }
        /// Why rac cannot tell which registers a function has, given an item of a list of features such as `+64bit`.
        fn unjudged(&self, target: &Subtarget, feature: &str) -> Option<&'static str> { None }
        /// `getStackAlign`: what the stack pointer is a multiple of at a call.
        fn stack_alignment(&self, target: &Subtarget) -> u64 { target.listed_stack_alignment() }
        /// `canRealignStack`: whether the registers that a realigned frame would need are reserved.
        fn has_pointers_to_realign(
            &self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &Reserved
        ) -> bool { true }
        /// Whether an empty frame is aligned for calls by a push and a pop, which could as well save a register.
        fn pads_frames_by_saving(&self, target: &Subtarget) -> bool { false }
        /// `getCalleeSavedRegs`: the platform of `tools/extractor/recipes.h` whose lists apply. `saves_all` says
        /// that the function saves what the processor has, and not only what the ABI asks.
        fn platform(&self, target: &Subtarget, saves_all: bool) -> String { target.triple.machine_name().into() }
        /// `getCalleeSavedRegs`: the convention that stands for one that the target does not have. C's is empty.
        fn fallback_convention(&self, target: &Subtarget, convention: &str) -> &'static str { "" }
        /// `getSubClassWithSubReg`: the index that a register must also have for its subregister `index` to be usable.
        fn required_subregister(&self, target: &Subtarget, index: SubIdx) -> SubIdx { index }
        /// The widest vectors that fit a register. A group or a tuple counts as one register, as it does in MIR.
        fn vector_widths(&self, target: &Subtarget) -> VectorWidths { VectorWidths { fixed: 0, scalable: 0 } }
        /// The registers that an instruction with a prefix cannot name.
        fn high_bytes(&self, target: &Subtarget) -> Option<HighBytes> { None }
        /// The registers whose values must agree in shape.
        fn tiles(&self, target: &Subtarget) -> Option<Tiles> { None }
        /// The operands that give the rows and the columns of the tile that `opcode` defines.
        fn tile_shape_operands(&self, target: &Subtarget, opcode: Opcode) -> Option<[usize; 2]> { None }
        /// `parseMachineFunctionInfo`: what the field `key` refers to, under the key `parent` or at the top.
        fn info_field(&self, target: &Subtarget, parent: &str, key: &str) -> Option<InfoField> { None }
    }
}

hooks! {
    /// What `TargetInstrInfo` and `MIRFormatter` say.
    trait InstructionHooks {
        /// `isAsCheapAsAMove`: whether recomputing the instruction costs no more than a copy.
        fn is_cheap(&self, target: &Subtarget, inst: &InstView) -> bool {
            target.desc(inst.opcode).is(Props::CHEAP_AS_MOVE)
        }
        /// `isReMaterializableImpl`: whether it may be recomputed whatever physical registers it implicitly names.
        fn is_rematerializable(&self, target: &Subtarget, inst: &InstView) -> bool { false }
        /// `isIgnorableUse`: whether the implicit use of `reg` leaves the result the same wherever it stands.
        fn is_ignorable_use(&self, target: &Subtarget, opcode: Opcode, reg: PhysReg) -> bool { false }
        /// `reMaterialize`: the opcode and immediate that compute the same as `opcode` without its implicit def.
        fn without_clobber(&self, target: &Subtarget, opcode: Opcode) -> Option<(Opcode, i64)> { None }
        /// `shouldCoalesce`: whether the registers of a copy may be merged.
        fn should_coalesce(&self, target: &Subtarget, join: &Join) -> bool { true }
        /// `analyzeBranch`: what a terminator does that the tables lack. `None` if it must stay as it is.
        fn other_branch(&self, target: &Subtarget, inst: &InstView) -> Option<Branch> { None }
        /// `commuteInstruction`: a way to commute an opcode for which the tables have none, given its immediates by index.
        fn other_commutation(
            &self, target: &Subtarget, opcode: Opcode, immediate: &dyn Fn(usize) -> Option<i64>
        ) -> Option<Commutation> { None }
        /// `convertToThreeAddress`: a replacement for `inst` that has no tied operand. It need not write what `inst`
        /// implicitly defines.
        fn three_address_form(&self, target: &Subtarget, inst: &InstView, definition: Definition) -> Option<Rewrite> {
            None
        }
        /// `hasCommutePreference`: whether `user` is better off with the result of `def` in its untied operand, where a
        /// later pass can merge them.
        fn prefers_untied(&self, target: &Subtarget, user: Opcode, def: &InstView) -> bool { false }
        /// Whether [`Subtarget::short_form`] ever finds one.
        fn has_short_forms(&self, target: &Subtarget) -> bool { false }
        /// `getRegAllocationHints`: what it takes for `inst`, which has a result and two sources, to be encoded in fewer
        /// bytes.
        fn short_form(&self, target: &Subtarget, inst: &InstView) -> Option<ShortForm> { None }
        /// `getInstrLatency`: roughly how many cycles pass before the result of an instruction can be used.
        fn latency(&self, target: &Subtarget, opcode: Opcode, loads: bool) -> u32 { 1 + u32::from(loads) }
        /// `unfoldMemoryOperand`: how the load comes out of `opcode`. `alignment` is that of the address, if known.
        fn unfolding(&self, target: &Subtarget, opcode: Opcode, alignment: Option<u64>) -> Option<Unfolding> { None }
        /// `storeRegToStackSlot`: the level of `tools/extractor/recipes.h` that spills `class` as this subtarget does.
        fn spill_level(&self, target: &Subtarget, class: ClassId, alignment: u64) -> &'static str {
            target.triple.machine_name()
        }
        /// `storeRegToStackSlot`: completes `form`, which has the table's opcode and operands.
        fn finish_spill(
            &self, target: &Subtarget, form: SpillForm, function: &dyn FunctionFacts, value: Spilled
        ) -> Option<SpillForm> { Some(form) }
        /// Whether a spill of `class` converts the value, so that a load of another width gets no part of it.
        fn spill_converts(&self, target: &Subtarget, class: ClassId) -> bool { false }
        /// How many bytes into a slot an address points, given its operands after the slot.
        fn slot_offset(&self, target: &Subtarget, rest: &[Arg]) -> Option<i64> {
            rest.iter().all(|arg| matches!(arg, Arg::Imm(0) | Arg::NoReg)).then_some(0)
        }
        /// `foldMemoryOperandImpl`: the opcode that does the work of `inst` with one register operand and an immediate
        /// zero, where `operands` are all that name the register. Its memory form takes their place.
        fn form_with_zero(&self, target: &Subtarget, inst: &InstView, operands: &[usize]) -> Option<Opcode> { None }
        /// `foldMemoryOperandImpl`: the load that does the work of `inst` on a source that is in memory, with the
        /// number of bits that it reads.
        fn load_for_extension(&self, target: &Subtarget, inst: &InstView) -> Option<(Opcode, u32)> { None }
        /// Whether the memory form of `opcode` waits for the old value of its result, which a separate load would cut.
        fn is_slower_folded(&self, target: &Subtarget, opcode: Opcode) -> bool { false }
        /// `createMIROperandComment`: the comment that llc prints after immediate operand `index`.
        fn immediate_comment(&self, target: &Subtarget, opcode: Opcode, index: usize, value: i64) -> Option<String> {
            None
        }
        /// `printImm`: the spelling, with its leading dot, that llc prints in place of an immediate.
        fn immediate_mnemonic(&self, target: &Subtarget, opcode: Opcode, value: i64) -> Option<String> { None }
        /// `parseImmMnemonic`: the immediate that such a spelling stands for.
        fn parse_immediate_mnemonic(&self, target: &Subtarget, opcode: Opcode, text: &str) -> Option<i64> { None }
        /// The register that stands in place of an implicit operand of the descriptor.
        fn implicit_register(&self, target: &Subtarget, listed: PhysReg) -> PhysReg { listed }
    }
}

hooks! {
    /// What the machine does, for the equivalence checker. LLVM has no hooks for most of this.
    trait CheckerHooks {
        /// What an instruction without an address computes, where other instructions compute the same.
        fn meaning(&self, target: &Subtarget, inst: &InstView) -> Option<Meaning> {
            match inst.args[..] {
                [_, Arg::Imm(value @ 0..=127)] if target.desc(inst.opcode).is(Props::LOADS_CONSTANT) => {
                    Some(Meaning::Constant(value))
                }
                _ => None,
            }
        }
        /// `getStackPointerRegisterToSaveRestore`: the one that a function may set itself, as for a dynamic alloca.
        fn stack_pointer_of(&self, target: &Subtarget, function: &dyn FunctionFacts) -> Option<PhysReg> {
            target.listed_stack_pointer()
        }
        /// Whether a call may change the reserved register `reg` though `function` never writes it: a callee may set
        /// the rounding mode, but the conventions fix the others, such as the thread pointer.
        fn changes_in_calls(&self, target: &Subtarget, reg: PhysReg, function: &dyn FunctionFacts) -> bool { false }
        /// Whether an instruction that may be recomputed gives the same result whatever its implicit operand `reg`
        /// holds.
        fn is_indifferent_to(&self, target: &Subtarget, inst: &InstView, reg: PhysReg) -> bool {
            target.desc(inst.opcode).is(Props::PLAIN_FORM_REMATERIALIZABLE) && target.is_rematerializable(inst)
        }
        /// Whether `opcode` leaves the bits above its result in `whole` as they were, though others clear them.
        fn keeps_upper_bits(&self, target: &Subtarget, opcode: Opcode, whole: Whole) -> bool { false }
        /// What `inst` does, if it takes the first element of a vector.
        fn element_move(&self, target: &Subtarget, inst: &InstView) -> Option<ElementMove> { None }
        /// `copyPhysReg`: whether it copies between two registers, each given as the one that it lies in and its width.
        fn can_copy(&self, target: &Subtarget, from: (Whole, u32), to: (Whole, u32)) -> bool {
            target.has_copy(from.0.unit, to.0.unit)
        }
        /// Whether `inst`, given its explicit operands, has a prefix that gives the code of an awkward register another
        /// meaning.
        fn excludes_awkward_registers(&self, target: &Subtarget, inst: &InstView) -> bool { false }
        /// Whether a call must not find `reg` occupied: llc pops a register of the x87 stack only where it sees it die.
        fn is_on_register_stack(&self, target: &Subtarget, reg: PhysReg) -> bool { false }
        /// What `opcode` does, if it spills or reloads several registers side by side.
        fn list_transfer(&self, target: &Subtarget, opcode: Opcode) -> Option<ListTransfer> { None }
        /// How `opcode` spills or reloads a register row by row, if it does.
        fn strided_transfer(&self, target: &Subtarget, opcode: Opcode) -> Option<StridedTransfer> { None }
        /// What a load from a slot stands for, if it is more than a reload.
        fn extending_load(&self, target: &Subtarget, opcode: Opcode) -> Option<ExtendingLoad> { None }
        /// `foldMemoryOperandImpl`: a memory form that llc makes by a rule of its own, so that the table lacks it.
        fn unlisted_fold(&self, target: &Subtarget, memory: Opcode) -> Option<Unfolded> { None }
        /// `foldMemoryOperandImpl`: what `inst` does with the slot in operand `slot`, if its shape is not that of a fold.
        fn slot_form(&self, target: &Subtarget, inst: &InstView, slot: usize) -> Option<SlotForm> { None }
        /// The size of the memory operand of `opcode`, as its machine code has it.
        fn encoded_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<u32> { None }
        /// Whether `opcode` touches only the elements that a mask selects.
        fn is_masked(&self, target: &Subtarget, opcode: Opcode) -> bool { false }
        /// How many of the lowest bits of its source `opcode` repeats all over its result, if it does no more.
        fn broadcast_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<u32> { None }
        /// The form of `inst` that reads just the element that it needs, if that is not the lowest.
        fn element_form(&self, target: &Subtarget, inst: &InstView) -> Option<ElementForm> { None }
        /// The bits of the last immediate of `opcode` that its memory form heeds, if it ignores some.
        fn used_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<i64> { None }
        /// How many bits `opcode` loads, if it does nothing else but clear the rest of its vector.
        fn scalar_load_bits(&self, target: &Subtarget, opcode: Opcode) -> Option<u32> { None }
        /// Whether a spill or reload converts between its register and a format that its size stands for.
        fn converts(&self, target: &Subtarget, opcode: Opcode) -> bool { false }
        /// What the address of an access of `bits` by `opcode` must be a multiple of.
        fn demanded_alignment(&self, target: &Subtarget, opcode: Opcode, bits: u32) -> u64 { 1 }
        /// `getMemOperandsWithOffsetWidth`: the offset of an access of `bits`, where `slot_offset` does not know it.
        fn displacement(&self, target: &Subtarget, opcode: Opcode, bits: u32, rest: &[Arg]) -> Option<i64> { None }
        /// The `stack-id` of the slots that `opcode` spills to or reloads from, or how it starts.
        fn stack_of(&self, target: &Subtarget, opcode: Opcode) -> &'static str {
            target.transfer(opcode).map_or("default", |transfer| transfer.stack_id())
        }
    }
}

hooks! {
    /// For a GPU whose threads run in waves under an execution mask. LLVM has this in the passes of the target.
    trait WaveHooks {
        /// The register that says which lanes of a wave are active. Writes to it that open a block belong before the
        /// block's copies.
        fn execution_mask(&self, target: &Subtarget) -> Option<PhysReg> { None }
        /// The execution mask, no wider than a wave.
        fn wave_mask(&self, target: &Subtarget) -> Option<PhysReg> { None }
        /// Whether `reg` holds a value for each lane.
        fn is_vector_register(&self, target: &Subtarget, reg: PhysReg) -> bool { false }
        /// `createPHISourceCopy`: a terminator that copies a register of `bits` bits. It reads the execution mask.
        fn terminator_copy(&self, target: &Subtarget, bits: u32) -> Option<Opcode> { None }
        /// `getLiveRangeSplitOpcode`: the opcode that copies every lane of a vector register.
        fn copy_of_all_lanes(&self, target: &Subtarget) -> Option<Opcode> { None }
        /// What `inst`, which must write the execution mask, does to it.
        fn mask_write(&self, target: &Subtarget, inst: &InstView) -> MaskWrite { MaskWrite::Other }
        /// `None` unless `opcode` branches on whether any lane is active.
        fn idle_branch(&self, target: &Subtarget, opcode: Opcode) -> Option<IdleBranch> { None }
        /// Whether `opcode` is a pseudo that is later lowered to a restore of the mask at the top of its block.
        fn rejoins_at_block_start(&self, target: &Subtarget, opcode: Opcode) -> bool { false }
        /// Whether `opcode` is a spill or a reload that does not depend on [`Subtarget::execution_mask`].
        fn spills_all_lanes(&self, target: &Subtarget, opcode: Opcode) -> bool { false }
        /// The spill or reload that does on the enabled lanes what `opcode` does on all, or else `opcode`.
        fn on_enabled_lanes(&self, target: &Subtarget, opcode: Opcode) -> Opcode { opcode }
        /// What `opcode` does to lane masks. Nothing is known of a result or a mask that has no formula.
        fn lane_logic(&self, target: &Subtarget, opcode: Opcode) -> LaneLogic { LaneLogic::default() }
        /// Which lanes of its vector operands `opcode` touches.
        fn reach(&self, target: &Subtarget, opcode: Opcode) -> Reach { Reach::Enabled }
        /// The source that `opcode` takes only in the lanes that were on before all were switched on.
        fn source_of_own_lanes(&self, target: &Subtarget, opcode: Opcode) -> Option<usize> { None }
        /// For an instruction that parks a scalar in one lane of a vector, true; for one that fetches it, false. The
        /// lane is operand 2, and the operand before it is the scalar or the vector.
        fn parks_scalar(&self, target: &Subtarget, opcode: Opcode) -> Option<bool> { None }
        /// The register that holds the execution mask while a move runs with all lanes on.
        fn mask_keeper(&self, target: &Subtarget, function: &dyn FunctionFacts) -> Option<PhysReg> { None }
        /// The opcode that ends a wave, and the pass of llc that drops a restore of the execution mask just above it.
        fn end_of_wave(&self, target: &Subtarget) -> Option<(Opcode, &'static str)> { None }
    }
}

hooks! {
    /// What llc's later passes need and would not find in MIR, since `MachineFunctionInfo` is not printed in full.
    trait ResumeHooks {
        /// Why llc would be wrong about `function`, beyond the reasons that all targets share.
        fn loss_of_frame(
            &self, target: &Subtarget, function: &dyn FunctionFacts, has_jump_tables: bool
        ) -> Option<&'static str> { None }
        /// Why llc would be wrong about a function that has a virtual register of `class`.
        fn loss_of_class(&self, target: &Subtarget, class: ClassId) -> Option<&'static str> { None }
        /// Why llc would be wrong about a function that has `opcode`. `names` tells whether the instruction has a
        /// register.
        fn loss_of_opcode(
            &self, target: &Subtarget, opcode: Opcode, stage: Stage, names: &dyn Fn(&str) -> bool
        ) -> Option<&'static str> { None }
        /// Why llc would be wrong about the spills that an allocator has just made.
        fn loss_in_spills(&self, target: &Subtarget, function: &dyn FunctionFacts) -> Option<&'static str> { None }
        /// The round of llc's allocation, from 0, that takes a virtual register with this class and these flags.
        fn round_of(&self, target: &Subtarget, class: ClassId, flags: u8) -> usize { 0 }
        /// The directive that llc puts on a function which gets or returns `reg`, and forgets in MIR.
        fn mark_for_passing(&self, target: &Subtarget, reg: PhysReg) -> Option<&'static str> { None }
        /// Whether the offset of an access counts in its own width, and not in bytes.
        fn scales_offset(&self, target: &Subtarget, opcode: Opcode) -> bool { false }
        /// The operand of a tail call that says how far it moves the stack.
        fn tail_call_shift(&self, target: &Subtarget, opcode: Opcode) -> Option<usize> { None }
    }
}
