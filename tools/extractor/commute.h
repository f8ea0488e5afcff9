// Which operands of each opcode may change places, and what else changes then: the records of
// `src/target/commute.rs`.
#pragma once

#include <optional>

#include "probe.h"

namespace commute {

enum Edit : uint8_t { None, Map, Append, Drop };

constexpr int16_t refused = std::numeric_limits<int16_t>::min();

struct Rule {
  uint16_t opcode, result;
  uint32_t values;
  uint16_t valueCount;
  uint8_t first, second, preferred, edit, immediate, levels;
  std::array<uint8_t, 4> companions;
};

/// The one immediate that commuting may depend on, and its valid values. LLVM's answers for others are undefined.
struct Domain {
  unsigned operand, from, to;
};

std::optional<Domain> domainOnX86(const Probe &probe, const MachineInstr &plain) {
  const unsigned last = plain.getDesc().getNumOperands() - 1;
  if (!plain.getOperand(last).isImm() || plain.getDesc().operands()[last].OperandType == MCOI::OPERAND_MEMORY)
    return std::nullopt;
  StringRef name = probe.instructions->getName(plain.getOpcode());
  unsigned width = 0;
  if ((name.consume_front("SHLD") || name.consume_front("SHRD")) && !name.consumeInteger(10, width))
    return Domain{last, 1, width};
  return Domain{last, 0, name.contains("CMOV") ? 16U : 256U};
}

/// An instance that may be commuted if any may. On AMDGPU its immediates differ, which shows those that move.
MachineInstr &plainInstance(const Probe &probe, unsigned opcode) {
  MachineInstr &plain = probe.scratch(opcode);
  const bool isGpu = probe.triple().isAMDGCN();
  for (MachineOperand &operand : plain.explicit_operands()) {
    if (operand.isImm())
      operand.setImm(isGpu ? operand.getOperandNo() : 1);
    const TargetRegisterClass *wanted = probe.classOf(plain.getDesc(), operand.getOperandNo());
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

  bool operator==(const Outcome &other) const { return opcode == other.opcode && immediates == other.immediates; }
};

std::optional<Outcome> tryCommuting(const Probe &probe, const MachineInstr &plain, unsigned first, unsigned second) {
  std::optional<Outcome> outcome;
  attempt([&] {
    if (!probe.instructions->findCommutedOpIndices(plain, first, second))
      return;
    MachineInstr *trial = probe.function->CloneMachineInstr(&plain);
    probe.function->front().push_back(trial);
    if (probe.instructions->commuteInstruction(*trial, false, first, second) != nullptr) {
      outcome = Outcome{trial->getOpcode(), {}};
      for (const MachineOperand &operand : trial->explicit_operands())
        outcome->immediates.push_back(operand.isImm() ? std::optional(operand.getImm()) : std::nullopt);
    }
    trial->eraseFromParent();
  });
  return outcome;
}

/// The immediates whose value bears on commuting a pair. Any other is handed on as it is, and changes nothing else.
std::vector<Domain> findDomains(const Probe &probe, MachineInstr &plain, const Rule &pair) {
  // A predicate or a policy is among the first values, and an amount or a mask shows with any.
  constexpr unsigned valueCount = 16;
  std::vector<Domain> domains;
  const std::optional<Outcome> usual = tryCommuting(probe, plain, pair.first, pair.second);
  for (MachineOperand &operand : plain.explicit_operands()) {
    if (!operand.isImm())
      continue;
    const unsigned index = operand.getOperandNo();
    const int64_t original = operand.getImm();
    const auto matters = [&](unsigned value) {
      operand.setImm(value);
      std::optional<Outcome> expected = usual;
      if (expected && index < expected->immediates.size())
        expected->immediates[index] = value;
      return !(tryCommuting(probe, plain, pair.first, pair.second) == expected);
    };
    if (any_of(seq(valueCount), matters))
      domains.push_back({index, 0, valueCount});
    operand.setImm(original);
  }
  return domains;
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
  if (!probe.triple().isAMDGCN())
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
    // Another immediate may change only at some values of this one, as the mask of PowerPC's RLWIMI does.
    const auto changes = [&](const MachineOperand &operand) {
      const unsigned index = operand.getOperandNo();
      return operand.isImm() && index != domain.operand && index < outcome->immediates.size() &&
             outcome->immediates[index] != operand.getImm();
    };
    if ((commutes && outcome->opcode != rule.result) || any_of(plain.explicit_operands(), changes))
      return {};
    commutes = true;
    describe(probe, plain, *outcome, rule);
    const bool dropped = domain.operand >= outcome->immediates.size();
    const int64_t result = dropped ? 0 : outcome->immediates[domain.operand].value_or(refused);
    values[value] = isUInt<8>(result) || isInt<8>(result) ? narrow<int16_t>(result) : refused;
    if (dropped || values[value] != static_cast<int>(value))
      rule.edit = dropped ? Drop : Map;
  }
  // What LLVM makes of a value that is not valid is undefined, and shows in that commuting again does not undo it.
  if (!probe.triple().isX86() && rule.edit == Map && rule.result == rule.opcode) {
    const std::vector<int16_t> found = values;
    for (size_t value = 0; value < found.size(); ++value)
      if (static_cast<size_t>(found[value]) >= found.size() || static_cast<size_t>(found[found[value]]) != value)
        values[value] = refused;
  }
  if (rule.edit == None && is_contained(values, refused))
    rule.edit = Map;
  return commutes ? values : std::vector<int16_t>{};
}

std::optional<Rule> ruleFor(const Probe &probe, MachineInstr &plain, Rule rule, Pool<int16_t> &pool) {
  std::vector<int16_t> values;
  std::optional<Domain> domain;
  if (probe.triple().isX86()) {
    domain = domainOnX86(probe, plain);
  } else if (!probe.triple().isAMDGCN()) {
    const std::vector<Domain> found = findDomains(probe, plain, rule);
    // No rule can say what two immediates do together.
    if (found.size() > 1)
      return std::nullopt;
    if (!found.empty())
      domain = found[0];
  }
  if (domain) {
    const int64_t original = plain.getOperand(domain->operand).getImm();
    values = mapImmediate(probe, plain, *domain, rule);
    plain.getOperand(domain->operand).setImm(original);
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
      attempt([&] {
        if (const auto rule = ruleFor(probe, plain, blank, pool))
          rules.push_back(*rule);
      });
    }
  plain.eraseFromParent();
  return rules;
}

/// Each of `levels` is named after the feature that it adds to the one before.
void extract(const std::vector<Variant> &levels, TableFile &file) {
  std::vector<std::unique_ptr<Probe>> probes;
  std::vector<std::string> features;
  for (const Variant &level : levels) {
    probes.push_back(std::make_unique<Probe>(level));
    features.push_back(level.name);
  }
  std::vector<Rule> rules;
  Pool<int16_t> values;
  const TargetInstrInfo &info = *probes[0]->instructions;
  for (const unsigned opcode : probes[0]->ownOpcodes()) {
    if (!info.get(opcode).isCommutable() || commutesWrongly(info.getName(opcode)))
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
  file.addNames("commute.level", features);
  file.add("commute", rules);
  file.add("commute.values", values.records);
}

} // namespace commute
