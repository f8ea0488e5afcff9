// An empty machine function of one subtarget, through which LLVM answers questions about the target.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

#include "table_file.h"

/// A subtarget whose register classes differ from the others'. The target's hooks choose one by its name.
struct Variant {
  std::string name, triple, cpu, features;
};

struct Probe {
  explicit Probe(const Variant &variant);

  /// A new instruction at the end of the function: fresh virtual registers where the opcode takes registers,
  /// and zero elsewhere.
  llvm::MachineInstr &scratch(unsigned opcode) const;

  std::string name;
  llvm::LLVMContext context;
  llvm::Module module;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::MachineModuleInfo> moduleInfo;
  llvm::MachineFunction *function;
  const llvm::TargetSubtargetInfo *subtarget;
  const llvm::TargetInstrInfo *instructions;
  const llvm::TargetRegisterInfo *registers;
};

/// One probe for each variant. The first answers what all have in common.
using Probes = std::vector<std::unique_ptr<Probe>>;

void extractRegisters(const Probes &probes, TableFile &file);
void extractClasses(const Probes &probes, TableFile &file);
void extractOpcodes(const Probes &probes, TableFile &file);
void extractSubtargets(const Probes &probes, TableFile &file);

/// The content of `TARGET-commute.bin`.
TableFile extractCommuting(const std::string &target);
/// The content of `x86-unfold.bin`.
TableFile extractUnfolding();
/// The content of `x86-encoding.bin`.
TableFile extractEncodings();

/// The content of `TARGET-fold.bin`.
TableFile extractFolding(const std::string &target);

/// The content of `TARGET-allocation.bin`.
TableFile extractAllocation(const std::string &target);
