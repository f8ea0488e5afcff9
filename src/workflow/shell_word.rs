//! Quoting, for commands that are shown to the user or written into a test.

use std::borrow::Cow;

/// `word` as a shell reads it. A flag such as `-o=a.s` stays bare, where shlex would quote it.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=,.:+/".contains(&byte));
    if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or(word.into()) }
}
