//! Reads a numeric block, `[[#%FORMAT, VARIABLE: == EXPRESSION]]`, every part of which is optional.

use crate::cursor::Cursor;
use crate::number::{Conversion, Expression, Format, Operator, Term, read_digits};
use crate::source::{Problem, show};
use crate::variables::{Names, Variable};

const MAX_NESTING: usize = 100;
const MAX_PRECISION: usize = 4096;

pub struct Block<'a> {
    pub format: Format,
    pub defines: Option<Variable<'a>>,
    /// Without one, any number matches.
    pub expression: Option<Expression<'a>>,
}

/// Reads the text between `[[#` and `]]`. `line` is `None` on the command line.
pub fn parse_block<'a>(
    mut cursor: Cursor<'a>,
    names: &mut Names<'a>,
    line: Option<usize>,
) -> Result<Block<'a>, Vec<Problem>> {
    let at = cursor.at();
    let (explicit, precision) = match cursor.find(b',') {
        Some(comma) if cursor.find(b'(').is_none_or(|call| comma < call) => parse_format(cursor.take(comma))?,
        _ => (None, 0),
    };
    if cursor.at() > at {
        cursor.eat(",");
    }
    let definition = cursor.find(b':').map(|colon| cursor.take(colon));
    cursor.eat(":");

    let mut parser = Parser::new(cursor, names, line);
    let implicit = parser.constrained_expression()?;
    let Parser { terms, conflicts, .. } = parser;
    if explicit.is_none() && !conflicts.is_empty() {
        return Err(conflicts);
    }
    let format = explicit.or(implicit).unwrap_or(Format { precision, ..Format::default() });
    let defines = definition.map(|text| parse_definition(text, names, format, line)).transpose()?;
    let expression = (!terms.is_empty()).then_some(Expression { terms, format, at });
    Ok(Block { format, defines, expression })
}

/// Reads the older `@LINE`, `@LINE+N` or `@LINE-N`, which stands in a block without `#`.
pub fn parse_line_offset<'a>(
    cursor: Cursor<'a>,
    names: &mut Names<'a>,
    line: Option<usize>,
) -> Result<Expression<'a>, Problem> {
    let mut parser = Parser::new(cursor, names, line);
    let variable = parser.names.parse(&mut parser.cursor)?;
    if parser.cursor.sees("(") {
        return Err(Problem::new(variable.at, "unexpected function call"));
    }
    parser.variable(variable)?;
    if !parser.cursor.is_empty() {
        let operator = parser.operator()?;
        if parser.cursor.sees("(") {
            return Err(parser.problem("parenthesized expression not permitted here"));
        }
        parser.literal(Some(10))?;
        parser.terms.push(Term::Apply(operator));
    }
    if !parser.cursor.is_empty() {
        let rest = show(parser.cursor.rest());
        return Err(parser.problem(format!("unexpected characters at end of expression '{rest}'")));
    }
    Ok(Expression { terms: parser.terms, format: Format::default(), at: cursor.at() })
}

/// Returns the format if it names a conversion, and its precision in any case.
fn parse_format(mut cursor: Cursor) -> Result<(Option<Format>, u16), Problem> {
    const MALFORMED: &str = "invalid matching format specification in expression";
    cursor.skip_blanks();
    cursor.trim_end();
    if !cursor.eat("%") {
        return Err(Problem::new(cursor.at(), MALFORMED));
    }
    let flag_at = cursor.at();
    let prefixed = cursor.eat("#");
    let precision = if cursor.eat(".") { parse_precision(&mut cursor)? } else { 0 };
    let conversion = match cursor.next_byte() {
        None => None,
        Some(b'u') => Some(Conversion::Unsigned),
        Some(b'd') => Some(Conversion::Signed),
        Some(b'x') => Some(Conversion::LowerHex),
        Some(b'X') => Some(Conversion::UpperHex),
        Some(_) => {
            return Err(Problem::new(cursor.at() - 1, "invalid format specifier in expression"));
        }
    };
    if prefixed && conversion.is_none_or(|conversion| conversion.radix() != 16) {
        return Err(Problem::new(flag_at, "alternate form only supported for hex values"));
    }
    cursor.skip_blanks();
    if !cursor.is_empty() {
        return Err(Problem::new(cursor.at(), MALFORMED));
    }
    Ok((conversion.map(|conversion| Format { conversion, precision, prefixed }), precision))
}

fn parse_precision(cursor: &mut Cursor) -> Result<u16, Problem> {
    const INVALID: &str = "invalid precision in format specifier";
    let at = cursor.at();
    match cursor.take_number() {
        Some(precision @ ..=MAX_PRECISION) => Ok(precision as u16),
        Some(_) => Err(Problem::new(at, format!("{INVALID}: the limit is {MAX_PRECISION}"))),
        None => Err(Problem::new(at, INVALID)),
    }
}

fn parse_definition<'a>(
    mut cursor: Cursor<'a>,
    names: &mut Names<'a>,
    format: Format,
    line: Option<usize>,
) -> Result<Variable<'a>, Problem> {
    cursor.skip_blanks();
    let variable = names.parse(&mut cursor)?;
    if variable.is_pseudo() {
        return Err(Problem::new(variable.at, "definition of pseudo numeric variable unsupported"));
    }
    let declared = names.define_number(variable, format, line)?;
    cursor.skip_blanks();
    if !cursor.is_empty() {
        Err(Problem::new(cursor.at(), "unexpected characters after numeric variable name"))
    } else if declared != format {
        Err(Problem::new(cursor.at(), "format different from previous variable definition"))
    } else {
        Ok(variable)
    }
}

/// A subexpression whose terms have been emitted.
#[derive(Clone, Copy)]
struct Operand<'a> {
    text: &'a [u8],
    /// The format of its variables, if it has some and they agree.
    format: Option<Format>,
    conflicted: bool,
}

struct Parser<'a, 'n> {
    cursor: Cursor<'a>,
    names: &'n mut Names<'a>,
    line: Option<usize>,
    terms: Vec<Term<'a>>,
    /// Operations on variables of different formats. An explicit format excuses them.
    conflicts: Vec<Problem>,
    /// How many parentheses are open.
    depth: usize,
    /// Where a misspelled `==` would be.
    constraint_at: Option<usize>,
}

impl<'a, 'n> Parser<'a, 'n> {
    fn new(cursor: Cursor<'a>, names: &'n mut Names<'a>, line: Option<usize>) -> Self {
        Self { cursor, names, line, terms: Vec::new(), conflicts: Vec::new(), depth: 0, constraint_at: None }
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.cursor.at(), message)
    }

    /// Reads all that is left, and returns the format that its variables imply.
    fn constrained_expression(&mut self) -> Result<Option<Format>, Problem> {
        self.cursor.skip_blanks();
        self.constraint_at = Some(self.cursor.at());
        let constrained = self.cursor.eat("==");
        self.cursor.skip_blanks();
        self.cursor.trim_end();
        match self.cursor.peek() {
            Some(_) => Ok(self.chain(b"")?.format),
            None if constrained => Err(self.problem("empty numeric expression should not have a constraint")),
            None => Ok(None),
        }
    }

    /// Reads operands joined by `+` and `-`, up to one of `closers`.
    fn chain(&mut self, closers: &[u8]) -> Result<Operand<'a>, Problem> {
        let start = self.cursor.at();
        let mut left = self.operand()?;
        loop {
            // LLVM points at the operator inside parentheses, and elsewhere at the left operand.
            let blame = if closers == b")" { self.cursor.at() } else { start };
            self.cursor.skip_blanks();
            if self.cursor.peek().is_none_or(|next| closers.contains(&next)) {
                return Ok(left);
            }
            let operator = self.operator()?;
            let right = self.operand()?;
            left = self.apply(operator, [left, right], start, blame);
        }
    }

    fn operator(&mut self) -> Result<Operator, Problem> {
        let at = self.cursor.at();
        let operator = match self.cursor.next_byte() {
            Some(b'+') => Operator::Add,
            Some(b'-') => Operator::Sub,
            _ => {
                let found = show(self.cursor.since(at));
                return Err(Problem::new(at, format!("unsupported operation '{found}'")));
            }
        };
        self.expect_operand().map(|()| operator)
    }

    fn expect_operand(&mut self) -> Result<(), Problem> {
        self.cursor.skip_blanks();
        if self.cursor.is_empty() { Err(self.problem("missing operand in expression")) } else { Ok(()) }
    }

    fn apply(
        &mut self,
        operator: Operator,
        [left, right]: [Operand<'a>; 2],
        start: usize,
        blame: usize,
    ) -> Operand<'a> {
        self.terms.push(Term::Apply(operator));
        let mut conflicted = left.conflicted || right.conflicted;
        if let (Some(first), Some(second)) = (left.format, right.format)
            && first != second
        {
            let [first, second] = [(left, first), (right, second)]
                .map(|(operand, format)| format!("'{}' ({})", show(operand.text), format.conversion));
            let message =
                format!("implicit format conflict between {first} and {second}, need an explicit format specifier");
            self.conflicts.push(Problem::new(blame, message));
            conflicted = true;
        }
        let format = left.format.or(right.format).filter(|_| !conflicted);
        Operand { text: self.cursor.since(start), format, conflicted }
    }

    fn operand(&mut self) -> Result<Operand<'a>, Problem> {
        if self.cursor.sees("(") {
            return self.nested(Self::parenthesized);
        }
        let Ok(name) = self.names.parse(&mut self.cursor) else {
            return self.literal(None);
        };
        let mut ahead = self.cursor;
        ahead.skip_blanks();
        if ahead.sees("(") { self.nested(|parser| parser.call(name)) } else { self.variable(name) }
    }

    /// Passes an opening parenthesis and runs `inside`.
    fn nested(
        &mut self,
        inside: impl FnOnce(&mut Self) -> Result<Operand<'a>, Problem>,
    ) -> Result<Operand<'a>, Problem> {
        if self.depth == MAX_NESTING {
            return Err(self.problem(format!("expression nested more than {MAX_NESTING} deep")));
        }
        self.cursor.skip_blanks();
        self.cursor.eat("(");
        self.depth += 1;
        let operand = inside(self);
        self.depth -= 1;
        operand
    }

    fn parenthesized(&mut self) -> Result<Operand<'a>, Problem> {
        self.expect_operand()?;
        let operand = self.chain(b")")?;
        let closed = self.cursor.eat(")");
        closed.then_some(operand).ok_or_else(|| self.problem("missing ')' at end of nested expression"))
    }

    fn call(&mut self, function: Variable<'a>) -> Result<Operand<'a>, Problem> {
        let name = show(function.name);
        let operator = match function.name {
            b"add" => Operator::Add,
            b"sub" => Operator::Sub,
            b"mul" => Operator::Mul,
            b"div" => Operator::Div,
            b"max" => Operator::Max,
            b"min" => Operator::Min,
            _ => {
                return Err(Problem::new(function.at, format!("call to undefined function '{name}'")));
            }
        };
        match self.arguments()?.as_slice() {
            &[left, right] => Ok(self.apply(operator, [left, right], function.at, self.cursor.at())),
            given => {
                let message = format!("function '{name}' takes 2 arguments but {} given", given.len());
                Err(Problem::new(function.at, message))
            }
        }
    }

    fn arguments(&mut self) -> Result<Vec<Operand<'a>>, Problem> {
        let mut arguments = Vec::new();
        self.cursor.skip_blanks();
        let mut more = !self.cursor.sees(")");
        while more && !self.cursor.is_empty() {
            if self.cursor.sees(",") || self.cursor.sees(")") {
                return Err(self.problem("missing argument"));
            }
            arguments.push(self.chain(b",)")?);
            more = self.cursor.eat(",");
            self.cursor.skip_blanks();
        }
        let closed = self.cursor.eat(")");
        closed.then_some(arguments).ok_or_else(|| self.problem("missing ')' at end of call expression"))
    }

    fn variable(&mut self, variable: Variable<'a>) -> Result<Operand<'a>, Problem> {
        if variable.is_pseudo() && variable.name != b"@LINE" {
            let message = format!("invalid pseudo numeric variable '{}'", show(variable.name));
            return Err(Problem::new(variable.at, message));
        }
        let format = self.names.use_number(variable, self.line)?;
        self.terms.push(match self.line {
            Some(line) if variable.is_pseudo() => Term::Constant(line.into()),
            _ => Term::Variable(variable),
        });
        Ok(Operand { text: variable.name, format: Some(format), conflicted: false })
    }

    /// Reads a number in the given radix, or in the one that its prefix names.
    fn literal(&mut self, radix: Option<u32>) -> Result<Operand<'a>, Problem> {
        let start = self.cursor.at();
        let negative = self.cursor.eat("-");
        let magnitude_at = self.cursor.at();
        let radix = radix.unwrap_or_else(|| take_radix(&mut self.cursor));
        let ended = self.cursor.is_empty();
        let magnitude = read_digits(self.cursor.take_while(|byte| char::from(byte).is_digit(radix)), radix);
        if ended || self.cursor.at() == magnitude_at {
            let doubt = if self.constraint_at == Some(start) { "matching constraint or " } else { "" };
            return Err(Problem::new(start, format!("invalid {doubt}operand format")));
        }
        self.terms.push(Term::Constant(if negative { -magnitude } else { magnitude }));
        Ok(Operand { text: self.cursor.since(start), format: None, conflicted: false })
    }
}

fn take_radix(cursor: &mut Cursor) -> u32 {
    let (radix, prefix) = match cursor.rest() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', b'o', ..] => (8, 2),
        [b'0', b'0'..=b'9', ..] => (8, 1),
        _ => (10, 0),
    };
    cursor.take(prefix);
    radix
}
