// Allocation orders, priorities and callee-saved registers: the records of `src/target/allocation.rs`.
#include "llvm/IR/CallingConv.h"
#include "llvm/IR/IRBuilder.h"

#include "probe.h"

using namespace llvm;

namespace {

struct ListRecord {
  uint32_t start, count;
};

struct PriorityRecord {
  uint8_t priority, global;
};

/// The subtargets that order their registers differently.
std::vector<Variant> levelsOf(const std::string &target) {
  const std::map<std::string, std::vector<Variant>> levels{
      {"x86", {{"32", "i386-linux-gnu", "", ""}, {"64", "x86_64-linux-gnu", "", ""}}},
      {"aarch64", {{"base", "aarch64-linux-gnu", "", ""}}},
      {"riscv", {{"base", "riscv64-linux-gnu", "", "+d,+v"}}},
      {"amdgpu", {{"base", "amdgcn", "gfx900", ""}}},
  };
  return levels.at(target);
}

/// The end of a platform's name, and its list of features, from the letters of extensions. Some letters are empty.
std::pair<std::string, std::string> riscvFeatures(const std::vector<std::string> &letters) {
  std::string suffix;
  std::vector<std::string> features;
  for (const std::string &letter : letters) {
    if (letter.empty())
      continue;
    suffix += "-" + letter;
    features.push_back("+" + (letter == "v" ? "zve32x" : letter));
  }
  return {suffix, join(features, ",")};
}

/// The subtargets that save different registers.
std::vector<Variant> platformsOf(const std::string &target) {
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  std::vector<Variant> platforms;
  const auto cross = [&](const Pairs &triples, const Pairs &features) {
    for (const auto &[system, triple] : triples)
      for (const auto &[suffix, list] : features)
        platforms.push_back({system + suffix, triple, "", list});
  };
  if (target == "x86")
    cross({{"64", "x86_64-linux-gnu"},
           {"windows", "x86_64-pc-windows"},
           {"uefi", "x86_64-unknown-uefi"},
           {"32", "i386-linux-gnu"}},
          {{"", "-sse"}, {"-sse", "+sse2"}, {"-avx", "+avx"}, {"-avx512", "+avx512f"}});
  if (target == "aarch64")
    cross({{"base", "aarch64-linux-gnu"}, {"darwin", "arm64-apple-darwin"}, {"windows", "aarch64-pc-windows"}},
          {{"", ""}});
  if (target == "riscv") {
    Pairs features;
    for (const std::string base : {"", "e"})
      for (const std::string floats : {"", "f", "d"})
        for (const std::string vectors : {"", "v"})
          features.push_back(riscvFeatures({base, floats, vectors}));
    cross({{"64", "riscv64-linux-gnu"}}, features);
    // LLVM has no ABI for RV32E with doubles.
    erase_if(features, [](const auto &each) { return StringRef(each.first).starts_with("-e-d"); });
    cross({{"32", "riscv32-linux-gnu"}}, features);
  }
  if (target == "amdgpu")
    platforms = {{"base", "amdgcn", "gfx900", ""}, {"unified", "amdgcn", "gfx90a", ""}};
  return platforms;
}

/// The conventions other than C's that a function of `triple` may have.
std::vector<CallingConv::ID> conventionsOf(const Triple &triple) {
  using namespace CallingConv;
  if (triple.isX86())
    return {Cold,      GHC,         HiPE,     AnyReg,       PreserveMost, PreserveAll, PreserveNone, CXX_FAST_TLS,
            SwiftTail, X86_RegCall, X86_INTR, Intel_OCL_BI, X86_64_SysV,  Win64,       CFGuard_Check};
  if (triple.isRISCV())
    return {GHC, PreserveMost, RISCV_VectorCall};
  if (triple.isAMDGCN())
    return {AMDGPU_KERNEL,
            SPIR_KERNEL,
            AMDGPU_VS,
            AMDGPU_GS,
            AMDGPU_PS,
            AMDGPU_CS,
            AMDGPU_HS,
            AMDGPU_LS,
            AMDGPU_ES,
            AMDGPU_CS_ChainPreserve,
            AMDGPU_Gfx_WholeWave,
            AMDGPU_Gfx,
            AMDGPU_CS_Chain};
  std::vector<ID> conventions{GHC,          AnyReg,    PreserveMost, PreserveAll,       PreserveNone,
                              CXX_FAST_TLS, SwiftTail, Win64,        AArch64_VectorCall};
  if (!triple.isOSDarwin())
    conventions.insert(conventions.end(), {AArch64_SVE_VectorCall, CFGuard_Check});
  conventions.push_back(ARM64EC_Thunk_X64);
  return conventions;
}

/// The word before the return type, as the IR spells it.
std::string conventionName(const Function &function) {
  std::string text;
  raw_string_ostream(text) << function;
  return StringRef(text).split("define").second.split("void").first.trim().str();
}

/// The registers that a new function of `probe` saves, under the key `platform/convention/mark`. A mark is an
/// attribute of the function or of its parameter, or `eh-return`.
std::pair<std::string, std::vector<uint16_t>> savedBy(Probe &probe, CallingConv::ID convention, StringRef mark) {
  auto *type = FunctionType::get(Type::getVoidTy(probe.context), {PointerType::get(probe.context, 0)}, false);
  auto *definition = Function::Create(type, Function::ExternalLinkage, "saver", probe.module);
  IRBuilder<>(BasicBlock::Create(probe.context, "entry", definition)).CreateUnreachable();
  definition->setCallingConv(convention);
  const std::string key = probe.name + "/" + conventionName(*definition) + "/" + mark.str();
  if (mark == "swifterror")
    definition->addParamAttr(0, Attribute::SwiftError);
  else if (!mark.empty())
    definition->addFnAttr(mark);
  MachineFunction &function = probe.moduleInfo->getOrCreateMachineFunction(*definition);
  function.setCallsEHReturn(mark == "eh-return");
  std::vector<uint16_t> saved;
  for (const MCPhysReg *reg = probe.registers->getCalleeSavedRegs(&function); *reg != 0; ++reg)
    saved.push_back(*reg);
  return {key, saved};
}

/// A key is left out if it has the list of the same key without its mark, unless that mark overrides others.
void addCalleeSaved(const std::string &target, Pool<uint16_t> &lists, TableFile &file) {
  std::vector<std::string> keys;
  std::vector<ListRecord> records;
  for (const Variant &platform : platformsOf(target)) {
    Probe probe(platform);
    std::vector<CallingConv::ID> conventions = conventionsOf(probe.machine->getTargetTriple());
    conventions.push_back(CallingConv::C);
    for (const CallingConv::ID convention : conventions) {
      const std::vector<uint16_t> plain = savedBy(probe, convention, "").second;
      for (const StringRef mark :
           {"", "no_callee_saved_registers", "no_caller_saved_registers", "interrupt", "swifterror", "eh-return"}) {
        const auto [key, saved] = savedBy(probe, convention, mark);
        const bool overrides = target == "x86" && mark == "no_callee_saved_registers";
        if (!mark.empty() && saved == plain && !overrides)
          continue;
        keys.push_back(key);
        records.push_back({lists.add(saved), narrow<uint32_t>(saved.size())});
      }
    }
  }
  file.addNames("saved", keys);
  file.add("saved", records);
}

} // namespace

TableFile extractAllocation(const std::string &target) {
  Pool<uint16_t> lists;
  std::vector<ListRecord> orders;
  std::vector<PriorityRecord> priorities;
  for (const Variant &level : levelsOf(target)) {
    const Probe probe(level);
    priorities.clear();
    for (const TargetRegisterClass *regClass : probe.registers->regclasses()) {
      const ArrayRef<MCPhysReg> order = regClass->getRawAllocationOrder(*probe.function);
      const bool isPlain = order == regClass->getRegisters();
      orders.push_back(isPlain ? ListRecord{} : ListRecord{lists.add(order.vec()), narrow<uint32_t>(order.size())});
      priorities.push_back({regClass->AllocationPriority, narrow<uint8_t>(regClass->GlobalPriority)});
    }
  }
  TableFile file;
  file.add("orders", orders);
  file.add("priorities", priorities);
  addCalleeSaved(target, lists, file);
  file.add("lists", lists.records);
  return file;
}
