// How x86 instructions with a tied operand and a folded load come apart: the records of `src/target/x86/unfold.rs`.
#pragma once

#include "probe.h"

namespace unfold {

constexpr size_t levelCount = 5;

struct Record {
  uint16_t opcode, result, regClass;
  uint8_t address, alignment;
  std::array<std::array<uint16_t, 2>, levelCount> loads;
};

bool hasTie(const MCInstrDesc &desc) {
  return any_of(seq(desc.getNumOperands()),
                [&](unsigned index) { return desc.getOperandConstraint(index, MCOI::TIED_TO) >= 0; });
}

/// The opcode that loads the operand of `opcode` from an address with `alignment`.
uint16_t loadOpcode(const Probe &probe, unsigned opcode, const TargetRegisterClass *loaded, uint64_t alignment) {
  MachineFunction &function = *probe.function;
  MachineInstr &folded = probe.scratch(opcode);
  folded.addMemOperand(function, function.getMachineMemOperand(MachinePointerInfo(), MachineMemOperand::MOLoad,
                                                               LocationSize::precise(1), Align(alignment)));
  SmallVector<MachineInstr *, 2> parts;
  const Register reg = function.getRegInfo().createVirtualRegister(loaded);
  if (!probe.instructions->unfoldMemoryOperand(function, folded, reg, true, false, parts))
    report_fatal_error("an opcode of the unfolding table does not unfold");
  folded.eraseFromParent();
  return narrow<uint16_t>(parts[0]->getOpcode());
}

void extract(TableFile &file) {
  std::vector<std::unique_ptr<Probe>> probes;
  std::vector<std::string> features;
  for (const std::string feature :
       std::array<const char *, levelCount>{"sse2", "avx", "avx512f", "avx512vl", "avx512fp16"}) {
    const bool isLast = probes.size() + 1 == levelCount;
    probes.push_back(std::make_unique<Probe>(
        Variant{feature, "x86_64-linux-gnu", "", "+" + feature + (isLast ? ",+avx512vl" : "")}));
    features.push_back(feature);
  }
  const Probe &first = *probes[0];
  std::vector<Record> records;
  for (unsigned opcode = 0; opcode < first.instructions->getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = first.instructions->get(opcode);
    unsigned address = 0;
    const unsigned result = first.instructions->getOpcodeAfterMemoryUnfold(opcode, true, false, &address);
    if (result == 0 || desc.mayStore() || !hasTie(desc) || first.instructions->get(result).getNumDefs() != 1)
      continue;
    const TargetRegisterClass *loaded =
        first.registers->getAllocatableClass(first.classOf(first.instructions->get(result), address));
    const unsigned alignment = std::max(16U, first.registers->getSpillSize(*loaded));
    Record record{narrow<uint16_t>(opcode), narrow<uint16_t>(result),   narrow<uint16_t>(loaded->getID()),
                  narrow<uint8_t>(address), narrow<uint8_t>(alignment), {}};
    for (const auto &[level, probe] : enumerate(probes))
      record.loads.at(level) = {loadOpcode(*probe, opcode, loaded, 1), loadOpcode(*probe, opcode, loaded, alignment)};
    records.push_back(record);
  }
  file.addNames("unfold.level", features);
  file.add("unfold", records);
}

} // namespace unfold
