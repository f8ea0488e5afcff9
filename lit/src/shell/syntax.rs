//! The grammar of a RUN line: words, quotes, redirections, `|`, `&&`, `||` and `;`.
//!
//! As in lit, `$`, `#`, parentheses and backquotes are ordinary characters, and the three
//! connectives bind equally, from the left.

use crate::error::Result;

/// Longer ones come before their prefixes.
const OPERATORS: [&str; 12] = ["||", "|", "&&", "&>", "&", ";", ">>", ">&", ">", "<<", "<&", "<"];

/// When a pipeline runs, given the status so far.
#[derive(Clone, Copy)]
pub enum Connective {
    Always,
    And,
    Or,
}

pub struct Pipeline {
    pub connective: Connective,
    /// Never empty.
    pub commands: Vec<Command>,
}

#[derive(Default)]
pub struct Command {
    /// Never empty.
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
}

pub struct Redirection {
    /// With its descriptor, if one was written: `2>>`.
    pub operator: String,
    pub target: Word,
}

#[derive(Default)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    /// The offsets in `text` of the unquoted `*`, `?`, `[` and `]`, ascending.
    pub wildcards: Vec<usize>,
}

enum Token {
    Word(Word),
    Operator(String),
}

/// The pipelines of a line: none if it is blank.
pub fn parse(line: &str) -> Result<Vec<Pipeline>> {
    let mut lexer = Lexer { rest: line.trim() };
    let mut pipelines = Vec::new();
    let mut next = (!lexer.rest.is_empty()).then_some(Connective::Always);
    while let Some(connective) = next {
        let mut commands = Vec::new();
        next = loop {
            let (command, operator) = lexer.command()?;
            commands.push(command);
            match operator.as_deref() {
                Some("|") => {}
                Some("&&") => break Some(Connective::And),
                Some("||") => break Some(Connective::Or),
                Some(";") => break Some(Connective::Always),
                Some(other) => return Err(format!("the shell does not support `{other}`").into()),
                None => break None,
            }
        };
        pipelines.push(Pipeline { connective, commands });
    }
    Ok(pipelines)
}

struct Lexer<'a> {
    rest: &'a str,
}

impl Lexer<'_> {
    /// A command, and the operator that ends it unless the line does.
    fn command(&mut self) -> Result<(Command, Option<String>)> {
        let mut command = Command::default();
        loop {
            match self.token()? {
                Some(Token::Word(word)) => command.words.push(word),
                Some(Token::Operator(operator)) if command.words.is_empty() => {
                    return Err(format!("expected a command before `{operator}`").into());
                }
                Some(Token::Operator(operator)) if operator.contains(['<', '>']) && !operator.ends_with("<<") => {
                    let Some(Token::Word(target)) = self.token()? else {
                        return Err(format!("expected a file after `{operator}`").into());
                    };
                    command.redirections.push(Redirection { operator, target });
                }
                Some(Token::Operator(operator)) => return Ok((command, Some(operator))),
                None if command.words.is_empty() => {
                    return Err("expected a command at the end".into());
                }
                None => return Ok((command, None)),
            }
        }
    }

    fn token(&mut self) -> Result<Option<Token>> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() {
            return Ok(None);
        }
        let after_digits = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let start = if after_digits.starts_with(['<', '>']) { after_digits } else { self.rest };
        let Some(after) = OPERATORS.iter().find_map(|operator| start.strip_prefix(operator)) else {
            return self.word().map(Token::Word).map(Some);
        };
        let operator = self.rest[..self.rest.len() - after.len()].to_owned();
        self.rest = after;
        Ok(Some(Token::Operator(operator)))
    }

    fn word(&mut self) -> Result<Word> {
        let mut word = Word::default();
        while let Some(c) = self.next_if(|c| !c.is_whitespace() && !"|&;<>".contains(c)) {
            match c {
                '\'' | '"' => self.quoted(c, &mut word.text)?,
                '\\' => word.text.push(self.next_if(|_| true).unwrap_or(c)),
                '*' | '?' | '[' | ']' => {
                    word.wildcards.push(word.text.len());
                    word.text.push(c);
                }
                _ => word.text.push(c),
            }
        }
        Ok(word)
    }

    fn quoted(&mut self, quote: char, text: &mut String) -> Result<()> {
        loop {
            match self.next_if(|_| true) {
                None => return Err(format!("a {quote} is never closed").into()),
                Some(c) if c == quote => return Ok(()),
                Some('\\') if quote == '"' => text.push(self.next_if(|c| "\"\\$".contains(c)).unwrap_or('\\')),
                Some(c) => text.push(c),
            }
        }
    }

    fn next_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let c = self.rest.chars().next().filter(|&c| wanted(c))?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }
}
