// Registers, register units, subregister indexes and call masks: the records of `src/target/registers.rs`.
#pragma once

#include <algorithm>

#include "llvm/ADT/BitVector.h"

#include "probe.h"

namespace registers {

enum RegisterFlag : uint8_t { Constant = 1, Allocatable = 2, AlwaysReserved = 4, Artificial = 8 };

struct RegisterRecord {
  uint32_t subs, units;
  uint16_t subCount, unitCount, firstUnit, flags;
};

// Subregisters and units are stored relative to their register, so that all tuples of one shape share a list.
struct SubRecord {
  uint16_t index, delta;
};

struct UnitLanesRecord {
  uint64_t lanes, delta;
};

struct UnitRecord {
  uint16_t root, otherRoot, alwaysReserved;
};

struct IndexRecord {
  uint64_t lanes;
  uint32_t compose, widen, narrow;
  uint16_t widenCount, narrowCount, size, offset;
  uint32_t unused;
};

struct LaneMove {
  uint64_t lanes, rotation;
};

/// The registers and the units that every function reserves.
struct Reserved {
  BitVector registers, units;
};

uint16_t registerFlags(const TargetRegisterInfo &info, MCRegister reg, bool reserved) {
  return (info.isConstantPhysReg(reg) ? Constant : 0) | (info.isInAllocatableClass(reg) ? Allocatable : 0) |
         (reserved ? AlwaysReserved : 0) | (versions::isArtificial(info, reg) ? Artificial : 0);
}

void addRegisters(const TargetRegisterInfo &info, const Reserved &reserved, TableFile &file) {
  std::vector<std::string> names{"noreg"};
  std::vector<RegisterRecord> records{{}};
  Pool<SubRecord> subPool;
  Pool<UnitLanesRecord> unitPool;
  for (unsigned reg = 1; reg < info.getNumRegs(); ++reg) {
    std::vector<SubRecord> subs;
    for (MCSubRegIndexIterator sub(reg, &info); sub.isValid(); ++sub)
      subs.push_back({narrow<uint16_t>(sub.getSubRegIndex()), static_cast<uint16_t>(sub.getSubReg().id() - reg)});
    std::vector<UnitLanesRecord> units;
    const auto first = static_cast<unsigned>(*info.regunits(reg).begin());
    for (MCRegUnitMaskIterator unit(reg, &info); unit.isValid(); ++unit)
      units.push_back({(*unit).second.getAsInteger(), static_cast<unsigned>((*unit).first) - first});
    names.push_back(StringRef(info.getName(reg)).lower());
    records.push_back({subPool.add(subs), unitPool.add(units), narrow<uint16_t>(subs.size()),
                       narrow<uint16_t>(units.size()), narrow<uint16_t>(first),
                       registerFlags(info, reg, reserved.registers[reg])});
  }
  file.addNames("reg", names);
  file.add("reg", records);
  file.add("reg.subs", subPool.records);
  file.add("reg.units", unitPool.records);
}

void addUnits(const TargetRegisterInfo &info, const Reserved &reserved, TableFile &file) {
  std::vector<UnitRecord> records;
  for (unsigned unit = 0; unit < info.getNumRegUnits(); ++unit) {
    MCRegUnitRootIterator roots(static_cast<MCRegUnit>(unit), &info);
    const auto root = narrow<uint16_t>(*roots);
    ++roots;
    records.push_back({root, narrow<uint16_t>(roots.isValid() ? *roots : 0), narrow<uint16_t>(reserved.units[unit])});
  }
  file.add("unit", records);
}

/// A map of lane masks, as the groups of lanes that move by the same rotation.
template <typename Map> std::vector<LaneMove> laneMoves(Map map) {
  std::map<unsigned, uint64_t> byRotation;
  for (unsigned from = 0; from < 64; ++from) {
    const uint64_t image = map(LaneBitmask::getLane(from)).getAsInteger();
    for (unsigned to = 0; to < 64; ++to)
      if ((image >> to & 1) != 0)
        byRotation[(to - from) % 64] |= uint64_t{1} << from;
  }
  std::vector<LaneMove> moves;
  moves.reserve(byRotation.size());
  for (const auto &[rotation, lanes] : byRotation)
    moves.push_back({lanes, rotation});
  return moves;
}

void addIndexes(const TargetRegisterInfo &info, TableFile &file) {
  std::vector<std::string> names;
  std::vector<IndexRecord> records;
  Pool<uint16_t> compositions;
  Pool<LaneMove> moves;
  for (unsigned index = 0; index < info.getNumSubRegIndices(); ++index) {
    std::vector<uint16_t> composed(info.getNumSubRegIndices());
    for (unsigned inner = 0; inner < composed.size(); ++inner)
      composed[inner] = narrow<uint16_t>(info.composeSubRegIndices(index, inner));
    const auto outward = laneMoves([&](LaneBitmask lane) { return info.composeSubRegIndexLaneMask(index, lane); });
    const auto inward =
        laneMoves([&](LaneBitmask lane) { return info.reverseComposeSubRegIndexLaneMask(index, lane); });
    names.emplace_back(index != 0 ? info.getSubRegIndexName(index) : "");
    records.push_back({info.getSubRegIndexLaneMask(index).getAsInteger(), compositions.add(composed),
                       moves.add(outward), moves.add(inward), narrow<uint16_t>(outward.size()),
                       narrow<uint16_t>(inward.size()), narrow<uint16_t>(index != 0 ? info.getSubRegIdxSize(index) : 0),
                       narrow<uint16_t>(index != 0 ? info.getSubRegIdxOffset(index) : 0), 0});
  }
  file.addNames("sub", names);
  file.add("sub", records);
  file.add("sub.compose", compositions.records);
  file.add("sub.moves", moves.records);
}

void addCallMasks(const TargetRegisterInfo &info, TableFile &file) {
  std::vector<std::string> names;
  std::vector<uint32_t> words;
  for (const auto &[name, mask] : zip(info.getRegMaskNames(), info.getRegMasks())) {
    names.push_back(StringRef(name).lower());
    words.insert(words.end(), mask, mask + MachineOperand::getRegMaskSize(info.getNumRegs()));
  }
  file.addNames("mask", names);
  file.add("mask", words);
}

/// For each register, the one that a CFI directive on it prints as: the first with its DWARF number.
Words unwindRegisters(Probe &probe) {
  Words canonical(probe.registers->getNumRegs());
  for (unsigned reg = 1; reg < canonical.size(); ++reg)
    if (const int64_t number = probe.registers->getDwarfRegNum(reg, true); number >= 0)
      canonical[reg] = narrow<uint16_t>(MCRegister(probe.registers->getLLVMRegNum(number, true).value_or(reg)).id());
  return canonical;
}

void extract(const TargetRegisterInfo &info, const Reserved &reserved, TableFile &file) {
  addRegisters(info, reserved, file);
  addUnits(info, reserved, file);
  addIndexes(info, file);
  addCallMasks(info, file);
}

} // namespace registers
