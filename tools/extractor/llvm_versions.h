// All that differs between the C++ interfaces of LLVM 19 to 22. A new release needs changes here and nowhere else.
#pragma once

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

#if LLVM_VERSION_MAJOR < 19
#error "rac needs LLVM 19 or later"
#endif

namespace versions {

using namespace llvm;

#if LLVM_VERSION_MAJOR >= 20
using Machine = TargetMachine;
bool isArtificial(const TargetRegisterInfo &info, MCRegister reg) { return info.isArtificial(reg); }
#else
using Machine = LLVMTargetMachine;
/// Only the generator of LLVM's tables knew this. An artificial register is in no class that can be allocated.
bool isArtificial(const TargetRegisterInfo &info, MCRegister reg) {
  const auto holds = [&](const TargetRegisterClass *each) { return each->contains(reg); };
  return !info.superregs(reg).empty() && info.subregs(reg).empty() && none_of(info.regclasses(), holds);
}
#endif

#if LLVM_VERSION_MAJOR >= 21
Triple tripleArgument(const Triple &triple) { return triple; }
#else
std::string tripleArgument(const Triple &triple) { return triple.str(); }
#endif

#if LLVM_VERSION_MAJOR >= 22
constexpr unsigned lastStackId = TargetStackID::ScalablePredicateVector;

MCSubtargetInfo *describeProcessor(const Target &target, const Triple &triple, StringRef cpu) {
  return target.createMCSubtargetInfo(triple, cpu, "");
}

const TargetRegisterClass *operandClass(const MachineFunction &function, const MCInstrDesc &desc, unsigned index) {
  return function.getSubtarget().getInstrInfo()->getRegClass(desc, index);
}

const TargetRegisterClass *pointerClass(const MachineFunction &function) {
  return function.getSubtarget().getRegisterInfo()->getPointerRegClass();
}

bool isRematerializable(const TargetInstrInfo &info, const MachineInstr &instruction) {
  return info.isReMaterializable(instruction);
}

void spill(MachineBasicBlock &block, Register reg, int slot, const TargetRegisterClass &regClass, bool stores) {
  const TargetInstrInfo &info = *block.getParent()->getSubtarget().getInstrInfo();
  if (stores)
    info.storeRegToStackSlot(block, block.end(), reg, false, slot, &regClass, Register());
  else
    info.loadRegFromStackSlot(block, block.end(), reg, slot, &regClass, Register());
}
#else
constexpr unsigned lastStackId = TargetStackID::WasmLocal;

MCSubtargetInfo *describeProcessor(const Target &target, const Triple &triple, StringRef cpu) {
  return target.createMCSubtargetInfo(triple.str(), cpu, "");
}

const TargetRegisterClass *operandClass(const MachineFunction &function, const MCInstrDesc &desc, unsigned index) {
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
  return subtarget.getInstrInfo()->getRegClass(desc, index, subtarget.getRegisterInfo(), function);
}

const TargetRegisterClass *pointerClass(const MachineFunction &function) {
  return function.getSubtarget().getRegisterInfo()->getPointerRegClass(function);
}

bool isRematerializable(const TargetInstrInfo &info, const MachineInstr &instruction) {
  return info.isTriviallyReMaterializable(instruction);
}

void spill(MachineBasicBlock &block, Register reg, int slot, const TargetRegisterClass &regClass, bool stores) {
  const TargetInstrInfo &info = *block.getParent()->getSubtarget().getInstrInfo();
  const TargetRegisterInfo *registers = block.getParent()->getSubtarget().getRegisterInfo();
  if (stores)
    info.storeRegToStackSlot(block, block.end(), reg, false, slot, &regClass, registers, Register());
  else
    info.loadRegFromStackSlot(block, block.end(), reg, slot, &regClass, registers, Register());
}
#endif

/// `AMDGPU_Gfx_WholeWave`, which has no name before 22.
constexpr CallingConv::ID wholeWaveConvention = 124;

/// Whether the operand names a row of classes, of which the subtarget picks one. Before 22 only pointers do.
bool hasClassByMode(const MCOperandInfo &operand) { return (operand.Flags & 1) != 0; }

} // namespace versions
