// Asks LLVM for the facts of each target and writes them into `FOLDER/TARGET/tables`.
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/TargetSelect.h"

#include "probe.h"

namespace {

std::map<std::string, std::vector<Variant>> targets() {
  return {
      {"x86",
       {{"64", "x86_64-linux-gnu", "", ""},
        {"64-avx512", "x86_64-linux-gnu", "", "+avx512f"},
        {"64-avx512vl", "x86_64-linux-gnu", "", "+avx512vl"},
        {"x32", "x86_64-linux-gnux32", "", ""},
        {"x32-avx512", "x86_64-linux-gnux32", "", "+avx512f"},
        {"x32-avx512vl", "x86_64-linux-gnux32", "", "+avx512vl"},
        {"32", "i386-linux-gnu", "", ""},
        {"32-avx512", "i386-linux-gnu", "", "+avx512f"},
        {"32-avx512vl", "i386-linux-gnu", "", "+avx512vl"},
        // These reserve the fewest registers, which keeps the always-reserved set honest.
        {"64-apx", "x86_64-linux-gnu", "diamondrapids", ""}}},
      {"aarch64", {{"base", "aarch64-linux-gnu", "", ""}, {"sme", "aarch64-linux-gnu", "", "+sve2,+sme2"}}},
      {"riscv", {{"64", "riscv64-linux-gnu", "", "+d,+v"}, {"32", "riscv32-linux-gnu", "", "+d,+v"}}},
      {"amdgpu",
       {{"wave64", "amdgcn", "gfx900", ""},
        {"wave32", "amdgcn", "gfx1010", ""},
        {"wave64-mai", "amdgcn", "gfx908", ""},
        {"wave64-aligned", "amdgcn", "gfx90a", ""},
        {"wave32-aligned", "amdgcn", "gfx1250", ""},
        // A kernel has no stack or frame pointer to reserve.
        {"kernel", "amdgcn", "gfx900", ""}}},
  };
}

void save(const TableFile &file, const std::string &path) {
  llvm::ExitOnError("extractor: ")(llvm::writeToOutput(path, [&](llvm::raw_ostream &out) {
    file.write(out);
    return llvm::Error::success();
  }));
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: extractor FOLDER\n";
    return 2;
  }
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmParsers();
  for (const auto &[name, variants] : targets()) {
    Probes probes;
    for (const Variant &variant : variants)
      probes.push_back(std::make_unique<Probe>(variant));
    TableFile file;
    extractRegisters(probes, file);
    extractClasses(probes, file);
    extractOpcodes(probes, file);
    extractSubtargets(probes, file);
    const std::string folder = std::string(argv[1]) + "/" + name + "/tables";
    llvm::ExitOnError("extractor: ")(llvm::errorCodeToError(llvm::sys::fs::create_directories(folder)));
    save(file, folder + "/main.bin");
    save(extractCommuting(name), folder + "/commute.bin");
    save(extractFolding(name), folder + "/fold.bin");
    save(extractAllocation(name), folder + "/allocation.bin");
  }
  save(extractUnfolding(), std::string(argv[1]) + "/x86/tables/unfold.bin");
  save(extractEncodings(), std::string(argv[1]) + "/x86/tables/encoding.bin");
  return 0;
}
