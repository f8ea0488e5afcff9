// The instructions that spill and reload each class: the records of `src/target/spilling.rs`.
#pragma once

#include <optional>
#include <set>

#include "probe.h"

namespace spills {

/// A pattern of operands has two words for each: one of these, and a subregister index, zero, a number or a register.
/// The operands of a jump are given likewise, with its block for the slot.
enum Kind : uint8_t { Data, Slot, Immediate, Physical };

/// The explicit operands of `made`, in which `data` is the only virtual register.
std::optional<Words> patternOf(const MachineInstr &made, Register data) {
  Words words;
  for (const MachineOperand &operand : made.explicit_operands()) {
    if (operand.isFI() || operand.isMBB())
      words.insert(words.end(), {Slot, 0});
    else if (operand.isImm() && isInt<16>(operand.getImm()))
      words.insert(words.end(), {Immediate, static_cast<uint16_t>(operand.getImm())});
    else if (operand.isReg() && !operand.getReg().isVirtual() && (!operand.isDef() || operand.getReg() == 0))
      words.insert(words.end(), {Physical, narrow<uint16_t>(operand.getReg().id())});
    else if (operand.isReg() && operand.getReg() == data)
      words.insert(words.end(), {Data, narrow<uint16_t>(operand.getSubReg())});
    else
      return std::nullopt;
  }
  return words;
}

/// Without assertions, a target that does not spill a class goes on into the code for another. Its operands tell.
bool fits(const Probe &probe, const MachineInstr &made, Register data, const TargetRegisterClass &regClass,
          bool stores) {
  bool hasData = false;
  for (const MachineOperand &operand : made.explicit_operands()) {
    if (!operand.isReg() || operand.getReg() != data)
      continue;
    const TargetRegisterClass *wanted = probe.classOf(made.getDesc(), operand.getOperandNo());
    const auto suits = [&](MCPhysReg member) {
      const MCRegister part =
          operand.getSubReg() != 0 ? probe.registers->getSubReg(member, operand.getSubReg()) : MCRegister(member);
      return wanted != nullptr ? wanted->contains(part) : made.isVariadic() && operand.getSubReg() != 0 && part != 0;
    };
    if (operand.isDef() == stores || none_of(regClass, suits))
      return false;
    hasData = true;
  }
  return hasData && made.getNumExplicitOperands() >= made.getDesc().getNumOperands() &&
         count_if(made.operands(), [](const MachineOperand &operand) { return operand.isFI(); }) == 1;
}

/// The opcode, the bytes, the slot's `stack-id` and the pattern of the one instruction that does the job. With
/// `hasHooks`, rac's own code for the target adds implicit operands.
std::optional<Words> formOf(const Probe &probe, const TargetRegisterClass &regClass, bool stores, Align alignment,
                            bool hasHooks) {
  std::optional<Words> form;
  const bool returned = probe.trial([&](MachineBasicBlock &block) {
    MachineFrameInfo &frame = probe.function->getFrameInfo();
    const unsigned bytes = probe.registers->getSpillSize(regClass);
    const int slot = frame.CreateSpillStackObject(bytes, alignment);
    const Register reg = probe.function->getRegInfo().createVirtualRegister(&regClass);
    versions::spill(block, reg, slot, regClass, stores);
    if (block.size() != 1 || !fits(probe, block.front(), reg, regClass, stores))
      return;
    const MachineInstr &made = block.front();
    const size_t listed = made.getDesc().implicit_defs().size() + made.getDesc().implicit_uses().size();
    if (!hasHooks && made.getNumImplicitOperands() != listed)
      return;
    form = patternOf(made, reg);
    if (form)
      form->insert(form->begin(),
                   {narrow<uint16_t>(made.getOpcode()), narrow<uint16_t>(bytes), frame.getStackID(slot)});
  });
  if (!returned)
    isolation::giveUp();
  return form;
}

/// With these, LLVM holds back no form for speed's sake or for want of an aligned stack.
void allowEveryForm(const Probe &probe) {
  Function &function = probe.function->getFunction();
  function.addFnAttr(Attribute::OptimizeForSize);
  if (!StringRef(probe.name).starts_with("unaligned")) {
    function.addFnAttr("frame-pointer", "all");
    function.addFnAttr("stackrealign");
  }
  attempt([&] { probe.function->getRegInfo().freezeReservedRegs(); });
}

/// The forms by `2 * stores + isUnaligned`. That for a slot that is aligned only as the stack is, and so less than its
/// class likes, is left out where it is no other.
Lists formsOf(const Probe &probe, const TargetRegisterClass &regClass, bool hasHooks) {
  Lists lists;
  if (!regClass.isAllocatable() || probe.registers->getSpillSize(regClass) == 0)
    return lists;
  const Align liked = probe.registers->getSpillAlign(regClass);
  const Align ofStack = probe.subtarget->getFrameLowering()->getStackAlign();
  for (const bool stores : {false, true}) {
    const size_t key = stores ? 2 : 0;
    const std::optional<Words> usual = formOf(probe, regClass, stores, liked, hasHooks);
    if (!usual)
      continue;
    lists.byKey[key] = *usual;
    if (const auto other = ofStack < liked ? formOf(probe, regClass, stores, ofStack, hasHooks) : usual; other != usual)
      lists.byKey[key + 1] = other.value_or(Words());
  }
  return lists;
}

/// Those of each class, from `4 * class` on.
Words forms(Probe &probe, bool hasHooks) {
  allowEveryForm(probe);
  const Answers answers = eachApart(probe.registers->getNumRegClasses(), [&](size_t number) {
    return bytesOf(formsOf(probe, *probe.registers->getRegClass(number), hasHooks).words());
  });
  Lists lists;
  for (size_t number = 0; number < answers.size(); ++number)
    for (const auto &[key, form] : Lists::of(recordsOf<uint16_t>(answers[number])).byKey)
      lists.byKey[(4 * number) + key] = form;
  return lists.words();
}

/// An opcode that moves one whole register to a slot or from it.
struct TransferRecord {
  uint16_t opcode, regClass, bytes;
  uint8_t stores, data, slot, operandCount;
  uint16_t pattern, stackId;
};

/// Adds the forms of all subtargets by opcode. Returns the pattern of what follows the slot in every reload, if all
/// have the register, the slot, and then the same.
std::optional<Words> addTransfers(const std::vector<Words> &answers, TableFile &file) {
  std::multimap<uint16_t, TransferRecord> byOpcode;
  std::set<std::pair<Words, uint16_t>> seen;
  std::set<Words> reloads;
  Pool<uint16_t> patterns;
  for (const Words &answer : answers)
    for (const auto &[key, form] : Lists::of(answer).byKey) {
      if (form.empty() || !seen.emplace(form, key / 4).second)
        continue;
      const Words pattern(form.begin() + 3, form.end());
      TransferRecord record{form[0],
                            narrow<uint16_t>(key / 4),
                            form[1],
                            narrow<uint8_t>(key / 2 % 2),
                            0,
                            0,
                            narrow<uint8_t>(pattern.size() / 2),
                            narrow<uint16_t>(patterns.add(pattern)),
                            form[2]};
      for (uint8_t index = 0; index < record.operandCount; ++index) {
        const uint16_t kind = pattern[2 * size_t{index}];
        record.data = kind == Data ? index : record.data;
        record.slot = kind == Slot ? index : record.slot;
      }
      if (pattern[(2 * record.data) + 1] != 0)
        continue;
      byOpcode.emplace(record.opcode, record);
      if (record.stores == 0)
        reloads.insert(pattern);
    }
  std::vector<TransferRecord> records;
  append_range(records, make_second_range(byOpcode));
  file.add("transfer", records);
  file.add("transfer.patterns", patterns.records);
  if (reloads.size() != 1 || (*reloads.begin())[2] != Slot)
    return std::nullopt;
  return Words(reloads.begin()->begin() + 4, reloads.begin()->end());
}

} // namespace spills
