// Asks LLVM for the facts of one target, and writes its tables to stdout.
//
// This is the program's one translation unit, since `rac target add` compiles it while its user waits, and most of that
// time goes into LLVM's headers.
#include "llvm/Support/TargetSelect.h"

#include "commute.h"
#include "copies.h"
#include "fold.h"
#include "recipes.h"
#include "survey.h"
#include "unfold.h"

namespace {

/// Registers the target that `llvm-config --targets-built` calls `name`, and no other.
bool registerTarget(StringRef name) {
#define LLVM_TARGET(Name)                                                                                              \
  if (name == #Name) {                                                                                                 \
    LLVMInitialize##Name##TargetInfo();                                                                                \
    LLVMInitialize##Name##Target();                                                                                    \
    LLVMInitialize##Name##TargetMC();                                                                                  \
    return true;                                                                                                       \
  }
#include "llvm/Config/Targets.def"
  return false;
}

/// What every target has. Returns the pattern of an address, as `spills::addTransfers` does.
std::optional<Words> addCommon(Probe &probe, topics::Table &table, bool hasHooks, const std::vector<Variant> &examples,
                               TableFile &file) {
  registers::extract(*probe.registers, table.alwaysReserved(*probe.registers), file);
  classes::extract(probe, file);
  opcodes::extract(probe, branches::extract(examples, file), file);
  subtargets::extract(probe, file);
  if (hasHooks)
    table.forget(topics::Reserved);
  table.write(file);
  return spills::addTransfers(table.answersTo(topics::Spills), file);
}

void followRecipe(const recipes::Recipe &recipe, TableFile &file) {
  Probe probe(recipe.variants[0]);
  topics::Questions questions{opcodes::modeExamples(*probe.instructions), recipe.conventions, true};
  questions.conventions.push_back(CallingConv::C);
  topics::Table table;
  recipes::ask(recipe, questions, table);
  // ARM's variants have different branches.
  const std::vector<Variant> examples = probe.triple().isARM() ? recipe.variants : std::vector{recipe.variants[0]};
  const std::optional<Words> address = addCommon(probe, table, true, examples, file);
  extractApart(file, [&](TableFile &part) { commute::extract(recipe.commuting, part); });
  // Of these targets, only x86 has memory forms of its arithmetic.
  if (probe.triple().isX86() && address) {
    extractApart(file, [&](TableFile &part) { fold::extract(recipe.spills.back(), *address, part); });
    extractApart(file, unfold::extract);
  }
}

/// Returns the names that triples have for the target's architectures.
std::vector<std::string> surveyTarget(const std::vector<std::string> &abis, TableFile &file) {
  const std::vector<traits::Machine> machines = traits::findMachines();
  if (machines.empty())
    report_fatal_error("LLVM cannot make a machine function for any architecture of this target", false);
  const Variant plain{"", machines[0].spellings[0] + "-unknown-unknown", "", ""};
  Probe probe(plain);
  const traits::Traits traits(probe.subtarget->getAllProcessorFeatures(), abis);
  const topics::Questions questions{opcodes::modeExamples(*probe.instructions), survey::conventionsOf(plain), false};
  topics::Table table;
  const survey::Examples examples = survey::ask(probe, machines, traits, questions, table, file);
  const std::optional<Words> address = addCommon(probe, table, false, examples.distinct, file);
  traits::addMachines(machines, traits, file);
  extractApart(file, [&](TableFile &part) { traits::addAttributes(plain, traits, part); });
  copies::extract(*probe.registers, examples.distinct, file);
  extractApart(file, [&](TableFile &part) { commute::extract({examples.richest}, part); });
  if (address)
    extractApart(file, [&](TableFile &part) { fold::extract(examples.richest, *address, part); });
  std::vector<std::string> spellings;
  for (const traits::Machine &machine : machines)
    append_range(spellings, machine.spellings);
  return spellings;
}

} // namespace

int main(int argc, char **argv) {
  if (argc < 2 || !registerTarget(argv[1])) {
    errs() << "usage: extractor TARGET [ABI...] > FILE, where TARGET is one of `llvm-config --targets-built`\n";
    return 2;
  }
  TableFile file;
  std::vector<std::string> spellings;
  if (const std::optional<recipes::Recipe> recipe = recipes::of(argv[1]))
    followRecipe(*recipe, file);
  else
    spellings = surveyTarget({argv + 2, argv + argc}, file);
  file.write(outs(), join_items("\n", LLVM_VERSION_STRING, StringRef(argv[1]), join(spellings, " "), ""));
  return 0;
}
