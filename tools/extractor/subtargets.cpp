// Features, processors, variants and data layouts: the records of `src/target/features.rs`.
#include <array>

#include "llvm/TargetParser/AArch64TargetParser.h"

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

/// One layout for each architecture name and object format, under a key such as `x86_64-macho`. Those with 32-bit
/// pointers on a 64-bit machine end in `-ilp32`.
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
  const auto add = [&](const char *key, const char *triple) { layouts[key] = Triple(triple).computeDataLayout(); };
  if (probes[0]->machine->getTargetTriple().isX86())
    add("x86_64-elf-ilp32", "x86_64-unknown-linux-gnux32");
  if (probes[0]->machine->getTargetTriple().isAArch64()) {
    add("aarch64-elf-ilp32", "aarch64-unknown-linux-gnu_ilp32");
    add("aarch64-macho-ilp32", "arm64_32-apple-watchos");
    add("aarch64_be-elf", "aarch64_be-unknown-linux-gnu");
    add("aarch64_be-elf-ilp32", "aarch64_be-unknown-linux-gnu_ilp32");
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

/// Each processor by name. AArch64 has second names, such as `apple-m1`, that its descriptions lack.
std::map<std::string, const SubtargetSubTypeKV *> processors(const Probe &probe) {
  std::map<std::string, const SubtargetSubTypeKV *> found;
  for (const SubtargetSubTypeKV &cpu : probe.subtarget->getAllProcessorDescriptions())
    found[cpu.Key] = &cpu;
  SmallVector<StringRef> names;
  if (probe.machine->getTargetTriple().isAArch64())
    AArch64::fillValidCPUArchList(names);
  for (const StringRef name : names)
    found.try_emplace(name.str(), found.at(AArch64::resolveCPUAlias(name).str()));
  return found;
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
  for (const auto &[name, cpu] : processors(*probes[0])) {
    cpuNames.push_back(name);
    cpuFeatures.push_back(closure(features, cpu->Implies.getAsBitset()));
    cpuTuning.push_back(closure(features, cpu->TuneImplies.getAsBitset()));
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
