//! One line of a function's body, as the generator or rac prints it.

pub struct Line<'a> {
    pub opcode: &'a str,
    /// The defs before the `=` come first.
    pub operands: Vec<Word<'a>>,
    pub is_volatile: bool,
}

/// An operand.
#[derive(Clone, Copy, Default)]
pub struct Word<'a> {
    pub text: &'a str,
    pub is_def: bool,
    pub is_implicit: bool,
    pub is_undef: bool,
    pub is_killed: bool,
    pub is_dead: bool,
}

impl<'a> Word<'a> {
    fn new(text: &'a str, is_def: bool) -> Word<'a> {
        let text = text.split(" /*").next().unwrap().split("(tied-def").next().unwrap();
        let mut word = Word { is_def, ..Word::default() };
        for token in text.split_whitespace() {
            match token {
                "def" => word.is_def = true,
                "implicit" => word.is_implicit = true,
                "implicit-def" => (word.is_def, word.is_implicit) = (true, true),
                "undef" => word.is_undef = true,
                "killed" => word.is_killed = true,
                "dead" => word.is_dead = true,
                _ => word.text = token,
            }
        }
        word
    }
}

impl<'a> Line<'a> {
    /// `liveins:` is an opcode too.
    pub fn new(text: &'a str) -> Line<'a> {
        let (text, memory) = text.split_once(" :: ").unwrap_or((text, ""));
        let (defs, rest) = text.split_once(" = ").unwrap_or(("", text));
        let rest = rest.strip_prefix("nofpexcept ").unwrap_or(rest);
        let (opcode, uses) = rest.split_once(' ').unwrap_or((rest, ""));
        let words = |list: &'a str, is_def| list.split_terminator(", ").map(move |text| Word::new(text, is_def));
        let operands = words(defs, true).chain(words(uses, false)).collect();
        Line { opcode, operands, is_volatile: memory.contains("volatile") }
    }
}

/// The number in `text` that follows `prefix`.
pub fn number_after(text: &str, prefix: &str) -> Option<usize> {
    let rest = text.split_once(prefix)?.1.trim_start();
    rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse().ok()
}
