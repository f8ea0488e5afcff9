//! Numeric formats and expressions. Arithmetic is exact up to [`MAX_BITS`].

use std::fmt;

use num_bigint::{BigInt, Sign};

use crate::source::Problem;
use crate::variables::{Value, Values, Variable};

const MAX_BITS: u64 = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Conversion {
    #[default]
    Unsigned,
    Signed,
    LowerHex,
    UpperHex,
}

/// How a number is written: `%#.8x` and the like.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Format {
    pub conversion: Conversion,
    /// The least number of digits.
    pub precision: u16,
    /// Whether `0x` comes first. Only for hexadecimal.
    pub prefixed: bool,
}

impl Conversion {
    pub fn radix(self) -> u32 {
        match self {
            Self::Unsigned | Self::Signed => 10,
            Self::LowerHex | Self::UpperHex => 16,
        }
    }
}

impl fmt::Display for Conversion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Unsigned => "%u",
            Self::Signed => "%d",
            Self::LowerHex => "%x",
            Self::UpperHex => "%X",
        })
    }
}

impl Format {
    fn prefix(self) -> &'static str {
        if self.prefixed { "0x" } else { "" }
    }

    /// A regular expression for any number in this format.
    pub fn wildcard(self) -> String {
        let (sign, letters) = match self.conversion {
            Conversion::Unsigned => ("", ""),
            Conversion::Signed => ("-?", ""),
            Conversion::LowerHex => ("", "a-f"),
            Conversion::UpperHex => ("", "A-F"),
        };
        let (prefix, digit) = (self.prefix(), format!("[0-9{letters}]"));
        match self.precision {
            0 => format!("{sign}{prefix}{digit}+"),
            least => format!("{sign}{prefix}([1-9{letters}]{digit}*)?{digit}{{{least}}}"),
        }
    }

    /// `None` if the value is negative and the format has no sign.
    fn write(self, value: &BigInt) -> Option<String> {
        let sign = match value.sign() {
            Sign::Minus if self.conversion != Conversion::Signed => return None,
            Sign::Minus => "-",
            _ => "",
        };
        let mut digits = value.magnitude().to_str_radix(self.conversion.radix());
        if self.conversion == Conversion::UpperHex {
            digits.make_ascii_uppercase();
        }
        Some(format!("{sign}{}{digits:0>width$}", self.prefix(), width = self.precision.into()))
    }

    /// The value of a text that matched this format.
    pub fn read(self, text: &[u8]) -> BigInt {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let magnitude = read_digits(&unsigned[self.prefix().len()..], self.conversion.radix());
        if unsigned.len() < text.len() { -magnitude } else { magnitude }
    }
}

/// The value of some digits. Far too many give some value that overflows when it is used.
pub fn read_digits(digits: &[u8], radix: u32) -> BigInt {
    let zeros = digits.iter().take_while(|&&digit| digit == b'0').count();
    let significant = &digits[zeros..];
    if significant.len() as u64 > MAX_BITS {
        return BigInt::from(1) << MAX_BITS;
    }
    BigInt::parse_bytes(significant, radix).unwrap_or_default()
}

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
}

impl Operator {
    fn apply(self, left: BigInt, right: BigInt) -> Option<BigInt> {
        Some(match self {
            Self::Add => left + right,
            Self::Sub => left - right,
            Self::Mul => left * right,
            Self::Div => left.checked_div(&right)?,
            Self::Max => left.max(right),
            Self::Min => left.min(right),
        })
    }
}

pub enum Term<'a> {
    Constant(BigInt),
    Variable(Variable<'a>),
    Apply(Operator),
}

pub struct Expression<'a> {
    /// A whole expression in postfix order.
    pub terms: Vec<Term<'a>>,
    pub format: Format,
    /// Where an overflow is reported.
    pub at: usize,
}

impl Expression<'_> {
    /// The value, or every undefined variable and overflow on the way to it.
    pub fn evaluate(&self, values: &Values) -> Result<BigInt, Vec<Problem>> {
        let (mut stack, mut problems) = (Vec::<Option<BigInt>>::new(), Vec::new());
        for term in &self.terms {
            let result = match term {
                Term::Constant(value) => Ok(value.clone()),
                Term::Variable(variable) => match values.get(*variable) {
                    Some(Value::Number(value)) => Ok(value.clone()),
                    _ => Err(variable.undefined()),
                },
                Term::Apply(operator) => {
                    let (Some(right), Some(left)) = (stack.pop().flatten(), stack.pop().flatten()) else {
                        stack.push(None);
                        continue;
                    };
                    operator.apply(left, right).ok_or_else(|| self.overflow())
                }
            };
            let result = result.and_then(|value| self.bounded(value));
            stack.push(result.map_err(|problem| problems.push(problem)).ok());
        }
        stack.pop().flatten().ok_or(problems)
    }

    /// The value as it must appear in the input.
    pub fn text(&self, values: &Values) -> Result<String, Vec<Problem>> {
        self.format.write(&self.evaluate(values)?).ok_or_else(|| self.overflow().into())
    }

    fn bounded(&self, value: BigInt) -> Result<BigInt, Problem> {
        if value.bits() <= MAX_BITS { Ok(value) } else { Err(self.overflow()) }
    }

    fn overflow(&self) -> Problem {
        Problem::new(self.at, "unable to substitute variable or numeric expression: overflow error")
    }
}
