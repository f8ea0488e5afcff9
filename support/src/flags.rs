//! How LLVM's tools spell a flag: one dash or two, and a value after `=`.

/// The name of a flag without its dashes, and the value that is joined to it. `None` for a word that is no flag.
pub fn split(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix('-')?.trim_start_matches('-');
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

/// The value of a switch.
pub fn truth(value: &str) -> Option<bool> {
    match value {
        "" | "1" | "true" | "True" | "TRUE" => Some(true),
        "0" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
