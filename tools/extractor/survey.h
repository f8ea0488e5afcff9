// Finds out, for a target without a recipe, which traits bear on each topic, and asks for each combination of those.
//
// The survey starts from an architecture's processors, and changes one trait at a time in the default one and in the
// richest. Where two subtargets answer differently though they agree in the traits known to matter, it walks from one
// to the other until the answer changes, and so finds one more. A trait may matter only beside others, so each is also
// changed in the fullest: the richest with every feature known to matter, as far as LLVM accepts them together.
#pragma once

#include <unordered_map>

#include "topics.h"
#include "traits.h"

namespace survey {

using topics::Topic;
using traits::Setting;

/// Past these, a combination gets no answer, and rac refuses it.
constexpr size_t mostTraits = 32, mostCases = 4000;

class Survey {
public:
  Survey(const traits::Traits &traits, const traits::Machine &machine, const topics::Questions &questions)
      : traits(traits), questions(questions), arch(machine.spellings[0]),
        base(traits::Traits::settingOf(machine.defaults)), richest(base) {}

  void start(const std::vector<Setting> &processors) {
    addNeighbours(base, traits.names.size());
    append_range(samples, processors);
    for (const Setting &processor : processors)
      if (processor.count() > richest.count() && answers(processor) != nullptr)
        richest = processor;
    addNeighbours(richest, traits::firstWord);
    fullest = richest;
    for (const uint8_t topic : seq<uint8_t>(topics::Count))
      for (const uint16_t trait : relevantTo(static_cast<Topic>(topic)))
        if (const Setting more = traits.with(fullest, trait, true);
            trait < traits::firstWord && answers(more) != nullptr)
          fullest = more;
    addNeighbours(fullest, traits.names.size());
    findLikeWords();
  }

  /// Starts from what the survey of a like machine learned something from.
  void follow(const Survey &earlier) {
    samples = {base};
    append_range(samples, earlier.witnesses);
    richest = earlier.richest;
    fullest = earlier.fullest;
    likeWords = earlier.likeWords;
  }

  topics::Level explore(Topic topic) {
    topics::Level level{relevantTo(topic), {}};
    if (level.relevant.size() > mostTraits)
      return {};
    for (const auto &[key, setting] : tabulate(topic, level.relevant)) {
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

  std::vector<Variant> extremes() const { return {variant(base), variant(richest)}; }

  /// For each topic, a subtarget that gives each answer.
  std::array<std::map<std::string, Variant>, topics::Count> examples;

private:
  Variant variant(const Setting &setting) const { return traits.variant(arch, base, setting); }

  /// Samples `setting`, and each that differs from it in one of the traits below `end`.
  void addNeighbours(const Setting &setting, size_t end) {
    samples.push_back(setting);
    for (unsigned trait = 0; trait < end; ++trait)
      if (!traits.names[trait].empty() && !traits.onlyReserves(trait))
        samples.push_back(traits.with(setting, trait, !setting[trait]));
  }

  /// Words that make the same difference to a topic, as Apple's systems do, are tried together with others only once.
  void findLikeWords() {
    for (const uint8_t topic : seq<uint8_t>(topics::Count)) {
      std::map<Answers, unsigned> firsts;
      for (unsigned word = traits::firstWord; word < traits.names.size(); ++word) {
        Answers effect{StringRef(traits.names[word]).split(':').first.str()};
        for (const Setting &setting : {base, fullest}) {
          const Answers *found = answers(traits.with(setting, word, true));
          effect.push_back(found != nullptr ? "+" + (*found)[topic] : "");
        }
        likeWords.at(topic)[word] = firsts.try_emplace(effect, word).first->second;
      }
    }
  }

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

  /// The traits that account for every difference between the samples, or more than a key can hold.
  Words relevantTo(Topic topic) {
    Words relevant;
    std::map<uint32_t, Setting> firsts;
    for (size_t next = 0; next < samples.size() && relevant.size() <= mostTraits;) {
      const Setting &sample = samples[next++];
      if (answers(sample) == nullptr)
        continue;
      const Setting &first = firsts.try_emplace(keyOf(sample, relevant), sample).first->second;
      if ((*answers(sample))[topic] != (*answers(first))[topic]) {
        relevant.push_back(culprit(topic, first, sample));
        firsts.clear();
        next = 0;
      }
    }
    return relevant;
  }

  /// A subtarget that LLVM accepts, and that is like `wanted` in the `relevant` traits.
  std::optional<Setting> standIn(Topic topic, const Words &relevant, const Setting &wanted) {
    // A feature may need others that do not bear on the topic.
    for (Setting candidate : {base, wanted, richest, fullest}) {
      for (const uint16_t trait : relevant)
        if (candidate[trait] != wanted[trait])
          candidate = traits.with(candidate, trait, wanted[trait]);
      if (keyOf(candidate, relevant) != keyOf(wanted, relevant))
        continue;
      for (const uint16_t trait : relevant)
        if (trait >= traits::firstWord && wanted[trait])
          candidate = traits.with(candidate, likeWords.at(topic).at(trait), true);
      if (answers(candidate) != nullptr)
        return candidate;
    }
    return std::nullopt;
  }

  /// A subtarget that answers for each key, outward from the samples.
  std::map<uint32_t, Setting> tabulate(Topic topic, const Words &relevant) {
    std::map<uint32_t, Setting> cases;
    std::vector<Setting> reached;
    for (const Setting &sample : samples)
      if (answers(sample) != nullptr && cases.try_emplace(keyOf(sample, relevant), sample).second)
        reached.push_back(sample);
    std::set<uint32_t> tried;
    for (size_t next = 0; next < reached.size() && cases.size() < mostCases; ++next)
      for (const uint16_t trait : relevant) {
        const Setting wanted = traits.with(reached[next], trait, !reached[next][trait]);
        const uint32_t key = keyOf(wanted, relevant);
        if (cases.count(key) != 0 || !tried.insert(key).second)
          continue;
        if (const std::optional<Setting> found = standIn(topic, relevant, wanted)) {
          cases[key] = *found;
          reached.push_back(wanted);
        }
      }
    return cases;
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
  Setting base, richest, fullest;
  std::vector<Setting> samples;
  /// Pairs of subtargets that showed a trait to matter.
  std::vector<Setting> witnesses;
  /// By topic, the first word that is like each.
  std::array<std::map<unsigned, unsigned>, topics::Count> likeWords;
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
  /// One for each way to jump, which tells the sets of instructions apart, and the default and richest of each width.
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
    if (first == nullptr)
      survey->start(processors);
    else
      survey->follow(*first);
    for (const uint8_t topic : seq<uint8_t>(topics::Count))
      table.add(static_cast<Topic>(topic), machine.spellings[0], survey->explore(static_cast<Topic>(topic)));
    jumps.merge(survey->examples[topics::Jump]);
    if (first == nullptr) {
      survey->addReservingFeatures(reserving);
      examples.richest = survey->richestVariant();
      append_range(examples.distinct, survey->extremes());
      first = std::move(survey);
    }
  }
  for (const auto &[answer, variant] : jumps)
    examples.distinct.push_back(variant);
  file.add("feature.reserves", reserving.words());
  return examples;
}

} // namespace survey
