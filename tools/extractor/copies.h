// Between which kinds of register `copyPhysReg` can copy: the records of `src/target/copies.rs`.
#pragma once

#include <set>

#include "probe.h"

namespace copies {

/// The kind of a unit is the class with the most registers that have it.
Words kindsOf(const TargetRegisterInfo &info) {
  Words kinds(info.getNumRegUnits(), noClass);
  for (const TargetRegisterClass *regClass : info.regclasses())
    for (const MCPhysReg reg : *regClass)
      for (const MCRegUnit unit : info.regunits(reg)) {
        uint16_t &kind = kinds[static_cast<unsigned>(unit)];
        if (kind == noClass || info.getRegClass(kind)->getNumRegs() < regClass->getNumRegs())
          kind = idOf(regClass);
      }
  return kinds;
}

/// Without assertions, a target that has no such copy goes on into the code for another. Its operands tell.
bool suitsItsOperands(const Probe &probe, const MachineInstr &made) {
  return isTargetSpecificOpcode(made.getOpcode()) && all_of(made.explicit_operands(), [&](const MachineOperand &each) {
           const bool isNamed = each.isReg() && each.getReg().isPhysical();
           const TargetRegisterClass *wanted = isNamed ? probe.classOf(made.getDesc(), each.getOperandNo()) : nullptr;
           return wanted == nullptr || wanted->contains(each.getReg());
         });
}

bool canCopy(const Probe &probe, MCPhysReg from, MCPhysReg to) {
  bool works = false;
  probe.trial([&](MachineBasicBlock &block) {
    const MachineInstr *place =
        BuildMI(&block, DebugLoc(), probe.instructions->get(TargetOpcode::COPY), to).addReg(from);
    probe.instructions->copyPhysReg(block, block.begin(), DebugLoc(), to, from, false);
    works = block.size() > 1 &&
            all_of(block, [&](const auto &made) { return &made == place || suitsItsOperands(probe, made); });
  });
  return works;
}

/// Adds to `pairs` those of kinds that `probe` copies, each as `source << 16 | destination`.
void addPairs(const Probe &probe, const Words &kinds, std::set<uint32_t> &pairs) {
  const TargetRegisterInfo &info = *probe.registers;
  const auto kindOf = [&](MCPhysReg reg) -> uint32_t {
    return kinds[static_cast<unsigned>(*info.regunits(reg).begin())];
  };
  // Registers with their bits. Only narrow ones are ever copied to another width.
  std::set<std::pair<MCPhysReg, uint64_t>> samples;
  for (const TargetRegisterClass *regClass : info.regclasses()) {
    const uint64_t bits = std::max<uint64_t>(info.getRegSizeInBits(*regClass).getKnownMinValue(), 64);
    if (regClass->getNumRegs() != 0)
      samples.insert({{*regClass->begin(), bits}, {*(regClass->end() - 1), bits}});
  }
  for (const auto &from : samples) {
    const Answers answers = apart([&] {
      for (const auto &[to, bits] : samples) {
        const uint32_t pair = kindOf(from.first) << 16 | kindOf(to);
        if (bits == from.second && kindOf(from.first) != kindOf(to) && pairs.count(pair) == 0 &&
            canCopy(probe, from.first, to))
          pairs.insert(pair);
      }
      return Answers{bytesOf(std::vector(pairs.begin(), pairs.end()))};
    });
    for (const std::string &answer : answers)
      for (const uint32_t pair : recordsOf<uint32_t>(answer))
        pairs.insert(pair);
  }
}

/// A pair counts if any of `variants` can copy it.
void extract(const TargetRegisterInfo &info, const std::vector<Variant> &variants, TableFile &file) {
  const Words kinds = kindsOf(info);
  std::set<uint32_t> all;
  for (const Variant &variant : variants)
    addPairs(Probe(variant), kinds, all);
  file.add("copy.kinds", kinds);
  file.add("copy.pairs", std::vector(all.begin(), all.end()));
}

} // namespace copies
