//! Cutting the compile of a large module into compiles of a few functions each.
//!
//! For each function that it prints as MIR, LLVM walks the whole module. With a thousand functions and debug info, one
//! state takes ten times as long as the compile. So the module is taken as it enters the code generator, and its
//! functions go on from there in small groups. That is another compile, and for each function it stands for the real one
//! only if both end with the same instructions.

use std::borrow::Cow;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::names::{self, Name, mentions};
use crate::llvm::Compile;
use crate::workflow::reduce::{Entity, Ir};

/// With fewer functions, printing takes less than half of the compile's time.
const LEAST_FUNCTIONS: usize = 100;
/// Functions times bytes of IR for which the walks take about as long as starting a compiler a few times.
const WORK_OF_A_START: usize = 100_000_000;

/// The lists by which a compile unit would keep all the module's types and variables alive.
static UNIT_LISTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r", (?:enums|retainedTypes|globals|imports|macros): !\d+").expect("a pattern"));

/// The order of the uses of a constant or a global, which has fewer uses in a part.
static SHARED_USE_ORDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^ *uselistorder (?:.* )?[^% ][^ ]*, \{[0-9, ]*\}$").expect("a pattern"));

/// An assembler's local label, up to the number that counts through the whole module.
static COUNTED_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\.L[A-Za-z_]*|(?:(?-u:\b)L|\$)(?:BB|CPI|JTI|tmp|loh|func_[a-z]+))[0-9]+").expect("a pattern")
});

/// Compiles that together make the very code that `compile` makes. Where two have a function, the first counts. `None`
/// if the module is small, or no such compiles are found.
pub fn split<'c>(compile: &Compile<'c>) -> Option<Vec<Compile<'c>>> {
    let text = compile.ir()?;
    let definitions = text.lines().filter(|line| line.trim_start().starts_with("define ")).count();
    let count = (definitions * text.len() / WORK_OF_A_START).isqrt();
    if definitions < LEAST_FUNCTIONS || count < 2 {
        return None;
    }
    let module = Ir::split(&text);
    let index = Index::new(&module.entities)?;
    let compiled = |ir: String| compile.of_ir(ir).and_then(|part| Some((part.assembly()?, part)));
    let groups = index.groups(count).into_par_iter().with_max_len(1);
    let (whole, parts) = rayon::join(
        || compile.assembly(),
        || groups.map(|group| compiled(index.module_of(group))).collect::<Option<Vec<_>>>(),
    );
    let (whole, (assemblies, mut parts)): (_, (Vec<_>, Vec<_>)) = (whole?, parts?.into_iter().unzip());
    let expected = instructions_by_symbol(&whole);
    let found: Code = assemblies.iter().flat_map(|assembly| instructions_by_symbol(assembly)).collect();
    let different: Vec<&str> = expected.keys().copied().filter(|name| found.get(name) != expected.get(name)).collect();
    if !different.is_empty() {
        // A pass such as `global-merge` has looked at all functions. These are compiled with the others in sight.
        let (assembly, part) = compiled(index.module_for(&different)?)?;
        let found = instructions_by_symbol(&assembly);
        let is_same = |name: &&str| found.get(name) == expected.get(name);
        if !different.iter().chain(found.keys()).all(is_same) {
            return None;
        }
        parts.insert(0, part);
    }
    (!expected.is_empty()).then_some(parts)
}

/// The instructions after each symbol.
type Code<'t> = FxHashMap<&'t str, Vec<Cow<'t, str>>>;

fn instructions_by_symbol(assembly: &str) -> Code<'_> {
    let (mut code, mut symbol) = (Code::default(), "");
    for line in assembly.lines() {
        if let Some(instruction) = line.strip_prefix('\t').filter(|rest| !rest.starts_with('.')) {
            code.entry(symbol).or_default().push(COUNTED_LABEL.replace_all(instruction, "$1"));
        } else if let Some(label) = line.strip_suffix(':').filter(|label| !COUNTED_LABEL.is_match(label)) {
            // A function that may be preempted has a second label for the calls from its own module.
            symbol = if label.ends_with("$local") { symbol } else { label };
        }
    }
    code
}

struct Index<'i> {
    entities: &'i [Entity<'i>],
    positions: FxHashMap<Name<'i>, usize>,
    /// The positions of the functions that have a body.
    functions: Vec<usize>,
    /// What every part has: the target, the module's flags and its assembly.
    settings: Vec<usize>,
}

impl<'i> Index<'i> {
    /// `None` if a function has only a number, which would be another in each part.
    fn new(entities: &'i [Entity<'i>]) -> Option<Index<'i>> {
        let all = || entities.iter().enumerate();
        let positions = all().filter_map(|(at, entity)| Some((entity.name()?, at))).collect();
        let functions: Vec<usize> = all().filter(|(_, it)| it.text.starts_with("define")).map(|(at, _)| at).collect();
        let settings = all().filter(|(_, it)| it.is_setting() && !it.text.starts_with('@')).map(|(at, _)| at).collect();
        let is_named = |&at: &usize| entities[at].name().is_some_and(|(_, name)| !names::is_number(&name));
        functions.iter().all(is_named).then_some(Index { entities, positions, functions, settings })
    }

    /// About `count` runs of functions, with much the same size.
    fn groups(&self, count: usize) -> Vec<&[usize]> {
        let size = |&at: &usize| self.entities[at].text.len();
        let (share, mut filled) = (self.functions.iter().map(size).sum::<usize>() / count, 0);
        let is_last = |at: &usize| {
            filled += size(at);
            let is_full = filled >= share;
            filled = if is_full { 0 } else { filled };
            is_full
        };
        self.functions.split_inclusive(is_last).collect()
    }

    /// The functions of `group` and all that they name, where other functions are only declared.
    fn module_of(&self, group: &[usize]) -> String {
        let mut kept = FxHashMap::<usize, Entity>::default();
        let mut pending = [group, &self.settings].concat();
        while let Some(at) = pending.pop() {
            if kept.contains_key(&at) {
                continue;
            }
            let entity = self.as_part_of(group, at);
            pending.extend(entity.needs().filter_map(|name| self.positions.get(&name)));
            kept.insert(at, entity);
        }
        let mut kept: Vec<_> = kept.into_iter().collect();
        kept.sort_unstable_by_key(|(at, _)| *at);
        kept.iter().flat_map(|(_, entity)| [&entity.text, "\n"]).collect()
    }

    fn as_part_of(&self, group: &[usize], at: usize) -> Entity<'i> {
        let mut entity = self.entities[at].clone();
        let is_absent = |name: Name| {
            let position = self.positions.get(&name);
            position.is_some_and(|at| self.entities[*at].text.starts_with('d') && !group.contains(at))
        };
        let text = &*self.entities[at].text;
        let needs_body = || match text.as_bytes()[0] {
            b'd' => !group.contains(&at),
            b'@' if self.entities[at].is_alias() => mentions(text).any(is_absent),
            b'@' => self.entities[at].owners_of_blocks().any(is_absent),
            _ => false,
        };
        if entity.is_definition() && needs_body() {
            entity.declare();
        } else if text.starts_with('!') && text.contains("!DICompileUnit(") {
            entity.text = UNIT_LISTS.replace_all(text, "");
        } else if let Some(start) = text.find(" uselistorder ").filter(|_| text.starts_with("define")) {
            entity.text = [&text[..start], &SHARED_USE_ORDER.replace_all(&text[start..], "")].concat().into();
        }
        entity
    }

    /// The whole module, with code generated only for the functions of `symbols` and those that an alias needs.
    fn module_for(&self, symbols: &[&str]) -> Option<String> {
        let position = |name: &str| self.positions.get(&(b'@', names::encode(name.as_bytes()).into())).copied();
        let mut wanted = FxHashSet::default();
        for symbol in symbols.iter().map(|symbol| symbol.trim_matches('"')) {
            wanted.insert(position(symbol).or_else(|| position(symbol.strip_prefix('_')?))?);
        }
        let aliases = self.entities.iter().filter(|entity| entity.is_alias());
        wanted.extend(aliases.flat_map(|alias| mentions(&alias.text)).filter_map(|name| self.positions.get(&name)));
        let mut text = String::new();
        for (at, entity) in self.entities.iter().enumerate() {
            let mut entity = entity.clone();
            if !wanted.contains(&at) {
                entity.make_available_externally();
            }
            text.extend([&entity.text, "\n"]);
        }
        Some(text)
    }
}
