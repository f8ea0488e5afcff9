// Jumps, and the opposite of each conditional branch: the records of `src/target/branches.rs`.
#pragma once

#include "spills.h"

namespace branches {

/// The opcode and the pattern of the jump that `insertBranch` makes, or nothing.
Words jump(Probe &probe) {
  Words words;
  MachineBasicBlock *target = probe.function->CreateMachineBasicBlock();
  probe.function->push_back(target);
  probe.trial([&](MachineBasicBlock &block) {
    probe.instructions->insertBranch(block, target, nullptr, {}, DebugLoc());
    if (const auto pattern = block.size() == 1 ? spills::patternOf(block.front(), Register()) : std::nullopt) {
      words.push_back(narrow<uint16_t>(block.front().getOpcode()));
      append_range(words, *pattern);
    }
  });
  return words;
}

enum Kind : uint8_t { Jump, ByOpcode, ByImmediate };

/// With `ByImmediate`, it holds only where operand `operand` is `value`, which becomes `oppositeValue`.
struct Rule {
  uint16_t opcode, value, opposite, oppositeValue;
  uint8_t kind, operand;
};

/// A branch, by its opcode and its explicit operands. Those that are no immediates are zero. A jump has no opcode.
struct Instance {
  unsigned opcode;
  std::vector<int64_t> immediates;

  bool operator==(const Instance &other) const { return opcode == other.opcode && immediates == other.immediates; }
};

struct Reverser {
  const Probe &probe;
  MachineBasicBlock *target;
  /// The operand that names the target.
  unsigned place;

  /// What LLVM writes for the opposite condition, if it changes nothing but the opcode and immediates.
  std::optional<Instance> reverse(const Instance &branch) const {
    std::optional<Instance> reversed;
    probe.trial([&](MachineBasicBlock &block) {
      MachineInstr &plain = probe.scratch(branch.opcode, target, place);
      for (MachineOperand &operand : plain.explicit_operands())
        if (operand.isImm())
          operand.setImm(branch.immediates.at(operand.getOperandNo()));
      const std::vector<MachineOperand> old(plain.explicit_operands().begin(), plain.explicit_operands().end());
      MachineBasicBlock *taken = nullptr, *other = nullptr;
      SmallVector<MachineOperand, 4> condition;
      if (probe.instructions->analyzeBranch(block, taken, other, condition) || taken != target || other != nullptr)
        return;
      if (condition.empty() && old.size() == 1)
        reversed = Instance{};
      if (condition.empty() || probe.instructions->reverseBranchCondition(condition))
        return;
      block.clear();
      probe.instructions->insertBranch(block, target, nullptr, condition, DebugLoc());
      if (block.size() != 1 || block.front().getNumExplicitOperands() != old.size())
        return;
      Instance made{block.front().getOpcode(), {}};
      for (const MachineOperand &operand : block.front().explicit_operands()) {
        const MachineOperand &before = old[operand.getOperandNo()];
        if (!(operand.isImm() && before.isImm()) && !operand.isIdenticalTo(before))
          return;
        made.immediates.push_back(operand.isImm() ? operand.getImm() : 0);
      }
      reversed = made;
    });
    return reversed;
  }

  /// Likewise, if reversing it again undoes that. LLVM's answer for a condition that does not exist is undefined.
  std::optional<Instance> opposite(const Instance &branch) const {
    const std::optional<Instance> reversed = reverse(branch);
    const bool holds = reversed && reversed->opcode != 0 && !(*reversed == branch) && reverse(*reversed) == branch;
    return holds ? reversed : std::nullopt;
  }

  std::vector<Rule> rules(unsigned opcode) const {
    const MCInstrDesc &desc = probe.instructions->get(opcode);
    const auto id = narrow<uint16_t>(opcode);
    std::vector<unsigned> immediates;
    for (const unsigned index : seq(desc.getNumOperands()))
      if (index != place && desc.operands()[index].RegClass < 0)
        immediates.push_back(index);
    const auto with = [&](int64_t value) {
      Instance branch{opcode, std::vector<int64_t>(desc.getNumOperands())};
      for (const unsigned index : immediates)
        branch.immediates[index] = value;
      return branch;
    };
    if (desc.isBarrier() && reverse(with(0)) == Instance{})
      return {{id, 0, 0, 0, Jump, 0}};
    const std::optional<Instance> usual = opposite(with(1));
    const auto keeps = [&](int value) {
      return opposite(with(value)) == Instance{usual->opcode, with(value).immediates};
    };
    if (usual && all_of(seq(8), keeps))
      return {{id, 0, narrow<uint16_t>(usual->opcode), 0, ByOpcode, 0}};
    for (const unsigned index : immediates) {
      std::vector<Rule> found;
      for (const uint16_t value : seq<uint16_t>(128)) {
        // The outcome must not depend on the other immediates.
        std::vector<Rule> outcomes;
        for (const int rest : {1, 2}) {
          Instance branch = with(rest);
          branch.immediates[index] = value;
          const std::optional<Instance> reversed = opposite(branch);
          if (!reversed || !isUInt<8>(reversed->immediates[index]))
            break;
          branch.immediates[index] = reversed->immediates[index];
          if (branch.immediates == reversed->immediates && branch.immediates[index] != value)
            outcomes.push_back({id, value, narrow<uint16_t>(reversed->opcode),
                                narrow<uint16_t>(branch.immediates[index]), ByImmediate, narrow<uint8_t>(index)});
        }
        if (outcomes.size() == 2 && bytesOf<Rule>({outcomes[0]}) == bytesOf<Rule>({outcomes[1]}))
          found.push_back(outcomes[0]);
      }
      if (!found.empty())
        return found;
    }
    return {};
  }
};

/// An opcode has the rules of the first of `variants` that understands it. Returns the conditional ones.
std::set<unsigned> extract(const std::vector<Variant> &variants, TableFile &file) {
  std::map<unsigned, std::vector<Rule>> byOpcode;
  for (const Variant &variant : variants) {
    const Answers answers = apart([&] {
      const Probe probe(variant);
      // The first is the one to fall into.
      MachineBasicBlock *target = nullptr;
      for (int count = 0; count < 2; ++count)
        probe.function->push_back(target = probe.function->CreateMachineBasicBlock());
      Answers found;
      for (const unsigned opcode : probe.ownOpcodes()) {
        const MCInstrDesc &desc = probe.instructions->get(opcode);
        if (!desc.isBranch() || !desc.isTerminator() || desc.isIndirectBranch() || byOpcode.count(opcode) != 0)
          continue;
        std::vector<Rule> rules;
        for (const unsigned place : reverse(seq(desc.getNumOperands())))
          if (rules.empty() && desc.operands()[place].RegClass < 0)
            rules = Reverser{probe, target, place}.rules(opcode);
        if (!rules.empty())
          found.push_back(bytesOf(rules));
      }
      return found;
    });
    for (const std::string &answer : answers)
      byOpcode[recordsOf<Rule>(answer)[0].opcode] = recordsOf<Rule>(answer);
  }
  std::vector<Rule> rules;
  std::set<unsigned> conditional;
  for (const auto &[opcode, own] : byOpcode) {
    append_range(rules, own);
    if (own[0].kind != Jump)
      conditional.insert(opcode);
  }
  file.add("branch", rules);
  return conditional;
}

} // namespace branches
