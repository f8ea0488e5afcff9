// The questions whose answers differ between subtargets, and the table of those answers: the records of
// `src/target/topics.rs`.
#pragma once

#include "branches.h"
#include "classes.h"
#include "frames.h"
#include "opcodes.h"
#include "registers.h"

namespace topics {

/// Spills come last, since asking for them changes the probe's function.
enum Topic : uint8_t { Sizes, Modes, Unwind, Stack, Code, Jump, Orders, DataLayout, Reserved, Saved, Spills, Count };

/// What the questions need to know of the whole target.
struct Questions {
  opcodes::ModeExamples modes;
  std::vector<CallingConv::ID> conventions;
  /// Whether the target has a recipe, and so hooks that choose its levels and reserve its registers.
  bool hasHooks;

  /// The class of pointers, whether lanes are tracked, and the opcodes that set up and destroy a call's frame.
  static Words code(Probe &probe) {
    Words words{noClass, narrow<uint16_t>(probe.subtarget->enableSubRegLiveness()),
                static_cast<uint16_t>(probe.instructions->getCallFrameSetupOpcode()),
                static_cast<uint16_t>(probe.instructions->getCallFrameDestroyOpcode())};
    attempt([&] {
      const TargetRegisterClass *found = versions::pointerClass(*probe.function);
      if (is_contained(probe.registers->regclasses(), found))
        words[0] = idOf(found);
    });
    return words;
  }

  /// The text, padded with a zero to whole words.
  static Words dataLayout(const Probe &probe) {
    std::string text = probe.module.getDataLayoutStr();
    text.resize(alignTo(text.size(), 2));
    return recordsOf<uint16_t>(text);
  }

  Words ask(Probe &probe, Topic topic) const {
    switch (topic) {
    case Sizes:
      return classes::sizes(probe);
    case Modes:
      return opcodes::modeClasses(probe, modes);
    case Unwind:
      return registers::unwindRegisters(probe);
    case Stack:
      return frames::stack(probe);
    case Code:
      return code(probe);
    case Jump:
      return branches::jump(probe);
    case Orders:
      return classes::orders(probe);
    case DataLayout:
      return dataLayout(probe);
    case Reserved:
      return frames::reserved(probe, hasHooks ? 1 : 2 * frames::Realigned);
    case Saved:
      return frames::saved(probe, conventions, hasHooks);
    default:
      return spills::forms(probe, hasHooks);
    }
  }

  /// The answer to each of `asked`, or none if LLVM rejects the subtarget.
  Answers askApart(const Variant &variant, const std::vector<Topic> &asked) const {
    return apart([&] {
      // The process ends with the answer, and taking a probe down takes time.
      Probe &probe = *new Probe(variant);
      Answers answers;
      for (const Topic topic : asked)
        answers.push_back(bytesOf(ask(probe, topic)));
      return answers;
    });
  }
};

/// The answers to one topic on one level. Bit `n` of a key says whether the trait `relevant[n]` holds.
struct Level {
  Words relevant;
  std::map<uint32_t, std::string> cases;
};

class Table {
public:
  void add(Topic topic, const std::string &level, Level answers) {
    if (!is_contained(names, level))
      names.push_back(level);
    levels.at(topic)[level] = std::move(answers);
  }

  /// Each distinct answer to `topic`, in the order of the levels.
  std::vector<Words> answersTo(Topic topic) const {
    std::vector<Words> answers;
    std::set<std::string> seen;
    for (const std::string &name : names)
      for (const auto &[key, answer] : find(topic, name).cases)
        if (seen.insert(answer).second)
          answers.push_back(recordsOf<uint16_t>(answer));
    return answers;
  }

  /// What is reserved in every answer.
  registers::Reserved alwaysReserved(const TargetRegisterInfo &info) const {
    std::array sets{BitVector(info.getNumRegs(), true), BitVector(info.getNumRegUnits(), true)};
    for (const Words &answer : answersTo(Reserved))
      for (const auto &[key, list] : Lists::of(answer).byKey) {
        BitVector listed(sets.at(key % 2).size());
        for (const uint16_t member : list)
          listed.set(member);
        sets.at(key % 2) &= listed;
      }
    return {sets[0], sets[1]};
  }

  void forget(Topic topic) { levels.at(topic).clear(); }

  /// Answers are numbered from the first topic on, so rac can keep what it derives from `Sizes` in a short array.
  void write(TableFile &file) const {
    for (const uint8_t topic : seq<uint8_t>(Reserved))
      if (answersTo(static_cast<Topic>(topic)).empty())
        report_fatal_error(Twine("LLVM gives no steady answer to topic ") + Twine(unsigned{topic}), false);
    struct LevelRecord {
      uint32_t relevant, cases;
      uint16_t relevantCount, caseCount;
    };
    using Pair = std::array<uint32_t, 2>;
    std::vector<LevelRecord> records;
    std::vector<Pair> answers;
    std::map<std::string, uint32_t> numbers;
    Pool<Pair> cases;
    Pool<uint16_t> words;
    for (const uint8_t topic : seq<uint8_t>(Count))
      for (const std::string &name : names) {
        const Level &level = find(static_cast<Topic>(topic), name);
        std::vector<Pair> own;
        for (const auto &[key, answer] : level.cases) {
          const auto [entry, fresh] = numbers.try_emplace(answer, answers.size());
          if (fresh)
            answers.push_back({words.add(recordsOf<uint16_t>(answer)), narrow<uint32_t>(answer.size() / 2)});
          own.push_back({key, entry->second});
        }
        records.push_back({words.add(level.relevant), cases.add(own), narrow<uint16_t>(level.relevant.size()),
                           narrow<uint16_t>(own.size())});
      }
    file.addNames("level", names);
    file.add("topic.levels", records);
    file.add("topic.cases", cases.records);
    file.add("topic.answers", answers);
    file.add("topic.words", words.records);
    file.add("topic.sizes", Words{narrow<uint16_t>(answersTo(Sizes).size())});
  }

private:
  const Level &find(Topic topic, const std::string &name) const {
    static const Level none;
    const auto found = levels.at(topic).find(name);
    return found != levels.at(topic).end() ? found->second : none;
  }

  std::vector<std::string> names;
  std::array<std::map<std::string, Level>, Count> levels;
};

} // namespace topics
