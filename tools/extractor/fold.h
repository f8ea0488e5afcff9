// The opcodes that have a memory operand in the place of a register: the records of `src/target/fold.rs`.
#pragma once

#include <tuple>

#include "spills.h"

namespace fold {

/// `memory` is `opcode` with an address in the place of register operand `operand`.
struct FoldRecord {
  uint16_t memory, opcode;
  uint8_t operand, loads, stores, alignment;
};

/// Whether `folded` is `plain` with a slot and `address` in the place of `count` operands from `first`.
bool onlyReplaces(const MachineInstr &folded, const std::vector<MachineOperand> &plain, const Words &address,
                  unsigned first, unsigned count) {
  const size_t length = 1 + (address.size() / 2);
  if (folded.getNumExplicitOperands() + count != plain.size() + length || !folded.getOperand(first).isFI())
    return false;
  for (size_t index = 1; index < length; ++index) {
    const MachineOperand &operand = folded.getOperand(first + index);
    const uint16_t kind = address[(2 * index) - 2], value = address[(2 * index) - 1];
    if (kind == spills::Immediate ? !operand.isImm() || operand.getImm() != value
                                  : !operand.isReg() || operand.getReg() != value)
      return false;
  }
  return all_of(seq<unsigned>(plain.size()), [&](unsigned index) {
    if (index < first)
      return folded.getOperand(index).isIdenticalTo(plain[index]);
    return index < first + count || folded.getOperand(index + length - count).isIdenticalTo(plain[index]);
  });
}

std::optional<FoldRecord> foldOf(const Probe &probe, const Words &address, unsigned opcode, unsigned index,
                                 unsigned alignment) {
  MachineInstr &plain = probe.scratch(opcode);
  const MCInstrDesc &desc = plain.getDesc();
  const bool updates = index == 0 && desc.getNumOperands() > 1 && desc.getOperandConstraint(1, MCOI::TIED_TO) == 0;
  if (updates)
    plain.getOperand(1).setReg(plain.getOperand(0).getReg());
  // LLVM turns a move that it cannot fold into a spill or a reload, unless a subregister is named.
  if (desc.isMoveReg())
    plain.getOperand(index == 0 ? 1 : 0).setSubReg(1);
  const std::vector<MachineOperand> operands(plain.explicit_operands().begin(), plain.explicit_operands().end());
  const unsigned bytes = probe.registers->getSpillSize(*probe.classOf(desc, index));
  const int slot = probe.function->getFrameInfo().CreateSpillStackObject(bytes, Align(alignment));
  const MachineInstr *folded = probe.instructions->foldMemoryOperand(plain, {index}, slot);
  if (folded == nullptr || !onlyReplaces(*folded, operands, address, index, updates ? 2 : 1))
    return std::nullopt;
  // The memory form must clobber nothing more.
  const auto isClobbered = [&](MCPhysReg reg) { return is_contained(desc.implicit_defs(), reg); };
  if (!probe.triple().isX86() && !all_of(folded->getDesc().implicit_defs(), isClobbered))
    return std::nullopt;
  const bool stores = operands[index].isDef();
  return FoldRecord{narrow<uint16_t>(folded->getOpcode()), narrow<uint16_t>(opcode), narrow<uint8_t>(index),
                    narrow<uint8_t>(updates || !stores),   narrow<uint8_t>(stores),  narrow<uint8_t>(alignment)};
}

/// `address` is the pattern of what follows a slot in the target's reloads.
void extract(const Variant &variant, const Words &address, TableFile &file) {
  const Probe probe(variant);
  spills::allowEveryForm(probe);
  std::vector<FoldRecord> records;
  for (const unsigned opcode : probe.ownOpcodes()) {
    const MCInstrDesc &desc = probe.instructions->get(opcode);
    // rac keeps the operands that fold as the bits of one word.
    for (const unsigned index : seq(std::min(desc.getNumOperands(), 16U))) {
      if (desc.operands()[index].OperandType != MCOI::OPERAND_REGISTER || desc.operands()[index].RegClass < 0 ||
          desc.getOperandConstraint(index, MCOI::TIED_TO) >= 0)
        continue;
      std::optional<FoldRecord> record;
      for (const unsigned alignment : {1, 16, 32, 64})
        if (!record)
          probe.trial([&](MachineBasicBlock &) { record = foldOf(probe, address, opcode, index, alignment); });
      if (record)
        records.push_back(*record);
    }
  }
  // Of the opcodes that share a memory form, the plainest has the shortest name.
  const auto key = [&](const FoldRecord &fold) {
    return std::tuple(fold.memory, probe.instructions->getName(fold.opcode).size(), fold.opcode, fold.operand);
  };
  sort(records, [&](const auto &a, const auto &b) { return key(a) < key(b); });
  file.add("fold", records);
  file.add("fold.address", address);
}

} // namespace fold
