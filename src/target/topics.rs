//! The facts that differ between subtargets. The records come from `tools/extractor/topics.h`.
//!
//! A *level* is a family of subtargets. Where the extractor has a recipe, the target's hooks name the level, and it has
//! one answer to each topic. Otherwise a level is a [machine](super::machines), and has an answer for each combination
//! of the features, systems, environments and ABIs that the extractor found to bear on the topic.

use bytemuck::{Pod, Zeroable};

use super::features::Features;
use super::table_file::{Names, TableFile, slice};
use super::{Subtarget, Triple};

#[derive(Clone, Copy)]
pub(super) enum Topic {
    Sizes,
    Modes,
    Unwind,
    Stack,
    Code,
    Jump,
    Orders,
    DataLayout,
    Reserved,
    Saved,
    Spills,
}

/// The topics up to [`Topic::Orders`], whose answers a subtarget keeps at hand.
pub(super) const SETTLED: [Topic; 7] =
    [Topic::Sizes, Topic::Modes, Topic::Unwind, Topic::Stack, Topic::Code, Topic::Jump, Topic::Orders];

/// Traits below this are features, and the others are the words of a triple.
const FIRST_WORD: u16 = 512;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Level {
    /// The traits that make up a key, from its lowest bit.
    relevant: u32,
    cases: u32,
    relevant_count: u16,
    case_count: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Case {
    /// The cases of a level are sorted by it.
    key: u32,
    answer: Answer,
}

/// Those to [`Topic::Sizes`] have the first numbers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Answer(pub u32);

pub(super) struct Tables {
    level_names: Names,
    /// By topic and level.
    levels: &'static [Level],
    cases: &'static [Case],
    /// Where each lies in `words`.
    answers: &'static [[u32; 2]],
    words: &'static [u16],
    /// How many answers there are to [`Topic::Sizes`].
    pub size_count: usize,
}

impl Tables {
    pub fn load(file: TableFile) -> Tables {
        Tables {
            level_names: file.names("level"),
            levels: file.section("topic.levels"),
            cases: file.section("topic.cases"),
            answers: file.section("topic.answers"),
            words: file.section("topic.words"),
            size_count: file.section::<u16>("topic.sizes")[0].into(),
        }
    }

    /// `None` if LLVM rejects such a subtarget, or was not asked about one.
    pub fn ask(&self, topic: Topic, level: &str, triple: &Triple, features: &Features) -> Option<Answer> {
        let level = self.levels_of(topic)[usize::from(self.level_names.find(level)?)];
        let mut key = 0;
        for (bit, &each) in slice(self.words, level.relevant, level.relevant_count).iter().enumerate() {
            let holds = match each.checked_sub(FIRST_WORD) {
                Some(word) => triple.words.contains(&Some(word)),
                None => features.has(each.into()),
            };
            key |= u32::from(holds) << bit;
        }
        let cases = slice(self.cases, level.cases, level.case_count);
        Some(cases[cases.binary_search_by_key(&key, |case| case.key).ok()?].answer)
    }

    /// The answer of some subtarget, to stand in until the lack of the right one is reported.
    pub fn any(&self, topic: Topic) -> Answer {
        let level = self.levels_of(topic).iter().find(|level| level.case_count > 0);
        self.cases[level.expect("the extractor fails if no subtarget answers").cases as usize].answer
    }

    pub fn words(&self, answer: Answer) -> &'static [u16] {
        let [start, len] = self.answers[answer.0 as usize];
        slice(self.words, start, len as usize)
    }

    fn levels_of(&self, topic: Topic) -> &'static [Level] {
        let count = self.level_names.count();
        &self.levels[topic as usize * count..][..count]
    }
}

impl Subtarget {
    pub(super) fn answer(&self, topic: Topic, level: &str) -> Option<&'static [u16]> {
        self.topics.ask(topic, level, &self.triple, &self.features).map(|answer| self.topics.words(answer))
    }

    /// The answer to one of [`SETTLED`].
    pub(super) fn settled(&self, topic: Topic) -> &'static [u16] {
        self.topics.words(self.answers[topic as usize])
    }
}
