// Which operands of each opcode may change places, and what else changes then: the records of
// `src/target/commute.rs`.
#include <optional>

#include "llvm/CodeGen/MachineRegisterInfo.h"

#include "probe.h"

using namespace llvm;

namespace {

enum Edit : uint8_t { None, Map, Append, Drop };

constexpr int16_t refused = std::numeric_limits<int16_t>::min();

struct Rule {
  uint16_t opcode, result;
  uint32_t values;
  uint16_t valueCount;
  uint8_t first, second, preferred, edit, immediate, levels;
  std::array<uint8_t, 4> companions;
};

/// The subtargets that commute differently. Each is named after the feature that it adds to the one before.
std::vector<Variant> levelsOf(const std::string &target) {
  if (target == "x86")
    return {{"", "i386-linux-gnu", "", "+sse"},
            {"sse2", "x86_64-linux-gnu", "", ""},
            {"sse4.1", "x86_64-linux-gnu", "", "+sse4.1"}};
  if (target == "amdgpu")
    return {{"", "amdgcn", "gfx700", ""},
            {"gfx8-insts", "amdgcn", "gfx803", ""},
            {"gfx9-insts", "amdgcn", "gfx900", ""},
            {"gfx10-insts", "amdgcn", "gfx1010", ""},
            {"gfx11-insts", "amdgcn", "gfx1100", ""},
            {"gfx12-insts", "amdgcn", "gfx1200", ""}};
  return {{"", target == "riscv" ? "riscv64-linux-gnu" : "aarch64-linux-gnu", "", target == "riscv" ? "+d,+v" : ""}};
}

/// The one immediate that commuting may depend on, and its valid values. LLVM's answers for others are undefined.
struct Domain {
  unsigned operand, from, to;
};

std::optional<Domain> domainOf(const Probe &probe, const MachineInstr &plain) {
  const unsigned last = plain.getDesc().getNumOperands() - 1;
  const unsigned type = plain.getDesc().operands()[last].OperandType;
  StringRef name = probe.instructions->getName(plain.getOpcode());
  const Triple &triple = probe.machine->getTargetTriple();
  if (triple.isRISCV()) {
    constexpr unsigned policyOperand = 80;
    if (name.starts_with("PseudoCCMOV"))
      return Domain{3, 0, 6};
    return type == policyOperand ? std::optional(Domain{last, 0, 4}) : std::nullopt;
  }
  if (!triple.isX86() || !plain.getOperand(last).isImm() || type == MCOI::OPERAND_MEMORY)
    return std::nullopt;
  unsigned width = 0;
  if ((name.consume_front("SHLD") || name.consume_front("SHRD")) && !name.consumeInteger(10, width))
    return Domain{last, 1, width};
  return Domain{last, 0, name.contains("CMOV") ? 16U : 256U};
}

/// An instance that may be commuted if any may. On AMDGPU its immediates differ, which shows those that move.
MachineInstr &plainInstance(const Probe &probe, unsigned opcode) {
  MachineInstr &plain = probe.scratch(opcode);
  const bool isGpu = probe.machine->getTargetTriple().isAMDGCN();
  for (MachineOperand &operand : plain.explicit_operands()) {
    if (operand.isImm())
      operand.setImm(isGpu ? operand.getOperandNo() : 1);
    const TargetRegisterClass *wanted = probe.instructions->getRegClass(plain.getDesc(), operand.getOperandNo());
    if (!isGpu || wanted == nullptr)
      continue;
    for (const TargetRegisterClass *subclass : probe.registers->regclasses()) {
      const StringRef name = probe.registers->getRegClassName(subclass);
      if (wanted->hasSubClassEq(subclass) && (name.starts_with("VGPR") || name.starts_with("VReg"))) {
        probe.function->getRegInfo().setRegClass(operand.getReg(), subclass);
        break;
      }
    }
  }
  return plain;
}

struct Outcome {
  unsigned opcode;
  /// For each explicit operand, its value if it is an immediate.
  std::vector<std::optional<int64_t>> immediates;
};

std::optional<Outcome> tryCommuting(const Probe &probe, const MachineInstr &plain, unsigned first, unsigned second) {
  if (!probe.instructions->findCommutedOpIndices(plain, first, second))
    return std::nullopt;
  MachineInstr *trial = probe.function->CloneMachineInstr(&plain);
  probe.function->front().push_back(trial);
  std::optional<Outcome> outcome;
  if (probe.instructions->commuteInstruction(*trial, false, first, second) != nullptr) {
    outcome = Outcome{trial->getOpcode(), {}};
    for (const MachineOperand &operand : trial->explicit_operands())
      outcome->immediates.push_back(operand.isImm() ? std::optional(operand.getImm()) : std::nullopt);
  }
  trial->eraseFromParent();
  return outcome;
}

/// Whether LLVM picks `partner` when it is free to choose what `operand` changes places with.
bool prefers(const Probe &probe, const MachineInstr &plain, unsigned operand, unsigned partner) {
  unsigned chosen = TargetInstrInfo::CommuteAnyOperandIndex;
  return probe.instructions->findCommutedOpIndices(plain, operand, chosen) && chosen == partner;
}

/// Fills in what does not depend on the value of an immediate.
void describe(const Probe &probe, const MachineInstr &plain, const Outcome &outcome, Rule &rule) {
  rule.result = narrow<uint16_t>(outcome.opcode);
  rule.preferred = (prefers(probe, plain, rule.first, rule.second) ? 1 : 0) |
                   (prefers(probe, plain, rule.second, rule.first) ? 2 : 0);
  if (!probe.machine->getTargetTriple().isAMDGCN())
    return;
  size_t count = 0;
  for (const auto &[index, value] : enumerate(outcome.immediates))
    if (value && *value > static_cast<int64_t>(index)) {
      rule.companions.at(count++) = narrow<uint8_t>(index);
      rule.companions.at(count++) = narrow<uint8_t>(*value);
    }
}

/// Tries each valid value of the immediate. Returns what becomes of each, or nothing if the pair never commutes.
std::vector<int16_t> mapImmediate(const Probe &probe, MachineInstr &plain, const Domain &domain, Rule &rule) {
  std::vector<int16_t> values(domain.to, refused);
  bool commutes = false;
  for (unsigned value = domain.from; value < domain.to; ++value) {
    plain.getOperand(domain.operand).setImm(value);
    const auto outcome = tryCommuting(probe, plain, rule.first, rule.second);
    if (!outcome)
      continue;
    if (commutes && outcome->opcode != rule.result)
      report_fatal_error("a commuted opcode depends on an immediate");
    commutes = true;
    describe(probe, plain, *outcome, rule);
    const bool dropped = domain.operand >= outcome->immediates.size();
    values[value] = narrow<int16_t>(dropped ? 0 : outcome->immediates[domain.operand].value_or(refused));
    if (dropped || values[value] != static_cast<int>(value))
      rule.edit = dropped ? Drop : Map;
  }
  if (rule.edit == None && is_contained(values, refused))
    rule.edit = Map;
  return commutes ? values : std::vector<int16_t>{};
}

std::optional<Rule> ruleFor(const Probe &probe, MachineInstr &plain, Rule rule, Pool<int16_t> &pool) {
  std::vector<int16_t> values;
  if (const auto domain = domainOf(probe, plain)) {
    values = mapImmediate(probe, plain, *domain, rule);
    if (values.empty())
      return std::nullopt;
    rule.immediate = narrow<uint8_t>(domain->operand);
  } else {
    const auto outcome = tryCommuting(probe, plain, rule.first, rule.second);
    if (!outcome)
      return std::nullopt;
    describe(probe, plain, *outcome, rule);
    if (outcome->immediates.size() > plain.getNumExplicitOperands()) {
      rule.edit = Append;
      rule.immediate = narrow<uint8_t>(plain.getNumExplicitOperands());
      values = {narrow<int16_t>(outcome->immediates.back().value_or(refused))};
    }
  }
  if (rule.edit != None) {
    rule.values = pool.add(values);
    rule.valueCount = narrow<uint16_t>(values.size());
  }
  return rule;
}

/// LLVM exchanges the sources of these and changes nothing else, which changes their result: the APX forms of the
/// double shifts, and the instructions that permute the lanes of their first source alone.
bool commutesWrongly(StringRef name) {
  const bool isDoubleShift = name.starts_with("SHLD") || name.starts_with("SHRD");
  return (isDoubleShift && name.contains('_')) || name.contains("_dpp");
}

std::vector<Rule> rulesFor(const Probe &probe, unsigned opcode, Pool<int16_t> &pool) {
  MachineInstr &plain = plainInstance(probe, opcode);
  const MCInstrDesc &desc = plain.getDesc();
  std::vector<uint8_t> sources;
  for (unsigned index = desc.getNumDefs(); index < desc.getNumOperands(); ++index)
    if (plain.getOperand(index).isReg() && desc.operands()[index].OperandType != MCOI::OPERAND_MEMORY)
      sources.push_back(narrow<uint8_t>(index));
  std::vector<Rule> rules;
  for (const auto &[position, first] : enumerate(sources))
    for (const uint8_t second : drop_begin(sources, position + 1)) {
      const Rule blank{narrow<uint16_t>(opcode), 0, 0, 0, first, second, 0, None, 0, 0, {}};
      if (const auto rule = ruleFor(probe, plain, blank, pool))
        rules.push_back(*rule);
    }
  plain.eraseFromParent();
  return rules;
}

} // namespace

TableFile extractCommuting(const std::string &target) {
  Probes probes;
  std::vector<std::string> features;
  for (const Variant &level : levelsOf(target)) {
    probes.push_back(std::make_unique<Probe>(level));
    features.push_back(level.name);
  }
  std::vector<Rule> rules;
  Pool<int16_t> values;
  const TargetInstrInfo &info = *probes[0]->instructions;
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode) {
    if (!info.get(opcode).isCommutable() || !isTargetSpecificOpcode(opcode) || commutesWrongly(info.getName(opcode)))
      continue;
    std::map<std::string, size_t> positions;
    for (const auto &[level, probe] : enumerate(probes))
      for (const Rule &rule : rulesFor(*probe, opcode, values)) {
        const auto [entry, fresh] = positions.try_emplace(bytesOf(std::vector{rule}), rules.size());
        if (fresh)
          rules.push_back(rule);
        rules[entry->second].levels |= 1U << level;
      }
  }
  TableFile file;
  file.addNames("level", features);
  file.add("rules", rules);
  file.add("values", values.records);
  return file;
}
