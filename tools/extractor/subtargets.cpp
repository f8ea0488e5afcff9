// Features, processors, variants and data layouts: the records of `src/target/features.rs`.
#include <array>

#include "probe.h"

using namespace llvm;

namespace {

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

/// One layout for each architecture name and object format, under a key such as `x86_64-macho`.
void addDataLayouts(const Probes &probes, TableFile &file) {
  std::map<std::string, std::string> layouts;
  for (const auto &probe : probes) {
    const Triple &own = probe->machine->getTargetTriple();
    const std::string arch = own.getArchName().str();
    layouts.try_emplace(arch + "-elf", own.computeDataLayout());
    if (own.isX86() || own.isAArch64()) {
      layouts.try_emplace(arch + "-macho", Triple(arch + "-apple-darwin").computeDataLayout());
      layouts.try_emplace(arch + "-coff", Triple(arch + "-pc-windows-msvc").computeDataLayout());
    }
  }
  std::vector<std::string> keys;
  std::vector<std::string> texts;
  for (const auto &[key, text] : layouts) {
    keys.push_back(key);
    texts.push_back(text);
  }
  file.addNames("layout.key", keys);
  file.addNames("layout", texts);
}

} // namespace

void extractSubtargets(const Probes &probes, TableFile &file) {
  const ArrayRef<SubtargetFeatureKV> features = probes[0]->subtarget->getAllProcessorFeatures();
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
  for (const SubtargetSubTypeKV &cpu : probes[0]->subtarget->getAllProcessorDescriptions()) {
    cpuNames.emplace_back(cpu.Key);
    cpuFeatures.push_back(closure(features, cpu.Implies.getAsBitset()));
    cpuTuning.push_back(closure(features, cpu.TuneImplies.getAsBitset()));
  }
  file.addNames("cpu", cpuNames);
  file.add("cpu", cpuFeatures);
  file.add("cpu.tuning", cpuTuning);

  std::vector<std::string> variantNames;
  for (const auto &probe : probes)
    variantNames.push_back(probe->name);
  file.addNames("variant", variantNames);
  addDataLayouts(probes, file);
}
