#include "probe.h"

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/MC/TargetRegistry.h"

using namespace llvm;

Probe::Probe(const Variant &variant) : name(variant.name), module("probe", context) {
  const Triple triple(variant.triple);
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr)
    report_fatal_error(StringRef(error));
  machine.reset(target->createTargetMachine(triple, variant.cpu, variant.features, TargetOptions(), std::nullopt));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  auto *type = FunctionType::get(Type::getVoidTy(context), false);
  auto *definition = Function::Create(type, Function::ExternalLinkage, "probe", module);
  IRBuilder<>(BasicBlock::Create(context, "entry", definition)).CreateUnreachable();
  // The smallest work group, so that AMDGPU keeps back no register for occupancy's sake.
  definition->addFnAttr("amdgpu-flat-work-group-size", "1,1");
  if (StringRef(variant.name) == "kernel")
    definition->setCallingConv(CallingConv::AMDGPU_KERNEL);
  moduleInfo = std::make_unique<MachineModuleInfo>(machine.get());
  function = &moduleInfo->getOrCreateMachineFunction(*definition);
  function->push_back(function->CreateMachineBasicBlock());
  // AArch64 keeps its frame pointer until it knows this.
  function->getFrameInfo().setMaxCallFrameSize(0);
  function->getRegInfo().freezeReservedRegs();
  subtarget = &function->getSubtarget();
  instructions = subtarget->getInstrInfo();
  registers = subtarget->getRegisterInfo();
}

MachineInstr &Probe::scratch(unsigned opcode) const {
  const MCInstrDesc &desc = instructions->get(opcode);
  const MachineInstrBuilder built = BuildMI(&function->front(), DebugLoc(), desc);
  for (unsigned index = 0; index < desc.getNumOperands(); ++index) {
    const bool defines = index < desc.getNumDefs();
    const TargetRegisterClass *wanted = instructions->getRegClass(desc, index);
    if (wanted == nullptr && !defines) {
      built.addImm(0);
      continue;
    }
    const Register reg = function->getRegInfo().createIncompleteVirtualRegister();
    const TargetRegisterClass *usable = wanted != nullptr ? registers->getAllocatableClass(wanted) : nullptr;
    function->getRegInfo().setRegClassOrRegBank(reg, usable != nullptr ? usable : registers->getRegClass(0));
    built.addReg(reg, getDefRegState(defines));
  }
  return *built.getInstr();
}
