//! Reads from a test's RUN lines which prefixes any of its FileCheck commands use.

use std::collections::BTreeSet;

use crate::checks::is_prefix_byte;

/// The prefixes in use, or `None` if they cannot be known: no command mentions FileCheck, or a
/// list of prefixes holds a substitution.
pub fn prefixes(text: &str) -> Option<BTreeSet<String>> {
    let script = script(text);
    let (mut prefixes, mut runs_filecheck) = (BTreeSet::new(), false);
    for command in script.split(['\n', '|', ';']).flat_map(|part| part.split("&&")) {
        let lists = prefix_lists(command);
        let is_filecheck = command.to_ascii_lowercase().contains("filecheck");
        runs_filecheck |= is_filecheck;
        if is_filecheck && lists.is_empty() {
            prefixes.insert("CHECK".to_owned());
        }
        prefixes.extend(lists.iter().flat_map(|list| list.split(',')).map(str::to_owned));
    }
    let all_plain = prefixes.iter().all(|prefix| prefix.bytes().all(is_prefix_byte));
    (runs_filecheck && all_plain).then_some(prefixes)
}

/// The commands and definitions, one a line, with continued lines joined.
fn script(text: &str) -> String {
    let commands = text.lines().filter_map(|line| line.split_once("RUN:").or(line.split_once("DEFINE:")));
    let commands = commands.map(|(_, command)| command.trim_end());
    commands.flat_map(|command| command.strip_suffix('\\').map_or([command, "\n"], |start| [start, " "])).collect()
}

fn prefix_lists(command: &str) -> Vec<&str> {
    let words: Vec<_> = command.split([' ', '\t', '=', '\'', '"']).filter(|word| !word.is_empty()).collect();
    let is_flag = |word: &str| matches!(word.trim_start_matches('-'), "check-prefix" | "check-prefixes");
    words.windows(2).filter(|pair| is_flag(pair[0])).map(|pair| pair[1]).collect()
}
