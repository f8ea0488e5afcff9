// An empty machine function of one subtarget, through which LLVM answers questions about the target.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

#include "isolation.h"
#include "llvm_versions.h"
#include "table_file.h"

using namespace llvm;

/// A subtarget, as llc's flags would name it. The target's hooks choose a listed one by its `name`.
struct Variant {
  std::string name, triple, cpu, features;
  std::string abi = {}, relocationModel = {};
};

/// As `-relocation-model` spells them, in the order of `Reloc::Model`.
const std::vector<std::string> relocationModels{"static", "pic", "dynamic-no-pic", "ropi", "rwpi", "ropi-rwpi"};

const Target *targetOf(Triple triple) {
  std::string error;
  return TargetRegistry::lookupTarget("", triple, error);
}

constexpr uint16_t noClass = 0xffff;

uint16_t idOf(const TargetRegisterClass *found) {
  return found != nullptr ? narrow<uint16_t>(found->getID()) : noClass;
}

/// Ends an attempt that makes instructions without end, long before the limits on time and memory would, or that makes
/// one from what lies beyond the table of opcodes.
struct Watchdog : MachineFunction::Delegate {
  int allowed = 200;

  void MF_HandleInsertion(MachineInstr &made) override {
    const TargetInstrInfo &info = *made.getMF()->getSubtarget().getInstrInfo();
    if (--allowed == 0 || made.getOpcode() >= info.getNumOpcodes() || &info.get(made.getOpcode()) != &made.getDesc())
      isolation::giveUp();
  }
  void MF_HandleRemoval(MachineInstr &) override {}
};

struct Probe {
  explicit Probe(const Variant &variant) : name(variant.name), module("probe", context) {
    const Triple triple(variant.triple);
    const Target *target = targetOf(triple);
    if (target == nullptr)
      report_fatal_error(Twine("LLVM has no target for ") + variant.triple, false);
    TargetOptions options;
    options.MCOptions.ABIName = variant.abi;
    std::optional<Reloc::Model> model;
    if (const auto named = find(relocationModels, variant.relocationModel); named != relocationModels.end())
      model = static_cast<Reloc::Model>(named - relocationModels.begin());
    machine.reset(
        target->createTargetMachine(versions::tripleArgument(triple), variant.cpu, variant.features, options, model));
    // The default handler would end the process on an error.
    context.setDiagnosticHandlerCallBack([](const DiagnosticInfo *, void *) {});
    module.setTargetTriple(versions::tripleArgument(triple));
    module.setDataLayout(machine->createDataLayout());
    moduleInfo = std::make_unique<MachineModuleInfo>(static_cast<const versions::Machine *>(machine.get()));
    Function &definition = define();
    // The smallest work group, so that AMDGPU keeps back no register for occupancy's sake.
    definition.addFnAttr("amdgpu-flat-work-group-size", "1,1");
    if (name == "kernel")
      definition.setCallingConv(CallingConv::AMDGPU_KERNEL);
    function = &lower(definition);
    function->getRegInfo().freezeReservedRegs();
    subtarget = &function->getSubtarget();
    instructions = subtarget->getInstrInfo();
    registers = subtarget->getRegisterInfo();
  }

  /// A new IR function that does nothing.
  Function &define(ArrayRef<Type *> parameters = {}) {
    auto *type = FunctionType::get(Type::getVoidTy(context), parameters, false);
    auto *definition = Function::Create(type, Function::ExternalLinkage, "probe", module);
    new UnreachableInst(context, BasicBlock::Create(context, "entry", definition));
    return *definition;
  }

  /// Its machine function, with one empty block.
  MachineFunction &lower(Function &definition) const {
    MachineFunction &made = moduleInfo->getOrCreateMachineFunction(definition);
    made.push_back(made.CreateMachineBasicBlock());
    // AArch64 keeps its frame pointer until it knows this.
    made.getFrameInfo().setMaxCallFrameSize(0);
    return made;
  }

  const Triple &triple() const { return machine->getTargetTriple(); }

  const TargetRegisterClass *classOf(const MCInstrDesc &desc, unsigned index) const {
    const TargetRegisterClass *found = versions::operandClass(*function, desc, index);
    // Before 22, a target that names no class for pointers answers with garbage.
    const bool isByMode = index < desc.getNumOperands() && versions::hasClassByMode(desc.operands()[index]);
    return !isByMode || is_contained(registers->regclasses(), found) ? found : nullptr;
  }

  /// A new instruction at the end of the first block: fresh virtual registers where the opcode takes registers,
  /// `target` as operand `targetIndex`, and zero elsewhere.
  MachineInstr &scratch(unsigned opcode, MachineBasicBlock *target = nullptr, unsigned targetIndex = 0) const {
    const MCInstrDesc &desc = instructions->get(opcode);
    const MachineInstrBuilder built = BuildMI(&function->front(), DebugLoc(), desc);
    for (unsigned index = 0; index < desc.getNumOperands(); ++index) {
      const bool defines = index < desc.getNumDefs();
      const TargetRegisterClass *wanted = classOf(desc, index);
      if (target != nullptr && index == targetIndex) {
        built.addMBB(target);
      } else if (wanted == nullptr && !defines) {
        built.addImm(0);
      } else {
        const Register reg = function->getRegInfo().createIncompleteVirtualRegister();
        const TargetRegisterClass *usable = wanted != nullptr ? registers->getAllocatableClass(wanted) : nullptr;
        function->getRegInfo().setRegClassOrRegBank(reg, usable != nullptr ? usable : registers->getRegClass(0));
        built.addReg(reg, getDefRegState(defines));
      }
    }
    return *built.getInstr();
  }

  /// Runs `ask` on an empty first block. False if LLVM failed.
  bool trial(function_ref<void(MachineBasicBlock &)> ask) const {
    Watchdog watchdog;
    function->setDelegate(&watchdog);
    const bool returned = attempt([&] {
      ask(function->front());
      function->front().clear();
    });
    function->resetDelegate(&watchdog);
    // A block in which LLVM failed may be past clearing.
    if (!returned)
      function->push_front(function->CreateMachineBasicBlock());
    return returned;
  }

  /// The target's own opcodes, which follow those that all targets share.
  auto ownOpcodes() const { return seq<unsigned>(TargetOpcode::GENERIC_OP_END + 1, instructions->getNumOpcodes()); }

  std::string name;
  LLVMContext context;
  Module module;
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<MachineModuleInfo> moduleInfo;
  MachineFunction *function;
  const TargetSubtargetInfo *subtarget;
  const TargetInstrInfo *instructions;
  const TargetRegisterInfo *registers;
};

/// Adds to `file` the sections that `extract` makes in a process of its own. rac takes a missing section for empty.
void extractApart(TableFile &file, function_ref<void(TableFile &)> extract) {
  const Answers flat = apart([&] {
    TableFile part;
    extract(part);
    Answers answers;
    for (const auto &[name, bytes] : part.sections)
      answers.insert(answers.end(), {name, bytes});
    return answers;
  });
  for (size_t index = 0; index < flat.size(); index += 2)
    file.sections.emplace_back(flat[index], flat[index + 1]);
}
