// Finds out, for a target without a recipe, which traits bear on each topic, and asks for each combination of those.
//
// The survey starts from an architecture's default processor, its richest one and each other, and changes one trait at
// a time. Where two subtargets answer differently though they agree in the traits known to matter, it walks from one to
// the other until the answer changes, and so finds one more.
#pragma once

#include <unordered_map>

#include "topics.h"
#include "traits.h"

namespace survey {

using topics::Topic;
using traits::Setting;

/// Past these, a combination gets no answer, and rac refuses it.
constexpr size_t mostTraits = 32, mostCases = 600;

class Survey {
public:
  Survey(const traits::Traits &traits, const traits::Machine &machine, const topics::Questions &questions)
      : traits(traits), questions(questions), arch(machine.spellings[0]),
        base(traits::Traits::settingOf(machine.defaults)), richest(base) {}

  /// Chooses the subtargets to start from. After the survey `earlier` of a like machine, those are the ones that it
  /// learned something from.
  void sample(const std::vector<Setting> &processors, const Survey *earlier) {
    samples = {base};
    if (earlier != nullptr) {
      for (const Setting &setting : earlier->witnesses)
        samples.push_back(setting);
      richest = earlier->richest;
      return;
    }
    for (const Setting &processor : processors)
      if (processor.count() > richest.count() && answers(processor) != nullptr)
        richest = processor;
    for (unsigned trait = 0; trait < traits.names.size(); ++trait)
      if (!traits.names[trait].empty() && !traits.onlyReserves(trait))
        samples.push_back(traits.with(base, trait, !base[trait]));
    samples.push_back(richest);
    for (unsigned trait = 0; trait < traits.featureCount; ++trait)
      if (!traits.onlyReserves(trait))
        samples.push_back(traits.with(richest, trait, !richest[trait]));
    append_range(samples, processors);
  }

  topics::Level explore(Topic topic) {
    Words relevant;
    std::map<uint32_t, Setting> cases;
    while (const std::optional<unsigned> trait = tabulate(topic, relevant, cases)) {
      if (relevant.size() == mostTraits)
        return {};
      relevant.push_back(*trait);
    }
    topics::Level level{relevant, {}};
    for (const auto &[key, setting] : cases) {
      const std::string &answer = (*answers(setting))[topic];
      level.cases[key] = answer;
      examples.at(topic).try_emplace(answer, variant(setting));
    }
    return level;
  }

  /// By feature, the registers that it reserves.
  void addReservingFeatures(Lists &lists) {
    for (unsigned trait = 0; trait < traits.featureCount; ++trait) {
      const Answers *with = traits.onlyReserves(trait) ? answers(traits.with(base, trait, true)) : nullptr;
      if (with == nullptr)
        continue;
      const auto reservedIn = [](const Answers &all) {
        return Lists::of(recordsOf<uint16_t>(all[topics::Reserved])).byKey[0];
      };
      const Words usual = reservedIn(*answers(base));
      for (const uint16_t reg : reservedIn(*with))
        if (!is_contained(usual, reg) && !is_contained(lists.byKey[trait], reg))
          lists.byKey[trait].push_back(reg);
    }
  }

  Variant richestVariant() const { return variant(richest); }

  /// For each topic, a subtarget that gives each answer.
  std::array<std::map<std::string, Variant>, topics::Count> examples;

private:
  Variant variant(const Setting &setting) const { return traits.variant(arch, base, setting); }

  /// By topic. Null if LLVM rejects the subtarget.
  const Answers *answers(const Setting &setting) {
    const auto [entry, fresh] = known.try_emplace(setting);
    if (fresh) {
      std::vector<Topic> all;
      for (const uint8_t topic : seq<uint8_t>(topics::Count))
        all.push_back(static_cast<Topic>(topic));
      entry->second = questions.askApart(variant(setting), all);
    }
    return entry->second.empty() ? nullptr : &entry->second;
  }

  static uint32_t keyOf(const Setting &setting, const Words &relevant) {
    uint32_t key = 0;
    for (size_t bit = 0; bit < relevant.size(); ++bit)
      key |= static_cast<uint32_t>(setting[relevant[bit]]) << bit;
    return key;
  }

  /// Fills `cases` with a subtarget for each key, or else returns a trait that `relevant` lacks.
  std::optional<unsigned> tabulate(Topic topic, const Words &relevant, std::map<uint32_t, Setting> &cases) {
    cases.clear();
    std::vector<Setting> pending;
    for (const Setting &sample : samples) {
      if (answers(sample) == nullptr)
        continue;
      const auto [entry, fresh] = cases.try_emplace(keyOf(sample, relevant), sample);
      if (fresh)
        pending.push_back(sample);
      else if ((*answers(sample))[topic] != (*answers(entry->second))[topic])
        return culprit(topic, entry->second, sample);
    }
    std::set<uint32_t> rejected;
    for (size_t next = 0; next < pending.size() && cases.size() < mostCases; ++next)
      for (const uint16_t trait : relevant) {
        const Setting wanted = traits.with(pending[next], trait, !pending[next][trait]);
        const uint32_t key = keyOf(wanted, relevant);
        if (cases.count(key) != 0 || !rejected.insert(key).second)
          continue;
        // A feature may need others that do not bear on the topic.
        for (Setting candidate : {base, wanted, richest}) {
          for (const uint16_t each : relevant)
            if (candidate[each] != wanted[each])
              candidate = traits.with(candidate, each, wanted[each]);
          if (keyOf(candidate, relevant) == key && answers(candidate) != nullptr) {
            cases[key] = candidate;
            pending.push_back(candidate);
            break;
          }
        }
      }
    return std::nullopt;
  }

  /// A trait in which `from` and `to` differ, and with which the answer changes.
  unsigned culprit(Topic topic, const Setting &from, const Setting &to) {
    // In this order, no step leaves a feature without one that it implies.
    std::vector<std::pair<int, unsigned>> steps;
    for (unsigned trait = 0; trait < from.size(); ++trait)
      if (from[trait] != to[trait])
        steps.emplace_back(static_cast<int>(traits.implied[trait].count()) * (from[trait] ? -1 : 1), trait);
    sort(steps);
    Setting current = from;
    for (const auto &[rank, trait] : steps) {
      const Setting previous = current;
      current.flip(trait);
      if (answers(current) != nullptr && (*answers(current))[topic] != (*answers(from))[topic]) {
        witnesses.insert(witnesses.end(), {previous, current});
        return trait;
      }
    }
    llvm_unreachable("the last step ends at a subtarget with another answer");
  }

  const traits::Traits &traits;
  const topics::Questions &questions;
  std::string arch;
  Setting base, richest;
  std::vector<Setting> samples;
  /// Pairs of subtargets that showed a trait to matter.
  std::vector<Setting> witnesses;
  std::unordered_map<Setting, Answers> known;
};

/// The conventions that may save other registers than C's: those that all targets share, and the target's own.
std::vector<CallingConv::ID> conventionsOf(const Variant &variant) {
  using namespace CallingConv;
  const Answers found = apart([&] {
    Probe probe(variant);
    std::vector<ID> conventions{C,           Fast,         Cold,         GHC,   AnyReg,    PreserveMost,
                                PreserveAll, PreserveNone, CXX_FAST_TLS, Swift, SwiftTail, CFGuard_Check};
    const std::optional<Words> ofC = frames::savedBy(probe, C, "");
    for (const ID convention : seq<ID>(FirstTargetCC, subtargets::conventionCount))
      if (const auto own = frames::savedBy(probe, convention, ""); own && own != ofC)
        conventions.push_back(convention);
    return Answers{bytesOf(conventions)};
  });
  return found.empty() ? std::vector<ID>{C} : recordsOf<ID>(found[0]);
}

/// Subtargets on which to ask what holds for the whole target.
struct Examples {
  /// One for each way to jump, which tells the sets of instructions apart, and each machine's richest.
  std::vector<Variant> distinct;
  Variant richest;
};

/// Each machine is a level of every topic.
Examples ask(const Probe &probe, const std::vector<traits::Machine> &machines, const traits::Traits &traits,
             const topics::Questions &questions, topics::Table &table, TableFile &file) {
  std::map<std::string, Variant> jumps;
  Examples examples;
  Lists reserving;
  // By whether the machine has 64 bits.
  std::array<std::unique_ptr<Survey>, 2> firsts;
  for (const traits::Machine &machine : machines) {
    std::vector<Setting> processors;
    for (const SubtargetSubTypeKV &cpu : probe.subtarget->getAllProcessorDescriptions()) {
      const auto features = subtargets::closure(probe.subtarget->getAllProcessorFeatures(), cpu.Implies.getAsBitset());
      processors.push_back(traits::Traits::settingOf(features) | traits::Traits::settingOf(machine.implied));
    }
    std::unique_ptr<Survey> &first = firsts.at(Triple(machine.spellings[0]).isArch64Bit() ? 1 : 0);
    auto survey = std::make_unique<Survey>(traits, machine, questions);
    survey->sample(processors, first.get());
    for (const uint8_t topic : seq<uint8_t>(topics::Count))
      table.add(static_cast<Topic>(topic), machine.spellings[0], survey->explore(static_cast<Topic>(topic)));
    jumps.merge(survey->examples[topics::Jump]);
    if (first == nullptr) {
      survey->addReservingFeatures(reserving);
      examples.distinct.push_back(examples.richest = survey->richestVariant());
      first = std::move(survey);
    }
  }
  for (const auto &[answer, variant] : jumps)
    examples.distinct.push_back(variant);
  file.add("feature.reserves", reserving.words());
  return examples;
}

} // namespace survey
