// Register classes and banks: the records of `src/target/classes.rs`.
#pragma once

#include <algorithm>

#include "llvm/CodeGen/RegisterBank.h"
#include "llvm/CodeGen/RegisterBankInfo.h"

#include "probe.h"

namespace classes {

enum ClassFlag : uint8_t { Allocatable = 1, DisjointSubregisters = 2, CoveredBySubregisters = 4 };

struct ClassRecord {
  uint64_t lanes;
  uint32_t members, memberBits, subclasses, projections, withSubregister;
  uint16_t memberCount, firstWord, wordCount, projectionCount, flags, targetFlags;
};

/// The set of classes whose subregister `index` always lies in the class that owns this record.
struct ProjectionRecord {
  uint32_t index, classes;
};

struct PriorityRecord {
  uint8_t priority, global;
};

struct ClassTables {
  const TargetRegisterInfo &info;
  Pool<uint16_t> lists;
  Pool<uint32_t> sets;
  Pool<ProjectionRecord> projections;

  uint32_t addClassSet(const uint32_t *words) {
    return sets.add({words, words + ((info.getNumRegClasses() + 31) / 32)});
  }

  ClassRecord record(const TargetRegisterClass &regClass) {
    const std::vector<uint16_t> members(regClass.begin(), regClass.end());
    const unsigned firstWord = members.empty() ? 0 : *min_element(members) / 32;
    std::vector<uint32_t> memberBits;
    for (const uint16_t reg : members) {
      memberBits.resize(std::max<size_t>(memberBits.size(), (reg / 32) - firstWord + 1));
      memberBits[(reg / 32) - firstWord] |= 1U << reg % 32;
    }
    std::vector<ProjectionRecord> projected;
    for (SuperRegClassIterator super(&regClass, &info); super.isValid(); ++super)
      projected.push_back({super.getSubReg(), addClassSet(super.getMask())});
    std::vector<uint16_t> withSubregister(info.getNumSubRegIndices());
    for (unsigned index = 0; index < withSubregister.size(); ++index)
      withSubregister[index] = idOf(info.getSubClassWithSubReg(&regClass, index));
    const unsigned flags = (regClass.isAllocatable() ? Allocatable : 0) |
                           (regClass.HasDisjunctSubRegs ? DisjointSubregisters : 0) |
                           (regClass.CoveredBySubRegs ? CoveredBySubregisters : 0);
    return {regClass.getLaneMask().getAsInteger(),   lists.add(members),          sets.add(memberBits),
            addClassSet(regClass.getSubClassMask()), projections.add(projected),  lists.add(withSubregister),
            narrow<uint16_t>(members.size()),        narrow<uint16_t>(firstWord), narrow<uint16_t>(memberBits.size()),
            narrow<uint16_t>(projected.size()),      narrow<uint16_t>(flags),     regClass.TSFlags};
  }
};

/// For each class: its bits, the size and alignment of its slots, and its largest legal superclass.
Words sizes(Probe &probe) {
  const TargetRegisterInfo &info = *probe.registers;
  Words words;
  for (const TargetRegisterClass *regClass : info.regclasses()) {
    const bool spills = regClass->isAllocatable() && info.getSpillSize(*regClass) != 0;
    const TargetRegisterClass *largest = regClass;
    attempt([&] { largest = info.getLargestLegalSuperClass(regClass, *probe.function); });
    words.insert(words.end(), {narrow<uint16_t>(info.getRegSizeInBits(*regClass).getKnownMinValue()),
                               narrow<uint16_t>(info.getSpillSize(*regClass)),
                               narrow<uint16_t>(spills ? info.getSpillAlign(*regClass).value() : 1),
                               idOf(largest != nullptr ? largest : regClass)});
  }
  return words;
}

/// By class, the orders of allocation that are not that of its members.
Words orders(Probe &probe) {
  Lists lists;
  for (const TargetRegisterClass *regClass : probe.registers->regclasses())
    attempt([&] {
      const ArrayRef<MCPhysReg> order = regClass->getRawAllocationOrder(*probe.function);
      if (order != ArrayRef(regClass->begin(), regClass->end()))
        lists.byKey[regClass->getID()] = order.vec();
    });
  return lists.words();
}

void addBanks(const RegisterBankInfo *banks, TableFile &file) {
  std::vector<std::string> names(banks != nullptr ? banks->getNumRegBanks() : 0);
  for (unsigned bank = 0; bank < names.size(); ++bank)
    names[bank] = StringRef(banks->getRegBank(bank).getName()).lower();
  file.addNames("bank", names);
}

void extract(const Probe &probe, TableFile &file) {
  ClassTables tables{*probe.registers, {}, {}, {}};
  std::vector<PriorityRecord> priorities;
  std::vector<std::string> names;
  std::vector<std::string> lowerNames;
  std::vector<ClassRecord> records;
  for (const TargetRegisterClass *regClass : tables.info.regclasses()) {
    names.emplace_back(tables.info.getRegClassName(regClass));
    lowerNames.push_back(StringRef(names.back()).lower());
    records.push_back(tables.record(*regClass));
    priorities.push_back({regClass->AllocationPriority, narrow<uint8_t>(regClass->GlobalPriority)});
  }
  file.addNames("class", lowerNames);
  file.addNames("class.title", names);
  file.add("class", records);
  file.add("class.lists", tables.lists.records);
  file.add("class.sets", tables.sets.records);
  file.add("class.projections", tables.projections.records);
  file.add("class.priorities", priorities);
  addBanks(probe.subtarget->getRegBankInfo(), file);
}

} // namespace classes
