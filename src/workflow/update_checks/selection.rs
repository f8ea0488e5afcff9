//! Which lines get a check, and the patterns that forbid any further line of that sort.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

static STACK_OBJECT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ *- \{ id: (\d+),").expect("it is valid"));
static STACK_MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%stack\.(\d+)").expect("it is valid"));

/// With neither spills nor filters, every line is selected.
#[derive(Clone, Default)]
pub struct Selection {
    pub only_spills: bool,
    pub filters: Vec<Filter>,
}

/// One regular expression, for us and for FileCheck.
#[derive(Clone)]
pub struct Filter {
    regex: Regex,
    posix: String,
}

impl Selection {
    pub fn new(only_spills: bool, filters: &[String]) -> Result<Selection, String> {
        let filter = |text: &String| Filter::new(text).map_err(|cause| format!("bad filter '{text}': {cause}"));
        Ok(Selection { only_spills, filters: filters.iter().map(filter).collect::<Result<_, _>>()? })
    }

    pub fn is_everything(&self) -> bool {
        !self.only_spills && self.filters.is_empty()
    }

    /// Reads what [`Selection::flags`] wrote.
    pub fn from_flags(flags: &str) -> Result<Selection, String> {
        let (mut only_spills, mut filters) = (false, Vec::new());
        for flag in shlex::split(flags).ok_or("a quote in its header is not closed")? {
            match flag.strip_prefix("--filter=") {
                Some(filter) => filters.push(filter.to_string()),
                None if flag == "--only-spills" => only_spills = true,
                None => return Err(format!("'{flag}' in its header is not a flag that selects lines")),
            }
        }
        Selection::new(only_spills, &filters)
    }

    /// As a shell would read them. `None` if every line is selected.
    pub fn flags(&self) -> Option<String> {
        let quoted = |filter: &Filter| format!("--filter='{}'", filter.regex.as_str().replace('\'', r"'\''"));
        let spills = self.only_spills.then(|| "--only-spills".to_string());
        let flags: Vec<_> = spills.into_iter().chain(self.filters.iter().map(quoted)).collect();
        (!flags.is_empty()).then(|| flags.join(" "))
    }
}

impl Filter {
    fn new(text: &str) -> Result<Filter, String> {
        if text.is_empty() || text.contains(['\n', '\r']) {
            return Err("it must be one line and not empty".to_string());
        }
        Ok(Filter { regex: Regex::new(text).map_err(|error| error.to_string())?, posix: posix(text)? })
    }

    pub fn matches(&self, line: &str) -> bool {
        self.regex.is_match(line.trim())
    }

    /// A FileCheck pattern for the lines that match.
    pub fn pattern(&self) -> String {
        if self.posix.ends_with('}') {
            ["{{(", &self.posix, ")}}"].concat()
        } else {
            ["{{", &self.posix, "}}"].concat()
        }
    }
}

/// Respells a valid regular expression for FileCheck, which sees the lines with their indentation.
fn posix(text: &str) -> Result<String, String> {
    let (mut result, mut depth, mut chars) = (String::new(), 0, text.chars().peekable());
    while let Some(next) = chars.next() {
        match next {
            '\\' => match (chars.next().unwrap_or('\\'), depth > 0) {
                (letter @ ('d' | 'w' | 's'), in_class) => {
                    let members = if letter == 'd' {
                        "0-9"
                    } else if letter == 'w' {
                        "A-Za-z0-9_"
                    } else {
                        " "
                    };
                    result += &if in_class { members.to_string() } else { format!("[{members}]") };
                }
                (sign, false) if sign.is_ascii_punctuation() && !"<>".contains(sign) => result.extend(['\\', sign]),
                (sign, true) if sign.is_ascii_punctuation() && !"[]^-".contains(sign) => result.push(sign),
                (other, _) => return Err(format!("FileCheck's regular expressions have no '\\{other}' there")),
            },
            '(' | '*' | '+' | '?' if depth == 0 && chars.peek() == Some(&'?') => {
                return Err(format!("FileCheck's regular expressions have no '{next}?'"));
            }
            '^' if depth == 0 => result += "^ *",
            _ => {
                depth = (depth + i32::from(next == '[') - i32::from(next == ']')).max(0);
                result.push(next);
            }
        }
    }
    Ok(result)
}

/// The spill slots among a function's stack objects.
pub struct SpillSlots {
    ids: BTreeSet<u32>,
    /// One more than the last other object. A slot that a later version adds has at least this id.
    first_free: u32,
}

impl SpillSlots {
    /// Reads the `stack:` list among the lines before a body.
    pub fn new(preamble: &[&str]) -> SpillSlots {
        let list = preamble.iter().skip_while(|line| !line.starts_with("stack:")).skip(1);
        let mut objects: Vec<(u32, bool)> = Vec::new();
        for line in list.take_while(|line| line.starts_with(' ')) {
            objects.extend(STACK_OBJECT.captures(line).and_then(|found| Some((found[1].parse().ok()?, false))));
            if let Some((_, is_spill)) = objects.last_mut() {
                *is_spill |= line.contains("type: spill-slot");
            }
        }
        let with = |wanted: bool| objects.iter().filter(move |object| object.1 == wanted).map(|object| object.0);
        SpillSlots { ids: with(true).collect(), first_free: with(false).max().map_or(0, |id| id.saturating_add(1)) }
    }

    pub fn are_in(&self, text: &str) -> bool {
        STACK_MENTION.captures_iter(text).any(|found| found[1].parse().is_ok_and(|id| self.ids.contains(&id)))
    }

    /// A FileCheck pattern for these slots and any new one, but for no other object.
    pub fn pattern(&self) -> String {
        if self.first_free == 0 {
            return "%stack.".to_string();
        }
        let mut choices: Vec<_> = self.ids.range(..self.first_free).map(|id| format!("{id}[^0-9]")).collect();
        let digits = self.first_free.to_string();
        for (at, digit) in digits.bytes().map(|digit| digit - b'0').enumerate() {
            let rest = digits.len() - at - 1;
            let least = digit + u8::from(rest > 0);
            choices.extend((least <= 9).then(|| format!("{}[{least}-9]{}", &digits[..at], "[0-9]".repeat(rest))));
        }
        choices.push("[0-9]".repeat(digits.len() + 1));
        ["%stack.{{", &choices.join("|"), "}}"].concat()
    }
}
