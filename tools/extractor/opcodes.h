// Opcodes and the names of operand flags: the records of `src/target/opcodes.rs`.
#pragma once

#include <set>

#include "probe.h"

namespace opcodes {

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
/// Set when operand 0 gets the immediate in operand 1, at least where that lies between 0 and `largestConstant`.
constexpr uint64_t probedConstant = uint64_t{1} << 62;
constexpr int64_t largestConstant = 127;

bool loadsConstant(const Probe &probe, MachineInstr &plain) {
  if (plain.getNumOperands() != 2 || !plain.getOperand(1).isImm())
    return false;
  return all_of(seq_inclusive<int64_t>(0, largestConstant), [&](int64_t value) {
    plain.getOperand(1).setImm(value);
    int64_t found = -1;
    return probe.instructions->getConstValDefinedInReg(plain, plain.getOperand(0).getReg(), found) && found == value;
  });
}

/// For each opcode, the flags that no descriptor has.
std::vector<uint64_t> probedFlags(const Probe &probe) {
  const Answers answers = apart([&] {
    std::vector<uint64_t> flags(probe.instructions->getNumOpcodes());
    for (unsigned opcode = 0; opcode < flags.size(); ++opcode) {
      const MCInstrDesc &desc = probe.instructions->get(opcode);
      if (!desc.isRematerializable() || desc.getNumDefs() == 0)
        continue;
      probe.trial([&](MachineBasicBlock &) {
        MachineInstr &plain = probe.scratch(opcode);
        flags[opcode] |= versions::isRematerializable(*probe.instructions, plain) ? probedRematerializable : 0;
        flags[opcode] |= loadsConstant(probe, plain) ? probedConstant : 0;
      });
    }
    return Answers{bytesOf(flags)};
  });
  return answers.empty() ? std::vector<uint64_t>(probe.instructions->getNumOpcodes()) : recordsOf<uint64_t>(answers[0]);
}

std::vector<OperandRecord> operandsOf(const MCInstrDesc &desc) {
  std::vector<OperandRecord> records;
  for (const auto &[index, operand] : enumerate(desc.operands()))
    records.push_back({operand.RegClass, operand.Flags, operand.OperandType,
                       narrow<int8_t>(desc.getOperandConstraint(index, MCOI::TIED_TO)),
                       narrow<uint8_t>(desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0)});
  return records;
}

/// For each row of classes that some operand names in place of a class, one such opcode and operand.
using ModeExamples = std::map<int, std::pair<unsigned, unsigned>>;

ModeExamples modeExamples(const TargetInstrInfo &info) {
  ModeExamples examples;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
    for (unsigned index = 0; index < info.get(opcode).getNumOperands(); ++index)
      if (const MCOperandInfo &operand = info.get(opcode).operands()[index]; versions::hasClassByMode(operand))
        examples.try_emplace(operand.RegClass, opcode, index);
  return examples;
}

/// The class that each row stands for.
Words modeClasses(const Probe &probe, const ModeExamples &examples) {
  Words classes(examples.empty() ? 0 : examples.rbegin()->first + 1, noClass);
  for (const auto &example : examples)
    attempt([&] {
      const auto [opcode, index] = example.second;
      classes.at(example.first) = idOf(probe.classOf(probe.instructions->get(opcode), index));
    });
  return classes;
}

template <typename Value>
void addNamesOf(TableFile &file, const std::string &section, ArrayRef<std::pair<Value, const char *>> entries) {
  std::vector<std::string> names;
  for (const auto &entry : entries)
    names.emplace_back(entry.second);
  file.addNames(section, names);
}

/// Some targets call a branch a barrier though it is among the `conditional` ones, and so may fall through.
void extract(const Probe &probe, const std::set<unsigned> &conditional, TableFile &file) {
  const TargetInstrInfo &info = *probe.instructions;
  const std::vector<uint64_t> probed = probedFlags(probe);
  std::vector<std::string> names;
  std::vector<uint16_t> descOf;
  Pool<DescRecord> descs;
  Pool<OperandRecord> operands;
  Pool<uint16_t> implicit;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = info.get(opcode);
    std::vector<uint16_t> registers(desc.implicit_defs().begin(), desc.implicit_defs().end());
    append_range(registers, desc.implicit_uses());
    const uint64_t barrier = conditional.count(opcode) << MCID::Barrier;
    const uint64_t flags = (desc.getFlags() & ~barrier) | probed[opcode];
    names.push_back(info.getName(opcode).str());
    descOf.push_back(
        narrow<uint16_t>(descs.add({{flags, desc.TSFlags, operands.add(operandsOf(desc)), implicit.add(registers),
                                     desc.NumOperands, desc.NumDefs, desc.NumImplicitDefs, desc.NumImplicitUses}})));
  }
  file.addNames("opcode", names);
  file.add("opcode", descOf);
  file.add("opcode.descs", descs.records);
  file.add("opcode.operands", operands.records);
  file.add("opcode.implicit", implicit.records);
  file.add("opcode.shared", Words{TargetOpcode::GENERIC_OP_END});
  // This is how llc prints a flag that the target has no name for. rac keeps the words, though llc cannot read them.
  auto direct = info.getSerializableDirectMachineOperandTargetFlags().vec();
  direct.insert(direct.end(), {{0, "<unknown>"}, {0, "<unknown target flag>"}});
  addNamesOf(file, "flag.direct", ArrayRef(direct));
  addNamesOf(file, "flag.bit", info.getSerializableBitmaskMachineOperandTargetFlags());
  addNamesOf(file, "flag.memory", info.getSerializableMachineMemOperandTargetFlags());
  addNamesOf(file, "index", info.getSerializableTargetIndices());
}

} // namespace opcodes
