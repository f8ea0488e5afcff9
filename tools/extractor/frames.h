// What depends on a function's frame and convention: the records of `src/target/reserved.rs`, `allocation.rs` and
// `stack.rs`.
#pragma once

#include <array>

#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetLowering.h"

#include "probe.h"

namespace frames {

/// The alignment of the stack, its pointer, the two registers in which a landing pad gets its exception, the address
/// spaces of the stack and of the constant pool, and then each `stack-id` that the target has.
Words stack(Probe &probe) {
  const TargetLowering &lowering = *probe.subtarget->getTargetLowering();
  Words words{narrow<uint16_t>(probe.subtarget->getFrameLowering()->getStackAlign().value()),
              narrow<uint16_t>(lowering.getStackPointerRegisterToSaveRestore().id()), 0, 0};
  attempt([&] { words[2] = narrow<uint16_t>(lowering.getExceptionPointerRegister(nullptr).id()); });
  attempt([&] { words[3] = narrow<uint16_t>(lowering.getExceptionSelectorRegister(nullptr).id()); });
  for (const unsigned kind : {PseudoSourceValue::Stack, PseudoSourceValue::ConstantPool})
    words.push_back(narrow<uint16_t>(probe.machine->getAddressSpaceForPseudoSourceKind(kind)));
  for (const unsigned id : seq_inclusive<unsigned>(0, TargetStackID::NoAlloc))
    attempt([&] {
      const bool exists = id <= versions::lastStackId || id == TargetStackID::NoAlloc;
      if (exists && probe.subtarget->getFrameLowering()->isSupportedStackID(static_cast<TargetStackID::Value>(id)))
        words.push_back(id);
    });
  return words;
}

/// The units that lie only in registers that are among `reserved`.
Words reservedUnits(const TargetRegisterInfo &info, const BitVector &reserved) {
  Words units;
  for (unsigned unit = 0; unit < info.getNumRegUnits(); ++unit) {
    bool isReserved = true;
    for (MCRegUnitRootIterator root(static_cast<MCRegUnit>(unit), &info); root.isValid(); ++root)
      isReserved &= all_of(info.superregs_inclusive(*root), [&](MCPhysReg outer) { return reserved[outer]; });
    if (isReserved)
      units.push_back(narrow<uint16_t>(unit));
  }
  return units;
}

/// A shape of frame is a set of these, plus `FramePointer` times the place of its attribute in `framePointers`.
enum Shape : uint8_t { Calls = 1, AddressTaken = 2, Mapped = 4, FramePointer = 8, Dynamic = 32, Realigned = 64 };
constexpr std::array framePointers{"none", "all", "non-leaf", "reserved"};

/// By twice the shape, the reserved registers, and by one more, the reserved units. Only the first `count` shapes.
Words reserved(Probe &probe, unsigned count) {
  std::vector<std::pair<BitVector, std::array<Words, 2>>> known;
  Lists lists;
  MachineFunction *function = probe.function;
  for (unsigned shape = 0; shape < count; ++shape) {
    // A frame cannot lose the last two traits, so they take a new function.
    if (shape % Dynamic == 0 && count > 1) {
      function = &probe.lower(probe.define());
      if ((shape & Dynamic) != 0)
        function->getFrameInfo().CreateVariableSizedObject(Align(1), nullptr);
      if ((shape & Realigned) != 0)
        function->getFrameInfo().CreateStackObject(
            1, Align(4 * probe.subtarget->getFrameLowering()->getStackAlign().value()), false);
    }
    MachineFrameInfo &frame = function->getFrameInfo();
    frame.setHasCalls((shape & Calls) != 0);
    frame.setAdjustsStack((shape & Calls) != 0);
    frame.setFrameAddressIsTaken((shape & AddressTaken) != 0);
    frame.setHasStackMap((shape & Mapped) != 0);
    if (shape % FramePointer == 0)
      function->getFunction().addFnAttr("frame-pointer", framePointers.at(shape % Dynamic / FramePointer));
    const BitVector registers = probe.registers->getReservedRegs(*function);
    auto found = find_if(known, [&](const auto &each) { return each.first == registers; });
    if (found == known.end()) {
      const Words list(registers.set_bits_begin(), registers.set_bits_end());
      found = known.insert(found, {registers, {list, reservedUnits(*probe.registers, registers)}});
    }
    lists.byKey[2 * size_t{shape}] = found->second[0];
    lists.byKey[(2 * shape) + 1] = found->second[1];
  }
  return lists.words();
}

/// An attribute of the function or of its parameter, or `eh-return`.
constexpr std::array marks{
    "", "no_callee_saved_registers", "no_caller_saved_registers", "interrupt", "signal", "swifterror", "eh-return"};

std::optional<Words> savedBy(Probe &probe, CallingConv::ID convention, StringRef mark) {
  std::optional<Words> saved;
  attempt([&] {
    Function &definition = probe.define({PointerType::get(probe.context, 0)});
    definition.setCallingConv(convention);
    if (mark == "swifterror")
      definition.addParamAttr(0, Attribute::SwiftError);
    else if (!mark.empty())
      definition.addFnAttr(mark);
    MachineFunction &function = probe.lower(definition);
    function.setCallsEHReturn(mark == "eh-return");
    Words list;
    for (const MCPhysReg *reg = probe.registers->getCalleeSavedRegs(&function); reg != nullptr && *reg != 0; ++reg)
      list.push_back(*reg);
    saved = list;
  });
  return saved;
}

/// The callee-saved registers by `8 * convention + mark`. A mark that changes nothing is left out, unless it overrides
/// others. So is a convention that saves what C's does, unless rac's hooks are to say what stands for a missing one.
Words saved(Probe &probe, const std::vector<CallingConv::ID> &conventions, bool hasHooks) {
  Lists lists;
  const Words ofC = savedBy(probe, CallingConv::C, "").value_or(Words());
  for (const CallingConv::ID convention : conventions) {
    const Words plain = savedBy(probe, convention, "").value_or(ofC);
    if (!hasHooks && convention != CallingConv::C && plain == ofC)
      continue;
    lists.byKey[8 * size_t{convention}] = plain;
    for (size_t mark = 1; mark < marks.size(); ++mark) {
      const Words list = savedBy(probe, convention, marks.at(mark)).value_or(plain);
      if (list != plain || (probe.triple().isX86() && mark == 1))
        lists.byKey[(8 * size_t{convention}) + mark] = list;
    }
  }
  return lists.words();
}

} // namespace frames
