// Spills, reloads and folded memory operands: the records of `src/target/fold.rs`.
#include <array>
#include <optional>
#include <tuple>

#include <sys/wait.h>
#include <unistd.h>

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

#include "probe.h"

using namespace llvm;

namespace {

/// How one level of the target spills or reloads one class.
struct TransferRecord {
  uint16_t opcode, regClass, bytes;
  uint8_t level, stores, data, slot;
};

/// `memory` is `opcode` with an address in the place of register operand `operand`.
struct FoldRecord {
  uint16_t memory, opcode;
  uint8_t operand, loads, stores, alignment;
};

/// The subtargets that spill differently. The last has every instruction that can be folded.
std::vector<Variant> levelsOf(const std::string &target) {
  const std::string avx512 = "+avx512vl,+avx512bw,+avx512dq";
  const std::map<std::string, std::vector<Variant>> levels{
      {"x86",
       {{"unaligned-sse", "i386-windows", "", "+sse2"},
        {"unaligned-avx", "i386-windows", "", "+avx"},
        {"unaligned-avx512", "i386-windows", "", "+avx512f"},
        {"unaligned-avx512vl", "i386-windows", "", avx512},
        {"sse", "x86_64-linux-gnu", "", ""},
        {"avx", "x86_64-linux-gnu", "", "+avx"},
        {"avx512", "x86_64-linux-gnu", "", "+avx512f"},
        {"avx512vl", "x86_64-linux-gnu", "", avx512},
        {"apx", "x86_64-linux-gnu", "diamondrapids", ""}}},
      {"aarch64", {{"base", "aarch64-linux-gnu", "", "+sve2,+sme2"}}},
      {"riscv", {{"32", "riscv32-linux-gnu", "", "+d,+v"}, {"64", "riscv64-linux-gnu", "", "+d,+v"}}},
      {"amdgpu",
       {{"base", "amdgcn", "gfx900", ""},
        {"mai", "amdgcn", "gfx90a", ""},
        {"true16", "amdgcn", "gfx1100", "+real-true16"}}},
  };
  return levels.at(target);
}

/// What `ask` answers in a process of its own: LLVM may crash when asked about a class that it never spills.
template <typename Ask> std::optional<TransferRecord> askApart(Ask ask) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0)
    report_fatal_error("cannot start a process");
  if (child == 0) {
    close(STDERR_FILENO);
    alarm(10);
    const std::optional<TransferRecord> record = ask();
    _exit(static_cast<int>(record && write(ends[1], &*record, sizeof *record) < 0));
  }
  close(ends[1]);
  TransferRecord record{};
  const bool answered = read(ends[0], &record, sizeof record) == sizeof record;
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return answered ? std::optional(record) : std::nullopt;
}

std::optional<TransferRecord> transferOf(const Probe &probe, const TargetRegisterClass &regClass, bool stores) {
  MachineBasicBlock &block = probe.function->front();
  const unsigned bytes = probe.registers->getSpillSize(regClass);
  const int slot =
      probe.function->getFrameInfo().CreateSpillStackObject(bytes, probe.registers->getSpillAlign(regClass));
  const Register reg = probe.function->getRegInfo().createVirtualRegister(&regClass);
  if (stores)
    probe.instructions->storeRegToStackSlot(block, block.end(), reg, false, slot, &regClass, Register());
  else
    probe.instructions->loadRegFromStackSlot(block, block.end(), reg, slot, &regClass, Register());
  if (block.size() != 1)
    return std::nullopt;
  const MachineInstr &made = block.front();
  const auto *data = find_if(made.operands(), [&](const auto &op) { return op.isReg() && op.getReg() == reg; });
  const auto *frame = find_if(made.operands(), [](const auto &op) { return op.isFI(); });
  if (data == made.operands_end() || frame == made.operands_end() || data->getSubReg() != 0 || data->isDef() == stores)
    return std::nullopt;
  const TargetRegisterClass *wanted = probe.instructions->getRegClass(made.getDesc(), data->getOperandNo());
  if (wanted == nullptr || none_of(regClass, [&](MCPhysReg member) { return wanted->contains(member); }))
    return std::nullopt;
  return TransferRecord{narrow<uint16_t>(made.getOpcode()),
                        narrow<uint16_t>(regClass.getID()),
                        narrow<uint16_t>(bytes),
                        0,
                        narrow<uint8_t>(stores),
                        narrow<uint8_t>(data->getOperandNo()),
                        narrow<uint8_t>(frame->getOperandNo())};
}

void addTransfers(const Probe &probe, size_t level, std::vector<TransferRecord> &records) {
  for (const TargetRegisterClass *regClass : probe.registers->regclasses()) {
    if (!regClass->isAllocatable() || probe.registers->getSpillSize(*regClass) == 0)
      continue;
    for (const bool stores : {false, true})
      if (auto record = askApart([&] { return transferOf(probe, *regClass, stores); })) {
        record->level = narrow<uint8_t>(level);
        records.push_back(*record);
      }
  }
}

/// Whether `folded` is `plain` with the plain address of a slot in the place of `count` operands from `first`.
bool onlyReplaces(const MachineInstr &folded, const std::vector<MachineOperand> &plain, unsigned first,
                  unsigned count) {
  constexpr unsigned addressLength = 5;
  constexpr unsigned displacement = 3;
  if (folded.getNumExplicitOperands() + count != plain.size() + addressLength || !folded.getOperand(first).isFI() ||
      folded.getOperand(first + displacement).getImm() != 0)
    return false;
  return all_of(seq<unsigned>(plain.size()), [&](unsigned index) {
    if (index < first)
      return folded.getOperand(index).isIdenticalTo(plain[index]);
    return index < first + count || folded.getOperand(index + addressLength - count).isIdenticalTo(plain[index]);
  });
}

std::optional<FoldRecord> foldOf(const Probe &probe, unsigned opcode, unsigned index, unsigned alignment) {
  MachineInstr &plain = probe.scratch(opcode);
  const MCInstrDesc &desc = plain.getDesc();
  const bool updates = index == 0 && desc.getNumOperands() > 1 && desc.getOperandConstraint(1, MCOI::TIED_TO) == 0;
  if (updates)
    plain.getOperand(1).setReg(plain.getOperand(0).getReg());
  // LLVM turns a move that it cannot fold into a spill or a reload, unless a subregister is named.
  if (desc.isMoveReg())
    plain.getOperand(index == 0 ? 1 : 0).setSubReg(1);
  const std::vector<MachineOperand> operands(plain.explicit_operands().begin(), plain.explicit_operands().end());
  const unsigned bytes = probe.registers->getSpillSize(*probe.instructions->getRegClass(desc, index));
  const int slot = probe.function->getFrameInfo().CreateSpillStackObject(bytes, Align(alignment));
  const MachineInstr *folded = probe.instructions->foldMemoryOperand(plain, {index}, slot);
  std::optional<FoldRecord> record;
  const bool stores = operands[index].isDef();
  if (folded != nullptr && onlyReplaces(*folded, operands, index, updates ? 2 : 1))
    record = {narrow<uint16_t>(folded->getOpcode()), narrow<uint16_t>(opcode), narrow<uint8_t>(index),
              narrow<uint8_t>(updates || !stores),   narrow<uint8_t>(stores),  narrow<uint8_t>(alignment)};
  probe.function->front().clear();
  return record;
}

/// Only x86 has memory forms of its arithmetic.
std::vector<FoldRecord> foldsOf(const Probe &probe) {
  std::vector<FoldRecord> records;
  if (!probe.machine->getTargetTriple().isX86())
    return records;
  for (unsigned opcode = TargetOpcode::GENERIC_OP_END + 1; opcode < probe.instructions->getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = probe.instructions->get(opcode);
    for (const auto &[index, operand] : enumerate(desc.operands())) {
      if (operand.OperandType != MCOI::OPERAND_REGISTER || probe.instructions->getRegClass(desc, index) == nullptr ||
          desc.getOperandConstraint(index, MCOI::TIED_TO) >= 0)
        continue;
      for (const unsigned alignment : {1, 16, 32, 64})
        if (const auto record = foldOf(probe, opcode, index, alignment)) {
          records.push_back(*record);
          break;
        }
    }
  }
  // Of the opcodes that share a memory form, the plainest has the shortest name.
  const auto key = [&](const FoldRecord &fold) {
    return std::tuple(fold.memory, probe.instructions->getName(fold.opcode).size(), fold.opcode, fold.operand);
  };
  sort(records, [&](const auto &a, const auto &b) { return key(a) < key(b); });
  return records;
}

} // namespace

TableFile extractFolding(const std::string &target) {
  std::vector<std::string> names;
  std::vector<TransferRecord> transfers;
  std::vector<FoldRecord> folds;
  const std::vector<Variant> levels = levelsOf(target);
  for (const auto &[level, variant] : enumerate(levels)) {
    const Probe probe(variant);
    // With these, LLVM holds back no fold for speed's sake or for want of an aligned stack.
    probe.function->getFunction().addFnAttr(Attribute::OptimizeForSize);
    if (!StringRef(variant.name).starts_with("unaligned")) {
      probe.function->getFunction().addFnAttr("frame-pointer", "all");
      probe.function->getFunction().addFnAttr("stackrealign");
    }
    probe.function->getRegInfo().freezeReservedRegs();
    names.push_back(variant.name);
    addTransfers(probe, level, transfers);
    if (level + 1 == levels.size())
      folds = foldsOf(probe);
  }
  sort(transfers, [](const auto &a, const auto &b) {
    return std::tie(a.opcode, a.level, a.regClass) < std::tie(b.opcode, b.level, b.regClass);
  });
  TableFile file;
  file.addNames("level", names);
  file.add("transfers", transfers);
  file.add("folds", folds);
  return file;
}
