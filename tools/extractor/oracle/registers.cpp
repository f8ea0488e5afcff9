// Says which registers LLVM lets a function have, for `src/mir/facts/tests.rs` to compare with rac's answer.
//
// `registers words` prints the words that LLVM knows in triples and in function definitions, a kind to a line.
// `registers` reads cases from stdin, each ended by a zero byte: a line with llc's -mtriple, one with its -target-abi,
// and a MIR file of one function. It answers each with lines of `key: value` and an empty line. The answer is `failed`
// alone where LLVM rejects the case.
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

template <typename Kind> void printWords(StringRef key, Kind last, StringRef (*name)(Kind)) {
  outs() << key << ":";
  for (int number = 0; number <= last; ++number)
    outs() << " " << name(static_cast<Kind>(number));
  outs() << "\n";
}

void printConventions() {
  LLVMContext context;
  Module module("words", context);
  auto *function =
      Function::Create(FunctionType::get(Type::getVoidTy(context), false), Function::ExternalLinkage, "f", module);
  outs() << "conventions:";
  for (CallingConv::ID number = 1; number <= CallingConv::MaxID; ++number) {
    function->setCallingConv(number);
    std::string text;
    raw_string_ostream(text) << *function;
    const StringRef name = StringRef(text).split("declare").second.split("void").first.trim();
    if (!name.starts_with("cc"))
      outs() << " " << name;
  }
  outs() << "\n";
}

/// A machine keeps its subtargets, which are slow to make. x86's tells them apart by less than the module flags.
TargetMachine *machineFor(const Triple &triple, StringRef abi, unsigned stackAlignment, StringRef moduleAbi) {
  static std::string lastKey;
  static TargetMachine *last = nullptr;
  const std::string key = (triple.str() + " " + abi + " " + Twine(stackAlignment) + " " + moduleAbi).str();
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr)
    return nullptr;
  if (key != lastKey) {
    TargetOptions options;
    options.MCOptions.ABIName = abi.str();
    TargetMachine *made = target->createTargetMachine(triple, "", "", options, std::nullopt);
    delete last;
    last = made;
    lastKey = key;
  }
  return last;
}

void describe(MachineFunction &function, raw_ostream &out) {
  // Each allocator starts with this.
  function.getRegInfo().freezeReservedRegs();
  const TargetRegisterInfo &info = *function.getSubtarget().getRegisterInfo();
  const auto printList = [&](const auto &registers) {
    for (const unsigned reg : registers)
      out << " " << reg;
    out << "\n";
  };
  out << "stack alignment: " << function.getSubtarget().getFrameLowering()->getStackAlign().value() << "\n";
  out << "can realign: " << info.canRealignStack(function) << "\n";
  const BitVector &reserved = function.getRegInfo().getReservedRegs();
  out << "reserved: ";
  for (unsigned reg = 0; reg < reserved.size(); ++reg)
    out << (reserved[reg] ? '1' : '0');
  out << "\ncallee-saved:";
  for (const MCPhysReg *reg = function.getRegInfo().getCalleeSavedRegs(); *reg != 0; ++reg)
    out << " " << *reg;
  out << "\n";
  for (const TargetRegisterClass *regClass : info.regclasses()) {
    const ArrayRef<MCPhysReg> order = regClass->getRawAllocationOrder(function);
    if (order != regClass->getRegisters()) {
      out << "order " << regClass->getID() << ":";
      printList(order);
    }
  }
}

/// Nothing, if LLVM reports an error.
std::string answer(StringRef text) {
  const auto [flagTriple, rest] = text.split('\n');
  const auto [abi, mir] = rest.split('\n');
  LLVMContext context;
  bool complained = false;
  context.setDiagnosticHandlerCallBack([](const DiagnosticInfo *, void *flag) { *static_cast<bool *>(flag) = true; },
                                       &complained);
  const auto parser = createMIRParser(MemoryBuffer::getMemBufferCopy(mir), context);
  Triple triple;
  const auto module = parser->parseIRModule([&, flag = flagTriple](StringRef inFile, StringRef) {
    triple = Triple(flag.empty() ? inFile.str() : Triple::normalize(flag));
    return triple.computeDataLayout();
  });
  if (!module)
    return "";
  module->setTargetTriple(triple);
  const auto *moduleAbi = dyn_cast_or_null<MDString>(module->getModuleFlag("target-abi"));
  const TargetMachine *machine =
      machineFor(triple, abi, module->getOverrideStackAlignment(), moduleAbi != nullptr ? moduleAbi->getString() : "");
  if (machine == nullptr)
    return "";
  MachineModuleInfo functions(machine);
  if (parser->parseMachineFunctions(*module, functions))
    return "";
  std::string result;
  raw_string_ostream out(result);
  out << "triple: " << triple.str() << "\n";
  out << "pointer bits: " << module->getDataLayout().getPointerSizeInBits() << "\n";
  describe(*functions.getMachineFunction(*module->getFunction("f")), out);
  return complained ? "" : result;
}

} // namespace

int main(int argc, char **argv) {
  if (argc == 2 && StringRef(argv[1]) == "words") {
    printWords("vendors", Triple::LastVendorType, Triple::getVendorTypeName);
    printWords("systems", Triple::LastOSType, Triple::getOSTypeName);
    printWords("environments", Triple::LastEnvironmentType, Triple::getEnvironmentTypeName);
    printConventions();
    return 0;
  }
  InitializeAllTargets();
  InitializeAllTargetMCs();
  // Some cases end in a fatal error, and the rest must still be answered.
  CrashRecoveryContext::Enable();
  install_fatal_error_handler([](void *, const char *, bool) { CrashRecoveryContext::GetCurrent()->HandleExit(1); });
  const auto input = ExitOnError("registers: ")(errorOrToExpected(MemoryBuffer::getSTDIN()));
  for (const StringRef text : split(input->getBuffer(), '\0')) {
    if (text.empty())
      continue;
    std::string result;
    CrashRecoveryContext().RunSafely([&] { result = answer(text); });
    outs() << (result.empty() ? "failed\n" : result) << "\n";
  }
  return 0;
}
