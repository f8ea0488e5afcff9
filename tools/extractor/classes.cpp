// Register classes and banks: the records of `src/target/classes.rs`.
#include <algorithm>

#include "llvm/CodeGen/RegisterBank.h"
#include "llvm/CodeGen/RegisterBankInfo.h"

#include "probe.h"

using namespace llvm;

namespace {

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

struct VariantClassRecord {
  uint16_t bits, spillBytes, spillAlignment, largestLegal;
};

constexpr uint16_t noClass = 0xffff;

uint16_t idOf(const TargetRegisterClass *found) {
  return found != nullptr ? narrow<uint16_t>(found->getID()) : noClass;
}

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

void addVariantClasses(const Probes &probes, TableFile &file) {
  std::vector<VariantClassRecord> records;
  for (const auto &probe : probes) {
    const TargetRegisterInfo &info = *probe->registers;
    for (const TargetRegisterClass *regClass : info.regclasses())
      records.push_back({narrow<uint16_t>(info.getRegSizeInBits(*regClass).getKnownMinValue()),
                         narrow<uint16_t>(info.getSpillSize(*regClass)),
                         narrow<uint16_t>(regClass->isAllocatable() && info.getSpillSize(*regClass) != 0
                                              ? info.getSpillAlign(*regClass).value()
                                              : 1),
                         idOf(info.getLargestLegalSuperClass(regClass, *probe->function))});
  }
  file.add("class.variants", records);
}

void addBanks(const RegisterBankInfo &banks, TableFile &file) {
  std::vector<std::string> names(banks.getNumRegBanks());
  for (unsigned bank = 0; bank < names.size(); ++bank)
    names[bank] = StringRef(banks.getRegBank(bank).getName()).lower();
  file.addNames("bank", names);
}

} // namespace

void extractClasses(const Probes &probes, TableFile &file) {
  ClassTables tables{*probes[0]->registers, {}, {}, {}};
  std::vector<std::string> names;
  std::vector<std::string> lowerNames;
  std::vector<ClassRecord> records;
  for (const TargetRegisterClass *regClass : tables.info.regclasses()) {
    names.emplace_back(tables.info.getRegClassName(regClass));
    lowerNames.push_back(StringRef(names.back()).lower());
    records.push_back(tables.record(*regClass));
  }
  file.addNames("class", lowerNames);
  file.addNames("class.title", names);
  file.add("class", records);
  file.add("class.lists", tables.lists.records);
  file.add("class.sets", tables.sets.records);
  file.add("class.projections", tables.projections.records);
  addVariantClasses(probes, file);
  addBanks(*probes[0]->subtarget->getRegBankInfo(), file);
}
