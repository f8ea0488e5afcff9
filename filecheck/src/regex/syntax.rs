//! Reads a regular expression into a tree.

use super::byte_set::ByteSet;
use super::{GroupSet, LAST_REFERABLE_GROUP, bracket};
use crate::cursor::Cursor;

/// The upper bound of `*`, `+` and `{n,}`.
pub const UNBOUNDED: u16 = u16::MAX;
const MAX_REPEAT: usize = 255;
const MAX_NESTING: usize = 100;

const BAD_OPERAND: &str = "repetition-operator operand invalid";
const BAD_COUNT: &str = "invalid repetition count(s)";
const UNBALANCED: &str = "parentheses not balanced";

pub type Parsed<T> = Result<T, &'static str>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Assertion {
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
}

/// From `min` to `max` bytes of a set: the only repeat that most patterns have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Run {
    pub set: ByteSet,
    pub min: u16,
    pub max: u16,
}

pub enum Node {
    Byte(u8),
    Run(Run),
    Assert(Assertion),
    BackReference(usize),
    /// Groups are numbered from 1, by their opening parenthesis.
    Group(usize, Box<Node>),
    Sequence(Vec<Node>),
    /// Two or more alternatives.
    Choice(Vec<Node>),
    Repeat {
        body: Box<Node>,
        min: u16,
        max: u16,
    },
}

pub struct Regex {
    pub(super) root: Node,
    pub text: Vec<u8>,
    /// In nodes, with counted repeats written out. Whoever compiles it must first bound this.
    pub size: usize,
    pub groups: usize,
    pub referenced: GroupSet,
}

impl Regex {
    pub fn parse(text: &[u8], ignore_case: bool) -> Parsed<Self> {
        let mut parser = Parser {
            cursor: Cursor::new(text),
            ignore_case,
            depth: 0,
            groups: 0,
            closed: GroupSet::default(),
            referenced: GroupSet::default(),
        };
        let root = parser.choice()?;
        Ok(Self { size: root.size(), root, text: text.to_vec(), groups: parser.groups, referenced: parser.referenced })
    }
}

impl Node {
    fn size(&self) -> usize {
        match self {
            Self::Group(_, body) => body.size().saturating_add(1),
            Self::Sequence(parts) | Self::Choice(parts) => parts.iter().map(Self::size).fold(1, usize::saturating_add),
            Self::Repeat { body, min, max } => {
                let copies = if *max == UNBOUNDED { *min } else { *max };
                body.size().saturating_mul(copies.max(1).into())
            }
            _ => 1,
        }
    }
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    ignore_case: bool,
    /// How many groups are open.
    depth: usize,
    /// How many groups have been opened.
    groups: usize,
    closed: GroupSet,
    referenced: GroupSet,
}

impl Parser<'_> {
    fn choice(&mut self) -> Parsed<Node> {
        let first = self.sequence()?;
        if !self.cursor.sees("|") {
            return Ok(first);
        }
        let mut alternatives = vec![first];
        while self.cursor.eat("|") {
            alternatives.push(self.sequence()?);
        }
        Ok(Node::Choice(alternatives))
    }

    fn sequence(&mut self) -> Parsed<Node> {
        let mut parts = Vec::new();
        while let Some(next) = self.cursor.peek() {
            if next == b'|' || (next == b')' && self.depth > 0) {
                break;
            }
            parts.push(self.repeated_atom()?);
        }
        if parts.is_empty() { Err("empty (sub)expression") } else { Ok(Node::Sequence(parts)) }
    }

    fn repeated_atom(&mut self) -> Parsed<Node> {
        if self.sees_repeat() {
            return Err(BAD_OPERAND);
        }
        let atom = self.atom()?;
        if !self.sees_repeat() {
            return Ok(atom);
        }
        let set = match atom {
            Node::Assert(Assertion::LineStart) => return Err(BAD_OPERAND),
            Node::Byte(byte) if self.ignore_case => Some(ByteSet::from(byte).with_both_cases()),
            Node::Byte(byte) => Some(byte.into()),
            Node::Run(run) => Some(run.set),
            _ => None,
        };
        let (min, max) = self.repeat()?;
        Ok(match set {
            Some(set) => Node::Run(Run { set, min, max }),
            None => Node::Repeat { body: Box::new(atom), min, max },
        })
    }

    fn atom(&mut self) -> Parsed<Node> {
        let one_of = |set| Node::Run(Run { set, min: 1, max: 1 });
        Ok(match self.cursor.next_byte().ok_or(UNBALANCED)? {
            b'(' => self.group()?,
            b')' => return Err(UNBALANCED),
            b'^' => Node::Assert(Assertion::LineStart),
            b'$' => Node::Assert(Assertion::LineEnd),
            b'.' => one_of(ByteSet::default().negated()),
            b'[' if self.cursor.eat("[:<:]]") => Node::Assert(Assertion::WordStart),
            b'[' if self.cursor.eat("[:>:]]") => Node::Assert(Assertion::WordEnd),
            b'[' => one_of(bracket::parse(&mut self.cursor, self.ignore_case)?),
            b'\\' => self.escape()?,
            byte => Node::Byte(byte),
        })
    }

    fn group(&mut self) -> Parsed<Node> {
        self.cursor.peek().ok_or(UNBALANCED)?;
        if self.depth == MAX_NESTING {
            return Err("parentheses nested more than 100 deep");
        }
        self.groups += 1;
        let number = self.groups;
        self.depth += 1;
        let body = if self.cursor.sees(")") { Node::Sequence(Vec::new()) } else { self.choice()? };
        self.depth -= 1;
        if number <= LAST_REFERABLE_GROUP {
            self.closed.insert(number);
        }
        self.cursor.eat(")").then(|| Node::Group(number, Box::new(body))).ok_or(UNBALANCED)
    }

    fn escape(&mut self) -> Parsed<Node> {
        let byte = self.cursor.next_byte().ok_or("trailing backslash (\\)")?;
        if !matches!(byte, b'1'..=b'9') {
            return Ok(Node::Byte(byte));
        }
        let group = usize::from(byte - b'0');
        if !self.closed.contains(group) {
            return Err("invalid backreference number");
        }
        self.referenced.insert(group);
        Ok(Node::BackReference(group))
    }

    fn sees_repeat(&self) -> bool {
        matches!(self.cursor.rest(), [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..])
    }

    fn repeat(&mut self) -> Parsed<(u16, u16)> {
        match self.cursor.next_byte() {
            Some(b'*') => Ok((0, UNBOUNDED)),
            Some(b'+') => Ok((1, UNBOUNDED)),
            Some(b'?') => Ok((0, 1)),
            _ => self.counted_repeat(),
        }
    }

    fn counted_repeat(&mut self) -> Parsed<(u16, u16)> {
        let min = self.count()?;
        let max = if self.cursor.eat(",") { self.count()? } else { min };
        if min > max {
            Err(BAD_COUNT)
        } else if self.cursor.eat("}") {
            Ok((min, max))
        } else {
            Err(if self.cursor.find(b'}').is_some() { BAD_COUNT } else { "braces not balanced" })
        }
    }

    fn count(&mut self) -> Parsed<u16> {
        match self.cursor.take_number() {
            None => Ok(UNBOUNDED),
            Some(count @ ..=MAX_REPEAT) => Ok(count as u16),
            Some(_) => Err(BAD_COUNT),
        }
    }
}
