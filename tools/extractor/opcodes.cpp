// Opcodes and the names of operand flags: the records of `src/target/opcodes.rs`.
#include "probe.h"

using namespace llvm;

namespace {

struct DescRecord {
  uint64_t flags, targetFlags;
  uint32_t operands, implicit;
  uint16_t operandCount, defCount, implicitDefCount, implicitUseCount;
};

struct OperandRecord {
  int16_t regClass;
  uint8_t flags, type;
  int8_t tiedTo;
  uint8_t earlyClobber;
};

/// Set beside LLVM's own flags when the target calls a plain instance of the opcode rematerializable.
constexpr uint64_t probedRematerializable = uint64_t{1} << 63;

uint64_t probedFlags(const Probe &probe, const MCInstrDesc &desc) {
  if (!desc.isRematerializable() || desc.getNumDefs() == 0)
    return 0;
  MachineInstr &instruction = probe.scratch(desc.getOpcode());
  const bool rematerializable = probe.instructions->isReMaterializable(instruction);
  instruction.eraseFromParent();
  return rematerializable ? probedRematerializable : 0;
}

std::vector<OperandRecord> operandsOf(const MCInstrDesc &desc) {
  std::vector<OperandRecord> records;
  for (const auto &[index, operand] : enumerate(desc.operands()))
    records.push_back({operand.RegClass, operand.Flags, operand.OperandType,
                       narrow<int8_t>(desc.getOperandConstraint(index, MCOI::TIED_TO)),
                       narrow<uint8_t>(desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0)});
  return records;
}

/// Some operands name a row of classes in place of a class. This is each variant's column.
void addModeClasses(const Probes &probes, TableFile &file) {
  const TargetInstrInfo &info = *probes[0]->instructions;
  std::map<int, std::pair<unsigned, unsigned>> examples;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
    for (const auto &[index, operand] : enumerate(info.get(opcode).operands()))
      if (operand.isLookupRegClassByHwMode())
        examples.try_emplace(operand.RegClass, opcode, index);
  const size_t rows = examples.empty() ? 0 : examples.rbegin()->first + 1;
  std::vector<int16_t> classes(rows * probes.size(), -1);
  for (const auto &[variant, probe] : enumerate(probes))
    for (const auto &[row, example] : examples)
      if (const auto *found = probe->instructions->getRegClass(info.get(example.first), example.second))
        classes[(variant * rows) + row] = narrow<int16_t>(found->getID());
  file.add("opcode.modes", classes);
}

template <typename Value>
void addNamesOf(TableFile &file, const std::string &section, ArrayRef<std::pair<Value, const char *>> entries) {
  std::vector<std::string> names;
  for (const auto &entry : entries)
    names.emplace_back(entry.second);
  file.addNames(section, names);
}

} // namespace

void extractOpcodes(const Probes &probes, TableFile &file) {
  const TargetInstrInfo &info = *probes[0]->instructions;
  std::vector<std::string> names;
  std::vector<uint16_t> descOf;
  Pool<DescRecord> descs;
  Pool<OperandRecord> operands;
  Pool<uint16_t> implicit;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = info.get(opcode);
    std::vector<uint16_t> registers(desc.implicit_defs().begin(), desc.implicit_defs().end());
    append_range(registers, desc.implicit_uses());
    names.push_back(info.getName(opcode).str());
    descOf.push_back(narrow<uint16_t>(descs.add(
        {{desc.getFlags() | probedFlags(*probes[0], desc), desc.TSFlags, operands.add(operandsOf(desc)),
          implicit.add(registers), desc.NumOperands, desc.NumDefs, desc.NumImplicitDefs, desc.NumImplicitUses}})));
  }
  file.addNames("opcode", names);
  file.add("opcode", descOf);
  file.add("opcode.descs", descs.records);
  file.add("opcode.operands", operands.records);
  file.add("opcode.implicit", implicit.records);
  addModeClasses(probes, file);
  addNamesOf(file, "flag.direct", info.getSerializableDirectMachineOperandTargetFlags());
  addNamesOf(file, "flag.bit", info.getSerializableBitmaskMachineOperandTargetFlags());
  addNamesOf(file, "flag.memory", info.getSerializableMachineMemOperandTargetFlags());
  addNamesOf(file, "index", info.getSerializableTargetIndices());
}
