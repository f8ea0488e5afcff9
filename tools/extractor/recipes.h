// The targets whose hooks in rac choose among listed subtargets by name. They have too many features to survey, and
// their reserved registers follow rules that no table holds. Any other target needs no entry here.
#pragma once

#include <optional>

#include "topics.h"

namespace recipes {

struct Recipe {
  /// The subtargets that differ in their classes, or in any topic that has no list of its own.
  std::vector<Variant> variants;
  std::vector<Variant> dataLayouts, platforms;
  /// The last has every instruction that can be folded.
  std::vector<Variant> spills;
  /// Each is named after the feature that it adds to the one before.
  std::vector<Variant> commuting;
  /// Those that a function may have, beside C's.
  std::vector<CallingConv::ID> conventions;
};

/// Pairs of a part of a name, and a triple or a list of features.
using Pairs = std::vector<std::pair<std::string, std::string>>;

std::vector<Variant> cross(const Pairs &triples, const Pairs &features = {{"", ""}}) {
  std::vector<Variant> variants;
  for (const auto &[system, triple] : triples)
    for (const auto &[suffix, list] : features)
      variants.push_back({system + suffix, triple, "", list});
  return variants;
}

Recipe x86() {
  using namespace CallingConv;
  const std::string avx512 = "+avx512vl,+avx512bw,+avx512dq";
  // Older releases have no processor with APX.
  const std::string apx = "+egpr,+ndd,+avx512fp16," + avx512;
  Recipe recipe;
  recipe.variants = cross({{"64", "x86_64-linux-gnu"}, {"x32", "x86_64-linux-gnux32"}, {"32", "i386-linux-gnu"}},
                          {{"", ""}, {"-avx512", "+avx512f"}, {"-avx512vl", "+avx512vl"}});
  // It reserves the fewest registers, which keeps the always-reserved set honest.
  recipe.variants.push_back({"64-apx", "x86_64-linux-gnu", "diamondrapids", "+64bit," + apx});
  recipe.dataLayouts = cross({{"x86_64-elf", "x86_64-linux-gnu"},
                              {"x86_64-elf-ilp32", "x86_64-unknown-linux-gnux32"},
                              {"x86_64-macho", "x86_64-apple-darwin"},
                              {"x86_64-coff", "x86_64-pc-windows-msvc"},
                              {"i386-elf", "i386-linux-gnu"},
                              {"i386-macho", "i386-apple-darwin"},
                              {"i386-coff", "i386-pc-windows-msvc"}});
  recipe.platforms = cross({{"64", "x86_64-linux-gnu"},
                            {"windows", "x86_64-pc-windows"},
                            {"uefi", "x86_64-unknown-uefi"},
                            {"32", "i386-linux-gnu"}},
                           {{"", "-sse"}, {"-sse", "+sse2"}, {"-avx", "+avx"}, {"-avx512", "+avx512f"}});
  recipe.spills = cross({{"unaligned-", "i386-windows"}, {"", "x86_64-linux-gnu"}},
                        {{"sse", "+sse2"}, {"avx", "+avx"}, {"avx512", "+avx512f"}, {"avx512vl", avx512}});
  recipe.spills.push_back({"apx", "x86_64-linux-gnu", "diamondrapids", "+64bit," + apx});
  recipe.commuting = {{"", "i386-linux-gnu", "", "+sse"},
                      {"sse2", "x86_64-linux-gnu", "", ""},
                      {"sse4.1", "x86_64-linux-gnu", "", "+sse4.1"}};
  recipe.conventions = {Cold,        GHC,          HiPE,         AnyReg,    PreserveMost,
                        PreserveAll, PreserveNone, CXX_FAST_TLS, SwiftTail, X86_RegCall,
                        X86_INTR,    Intel_OCL_BI, X86_64_SysV,  Win64,     CFGuard_Check};
  return recipe;
}

Recipe aarch64() {
  using namespace CallingConv;
  const std::string plain = "aarch64-linux-gnu";
  Recipe recipe;
  recipe.variants = {{"base", plain, "", ""}, {"sme", plain, "", "+sve2,+sme2"}};
  recipe.dataLayouts = cross({{"aarch64-elf", plain},
                              {"aarch64-elf-ilp32", "aarch64-unknown-linux-gnu_ilp32"},
                              {"aarch64-macho", "aarch64-apple-darwin"},
                              {"aarch64-macho-ilp32", "arm64_32-apple-watchos"},
                              {"aarch64-coff", "aarch64-pc-windows-msvc"},
                              {"aarch64_be-elf", "aarch64_be-unknown-linux-gnu"},
                              {"aarch64_be-elf-ilp32", "aarch64_be-unknown-linux-gnu_ilp32"}});
  recipe.platforms = cross({{"base", plain}, {"darwin", "arm64-apple-darwin"}, {"windows", "aarch64-pc-windows"}});
  recipe.spills = {{"base", plain, "", "+sve2,+sme2"}};
  recipe.commuting = {{"", plain, "", ""}};
  recipe.conventions = {GHC,           AnyReg,           PreserveMost, PreserveAll,        PreserveNone,
                        CXX_FAST_TLS,  SwiftTail,        Win64,        AArch64_VectorCall, AArch64_SVE_VectorCall,
                        CFGuard_Check, ARM64EC_Thunk_X64};
  return recipe;
}

Recipe riscv() {
  const Pairs widths{{"64", "riscv64-linux-gnu"}, {"32", "riscv32-linux-gnu"}};
  Pairs extensions;
  for (const auto &[base, ofBase] : Pairs{{"", ""}, {"-e", "+e,"}})
    for (const auto &[floats, ofFloats] : Pairs{{"", ""}, {"-f", "+f,"}, {"-d", "+d,"}})
      for (const auto &[vectors, ofVectors] : Pairs{{"", ""}, {"-v", "+zve32x,"}})
        extensions.emplace_back(join_items("", base, floats, vectors),
                                StringRef(join_items("", ofBase, ofFloats, ofVectors)).rtrim(',').str());
  Recipe recipe;
  recipe.variants = recipe.spills = cross(widths, {{"", "+d,+v"}});
  recipe.dataLayouts = cross({{"riscv64-elf", "riscv64-linux-gnu"}, {"riscv32-elf", "riscv32-linux-gnu"}});
  recipe.platforms = cross(widths, extensions);
  recipe.commuting = {{"", "riscv64-linux-gnu", "", "+d,+v"}};
  recipe.conventions = {CallingConv::GHC, CallingConv::PreserveMost, CallingConv::RISCV_VectorCall};
  return recipe;
}

Recipe amdgpu() {
  using namespace CallingConv;
  const auto gpus = [](const Pairs &processors) {
    std::vector<Variant> variants;
    for (const auto &[name, cpu] : processors)
      variants.push_back({name, "amdgcn", cpu, name == "true16" ? "+real-true16" : ""});
    return variants;
  };
  Recipe recipe;
  // A kernel has no stack or frame pointer to reserve.
  recipe.variants = gpus({{"wave64", "gfx900"},
                          {"wave32", "gfx1010"},
                          {"wave64-mai", "gfx908"},
                          {"wave64-aligned", "gfx90a"},
                          {"wave32-aligned", "gfx1250"},
                          {"kernel", "gfx900"}});
  recipe.dataLayouts = gpus({{"amdgcn-elf", "gfx900"}});
  recipe.platforms = gpus({{"base", "gfx900"}, {"unified", "gfx90a"}});
  recipe.spills = gpus({{"base", "gfx900"}, {"mai", "gfx90a"}, {"true16", "gfx1100"}});
  recipe.commuting = gpus({{"", "gfx700"},
                           {"gfx8-insts", "gfx803"},
                           {"gfx9-insts", "gfx900"},
                           {"gfx10-insts", "gfx1010"},
                           {"gfx11-insts", "gfx1100"},
                           {"gfx12-insts", "gfx1200"}});
  recipe.conventions = {AMDGPU_KERNEL,
                        SPIR_KERNEL,
                        AMDGPU_VS,
                        AMDGPU_GS,
                        AMDGPU_PS,
                        AMDGPU_CS,
                        AMDGPU_HS,
                        AMDGPU_LS,
                        AMDGPU_ES,
                        AMDGPU_Gfx,
                        AMDGPU_CS_Chain,
                        AMDGPU_CS_ChainPreserve,
                        versions::wholeWaveConvention};
  return recipe;
}

Recipe arm() {
  using namespace CallingConv;
  const std::string arm = "armv7-none-eabi", thumb1 = "thumbv6m-none-eabi", thumb2 = "thumbv7m-none-eabi";
  Recipe recipe;
  recipe.variants =
      cross({{"arm", arm}, {"thumb1", thumb1}, {"thumb2", thumb2}}, {{"", ""}, {"-stride", "+wide-stride-vfp"}});
  append_range(recipe.variants,
               cross({{"arm", arm}, {"thumb2", thumb2}}, {{"-mve", "+mve"}, {"-mve-stride", "+mve,+wide-stride-vfp"}}));
  recipe.dataLayouts = cross({{"aapcs-elf", arm},
                              {"aapcs-macho", "thumbv7m-apple-darwin"},
                              {"aapcs-coff", "thumbv7-pc-windows"},
                              {"aapcs-be-elf", "armebv7-none-eabi"},
                              {"apcs-elf", "arm-unknown-netbsd"},
                              {"apcs-macho", "armv7-apple-ios"},
                              {"apcs-be-elf", "armeb-unknown-netbsd"},
                              {"aapcs16-elf", "armv7k-apple-watchos"}});
  recipe.platforms =
      cross({{"base", arm}, {"base-m", thumb2}, {"darwin", "armv7-apple-ios"}, {"darwin-m", "thumbv7m-apple-darwin"}});
  recipe.spills = {{"arm", "armv4t-none-eabi", "", "+vfp2"},
                   {"arm-v5te", "armv5te-none-eabi", "", "+vfp2"},
                   {"arm-neon", arm, "", "+neon"},
                   {"thumb1", thumb1, "", ""},
                   {"thumb2", thumb2, "", "+vfp2"},
                   {"thumb2-neon", "thumbv7a-none-eabi", "", "+neon"},
                   {"thumb2-mve", "thumbv8.1m.main-none-eabi", "", "+mve.fp"}};
  recipe.commuting = {{"", arm, "", ""}};
  recipe.conventions = {GHC, CXX_FAST_TLS, SwiftTail, CFGuard_Check};
  return recipe;
}

std::optional<Recipe> of(StringRef target) {
  const std::map<StringRef, Recipe (*)()> all{
      {"X86", x86}, {"ARM", arm}, {"AArch64", aarch64}, {"RISCV", riscv}, {"AMDGPU", amdgpu}};
  const auto found = all.find(target);
  return found != all.end() ? std::optional(found->second()) : std::nullopt;
}

/// Each listed subtarget is a level with one answer. One that this LLVM rejects is left out.
void ask(const Recipe &recipe, const topics::Questions &questions, topics::Table &table) {
  using namespace topics;
  const auto askAll = [&](const std::vector<Variant> &variants, const std::vector<Topic> &asked) {
    for (const Variant &variant : variants) {
      const Answers answers = questions.askApart(variant, asked);
      for (size_t index = 0; index < answers.size(); ++index)
        table.add(asked[index], variant.name, {{}, {{0, answers[index]}}});
    }
  };
  askAll(recipe.spills, {Spills});
  askAll(recipe.variants, {Sizes, Modes, Unwind, Stack, Code, Jump, Orders, Reserved});
  askAll(recipe.dataLayouts, {topics::DataLayout});
  askAll(recipe.platforms, {Saved});
}

} // namespace recipes
