// Features, processors and calling conventions: the records of `src/target/features.rs`.
#pragma once

#include <array>

#include "llvm/TargetParser/AArch64TargetParser.h"

#include "probe.h"

namespace subtargets {

using FeatureSet = std::array<uint64_t, 8>;

/// The features that `direct` turns on, at any remove, numbered as in the table of names.
FeatureSet closure(ArrayRef<SubtargetFeatureKV> features, FeatureBitset direct) {
  for (FeatureBitset before; before != direct;) {
    before = direct;
    for (const SubtargetFeatureKV &feature : features)
      if (direct[feature.Value])
        direct |= feature.Implies.getAsBitset();
  }
  FeatureSet set{};
  for (const auto &[number, feature] : enumerate(features))
    if (direct[feature.Value])
      set.at(number / 64) |= uint64_t{1} << number % 64;
  return set;
}

/// Each processor by name. AArch64 has second names, such as `apple-m1`, that its descriptions lack.
std::map<std::string, const SubtargetSubTypeKV *> processors(const Probe &probe) {
  std::map<std::string, const SubtargetSubTypeKV *> found;
  for (const SubtargetSubTypeKV &cpu : probe.subtarget->getAllProcessorDescriptions())
    found[cpu.Key] = &cpu;
  SmallVector<StringRef> names;
  if (probe.triple().isAArch64())
    AArch64::fillValidCPUArchList(names);
  for (const StringRef name : names)
    if (const auto first = found.find(AArch64::resolveCPUAlias(name).str()); first != found.end())
      found.try_emplace(name.str(), first->second);
  return found;
}

constexpr CallingConv::ID conventionCount = 128;

/// By number, the word before the return type, as the IR spells it. C's is empty.
void addConventions(Probe &probe, TableFile &file) {
  Function &function = probe.define();
  std::vector<std::string> names;
  for (const CallingConv::ID convention : seq(conventionCount)) {
    function.setCallingConv(convention);
    std::string text;
    raw_string_ostream(text) << function;
    names.push_back(StringRef(text).split("define").second.split("void").first.trim().str());
  }
  file.addNames("convention", names);
}

void extract(Probe &probe, TableFile &file) {
  const ArrayRef<SubtargetFeatureKV> features = probe.subtarget->getAllProcessorFeatures();
  std::vector<std::string> featureNames;
  std::vector<FeatureSet> implied;
  for (const SubtargetFeatureKV &feature : features) {
    featureNames.emplace_back(feature.Key);
    implied.push_back(closure(features, FeatureBitset{feature.Value}));
  }
  file.addNames("feature", featureNames);
  file.add("feature", implied);

  std::vector<std::string> cpuNames;
  std::vector<FeatureSet> cpuFeatures;
  std::vector<FeatureSet> cpuTuning;
  for (const auto &[name, cpu] : processors(probe)) {
    cpuNames.push_back(name);
    cpuFeatures.push_back(closure(features, cpu->Implies.getAsBitset()));
    cpuTuning.push_back(closure(features, cpu->TuneImplies.getAsBitset()));
  }
  file.addNames("cpu", cpuNames);
  file.add("cpu", cpuFeatures);
  file.add("cpu.tuning", cpuTuning);
  addConventions(probe, file);
}

} // namespace subtargets
