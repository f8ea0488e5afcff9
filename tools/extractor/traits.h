// What tells the subtargets of a target apart: the architectures of its triples, and its traits. A trait is a feature,
// or a word: a system, an environment, an ABI or a relocation model. These are the records of `src/target/machines.rs`.
#pragma once

#include <bitset>

#include "subtargets.h"

namespace traits {

/// A set of traits. Features have their own numbers, and words start at `firstWord`.
using Setting = std::bitset<768>;
constexpr unsigned firstWord = 512;

/// LLVM cannot list the names that `-target-abi` takes.
constexpr StringLiteral abis = "o32 n32 n64 ilp32 ilp32s ilp32e ilp32f ilp32d lp64 lp64s lp64e lp64f lp64d elfv1 elfv2 "
                               "aapcs aapcs-linux aapcs-vfp aapcs16 apcs apcs-gnu abiv2 windowed call0 experimental-mv";
/// Nor can it list its second names for architectures.
constexpr StringLiteral aliases =
    "ppc ppcle ppu powerpcspe sparc64 mipseb mips64eb mipsallegrex mipsallegrexel mipsn32 "
    "mipsn32el mipsr6 mipsr6el mips64r6 mips64r6el mipsisa32r6 mipsisa32r6el mipsisa64r6 "
    "mipsisa64r6el mipsn32r6 mipsn32r6el bpf_le bpf_be";

struct Traits {
  /// For each trait: itself and what comes with it, what it rules out, and itself and what cannot be without it.
  std::vector<Setting> implied, excluded, dependents;
  /// A feature's name, or a word such as `os:linux`. A number that is no trait has none.
  std::vector<std::string> names;
  unsigned featureCount;

  Traits(ArrayRef<SubtargetFeatureKV> features, const std::vector<std::string> &moreAbis)
      : implied(Setting().size()), excluded(implied), dependents(implied), names(firstWord),
        featureCount(features.size()) {
    for (unsigned number = 0; number < featureCount; ++number) {
      names.at(number) = features[number].Key;
      implied[number] = settingOf(subtargets::closure(features, FeatureBitset{features[number].Value}));
      for (unsigned other = 0; other < featureCount; ++other)
        dependents[other][number] = implied[number][other];
    }
    std::vector<std::string> systems;
    for (int number = 1; number <= Triple::LastOSType; ++number)
      systems.push_back(Triple::getOSTypeName(static_cast<Triple::OSType>(number)).str());
    std::vector<std::string> environments{"elf", "macho"};
    for (int number = 1; number <= Triple::LastEnvironmentType; ++number)
      environments.push_back(Triple::getEnvironmentTypeName(static_cast<Triple::EnvironmentType>(number)).str());
    std::vector<std::string> allAbis = moreAbis;
    for (const StringRef abi : split(abis, ' '))
      if (!is_contained(allAbis, abi))
        allAbis.push_back(abi.str());
    addWords("os:", systems);
    addWords("env:", environments);
    addWords("abi:", allAbis);
    addWords("model:", relocationModels);
  }

  static Setting settingOf(const subtargets::FeatureSet &set) {
    Setting setting;
    for (unsigned number = 0; number < firstWord; ++number)
      setting[number] = (set.at(number / 64) >> number % 64 & 1) != 0;
    return setting;
  }

  Setting with(const Setting &setting, unsigned trait, bool holds) const {
    return holds ? (setting & ~excluded[trait]) | implied[trait] : setting & ~dependents[trait];
  }

  /// Such features come by the dozen, and each only sets its register aside. So they are not tried together.
  bool onlyReserves(unsigned trait) const { return StringRef(names[trait]).starts_with("reserve"); }

  /// The flags that give `setting` on the architecture `arch`, whose default processor has `defaults`.
  Variant variant(const std::string &arch, const Setting &defaults, const Setting &setting) const {
    // A system may have a default processor of its own, as AIX has. With one, every feature is stated.
    const bool hasWords = (setting >> firstWord).any();
    std::vector<std::string> changes;
    for (const bool adds : {false, true})
      for (unsigned number = 0; number < featureCount; ++number)
        if (setting[number] == adds && (hasWords || defaults[number] != adds))
          changes.push_back((adds ? "+" : "-") + names[number]);
    std::map<StringRef, std::string> words{{"os", "unknown"}};
    for (unsigned number = firstWord; number < names.size(); ++number)
      if (setting[number])
        words[StringRef(names[number]).split(':').first] = StringRef(names[number]).split(':').second.str();
    const std::string triple = arch + "-unknown-" + words["os"] + (words["env"].empty() ? "" : "-") + words["env"];
    return {arch, triple, "", join(changes, ","), words["abi"], words["model"]};
  }

private:
  /// A setting has at most one of them.
  void addWords(const std::string &kind, const std::vector<std::string> &words) {
    const size_t first = names.size();
    for (const std::string &word : words) {
      const size_t number = names.size();
      names.push_back(kind + word);
      implied.at(number).set(number);
      dependents[number].set(number);
      for (size_t other = first; other < first + words.size(); ++other)
        excluded[number].set(other);
    }
  }
};

/// An architecture as triples name it, such as `mips64el`.
struct Machine {
  /// The first is LLVM's own.
  std::vector<std::string> spellings;
  /// What it has when no processor is named, and what it has whichever is.
  subtargets::FeatureSet defaults, implied;
  bool isBigEndian;
};

/// Those of the one target that is registered, on which LLVM can make a function.
std::vector<Machine> findMachines() {
  std::vector<std::string> candidates;
  for (int number = 1; number <= Triple::LastArchType; ++number)
    candidates.push_back(Triple::getArchTypeName(static_cast<Triple::ArchType>(number)).str());
  for (const Target &target : TargetRegistry::targets())
    candidates.emplace_back(target.getName());
  for (const StringRef alias : split(aliases, ' '))
    candidates.push_back(alias.str());
  std::map<std::string, Machine> byKind;
  for (const std::string &name : candidates) {
    // Normalizing would not do: a name may imply an environment, as `mipsn32` does.
    const Triple triple(name);
    if (targetOf(triple) == nullptr)
      continue;
    const std::string kind = bytesOf(std::vector<int>{triple.getSubArch(), triple.getArch()});
    if (std::vector<std::string> &spellings = byKind[kind].spellings;
        !is_contained(spellings, name) && triple.getEnvironment() != Triple::GNUABIN32)
      spellings.push_back(name);
  }
  std::vector<Machine> machines;
  for (auto &[kind, machine] : byKind) {
    const std::vector<std::string> spellings = machine.spellings;
    const Answers answers = apart([&] {
      const Probe probe({"", spellings.at(0) + "-unknown-unknown", "", ""});
      const ArrayRef<SubtargetFeatureKV> features = probe.subtarget->getAllProcessorFeatures();
      FeatureBitset always = probe.subtarget->getFeatureBits();
      for (const SubtargetSubTypeKV &cpu : probe.subtarget->getAllProcessorDescriptions())
        attempt([&] {
          always &= versions::describeProcessor(probe.machine->getTarget(), probe.triple(), cpu.Key)->getFeatureBits();
        });
      return Answers{bytesOf(std::vector{subtargets::closure(features, probe.subtarget->getFeatureBits()),
                                         subtargets::closure(features, always)}),
                     probe.module.getDataLayout().isBigEndian() ? "big" : "little"};
    });
    if (!answers.empty()) {
      const auto sets = recordsOf<subtargets::FeatureSet>(answers[0]);
      machines.push_back({spellings, sets[0], sets[1], answers[1] == "big"});
    }
  }
  return machines;
}

/// The attributes of a function that turn a feature on or off, each with the change, as in `+mips16`. A later one wins.
void addAttributes(const Variant &plain, const Traits &traits, TableFile &file) {
  std::vector<std::string> attributes;
  std::vector<std::string> changes;
  const auto tryOut = [&](Probe &probe, const std::string &attribute, const std::string &change) {
    bool works = false;
    attempt([&] {
      Function &function = probe.define();
      function.addFnAttr(attribute, "true");
      const TargetSubtargetInfo &made = *probe.machine->getSubtargetImpl(function);
      works = made.getFeatureBits() != probe.subtarget->getFeatureBits();
    });
    if (works) {
      attributes.insert(attributes.begin(), attribute);
      changes.insert(changes.begin(), change);
    }
    return works;
  };
  Probe probe(plain);
  for (const std::string &feature : ArrayRef(traits.names).take_front(traits.featureCount)) {
    tryOut(probe, "use-" + feature, "+" + feature);
    if (tryOut(probe, feature, "+" + feature))
      attempt([&] {
        Probe with({"", plain.triple, "", "+" + feature});
        tryOut(with, "no" + feature, "-" + feature);
      });
  }
  file.addNames("attribute", attributes);
  file.addNames("attribute.change", changes);
}

void addMachines(const std::vector<Machine> &machines, const Traits &traits, TableFile &file) {
  struct Record {
    subtargets::FeatureSet defaults, implied;
    uint32_t is64Bit, isBigEndian;
  };
  std::vector<Record> records;
  std::vector<std::string> names;
  std::vector<std::string> spellings;
  Words owners;
  for (const Machine &machine : machines) {
    const Triple triple(machine.spellings[0]);
    append_range(spellings, machine.spellings);
    owners.resize(spellings.size(), narrow<uint16_t>(names.size()));
    names.push_back(machine.spellings[0]);
    records.push_back({machine.defaults, machine.implied, triple.isArch64Bit(), machine.isBigEndian});
  }
  file.addNames("machine", names);
  file.add("machine", records);
  file.addNames("arch", spellings);
  file.add("arch", owners);
  file.addNames("word", {traits.names.begin() + firstWord, traits.names.end()});
}

} // namespace traits
