//! IR integer and floating-point literals, respelled as llc prints them.

use std::borrow::Cow;

use crate::ir::names;

pub const FLOAT_TYPES: [&str; 7] = ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"];

/// `None` if `literal` is not a value of type `ty`.
pub fn scalar(ty: &str, literal: &str) -> Option<String> {
    if let Some(bits) = ty.strip_prefix('i') {
        return integer(bits.parse().ok().filter(|&bits| bits > 0)?, literal);
    }
    let value = match literal.strip_prefix("0x") {
        Some(digits) if digits.starts_with(['H', 'K', 'L', 'M', 'R']) => {
            return Some(format!("0x{}", digits.to_uppercase()));
        }
        Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        None => literal.parse().ok()?,
    };
    let is_single = value.is_nan() || f64::from(value as f32) == value;
    let single = (value as f32).to_bits();
    match ty {
        "double" => Some(decimal_or_bits(value)),
        "float" => is_single.then(|| decimal_or_bits(value)),
        "bfloat" => (is_single && single & 0xffff == 0).then(|| format!("0xR{:04X}", single >> 16)),
        "half" => half_bits(value).map(|bits| format!("0xH{bits:04X}")),
        _ => None,
    }
}

fn integer(bits: u32, literal: &str) -> Option<String> {
    let value = match literal {
        "true" | "false" => return (bits == 1).then(|| literal.to_string()),
        _ if bits > 128 => return Some(literal.to_string()),
        _ => literal.parse::<i128>().or_else(|_| literal.parse::<u128>().map(|value| value as i128)).ok()?,
    };
    let signed = value << (128 - bits) >> (128 - bits);
    Some(if bits == 1 { (signed != 0).to_string() } else { signed.to_string() })
}

/// Six significant digits, if they are enough to give the value back.
fn decimal_or_bits(value: f64) -> String {
    let short = format!("{value:.5e}");
    match short.split_once('e').filter(|_| short.parse() == Ok(value) && !is_cut_short(value)) {
        Some((digits, exponent)) => format!("{digits}0e{:+03}", exponent.parse::<i32>().unwrap_or(0)),
        None => format!("0x{:X}", value.to_bits()),
    }
}

/// llc drops the decimal digits past about twenty bits before it rounds. Where that leaves no seventh digit, a
/// value just below a short decimal, as the double nearest to 0.999 is, does not round up to it.
fn is_cut_short(value: f64) -> bool {
    let exact = format!("{:.800e}", value.abs());
    let digits = exact.split('e').next().unwrap_or("").replace('.', "");
    let significant = digits.trim_end_matches('0');
    let Some(leading) = significant.get(..15).and_then(|first| first.parse::<f64>().ok()) else { return false };
    let bits = (leading.log2() + (significant.len() - 15) as f64 * std::f64::consts::LOG2_10) as usize + 1;
    significant.len() - (bits - 20) * 59 / 196 <= 6 && significant[6..].starts_with('9')
}

/// `None` unless a half holds `value` exactly.
fn half_bits(value: f64) -> Option<u16> {
    let sign = u16::from(value.is_sign_negative()) << 15;
    if !value.is_finite() {
        return Some(sign | 0x7c00 | (value.to_bits() >> 42) as u16 & 0x3ff);
    }
    let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(-14);
    let steps = value.abs() * 2_f64.powi(10 - exponent);
    (exponent <= 15 && steps.fract() == 0.0).then(|| sign | ((((exponent + 14) as u16) << 10) + steps as u16))
}

/// A constant-pool entry, with the alignment of its type where that is plain. `None` if it starts with no type.
pub fn constant(text: Cow<'_, str>) -> Option<(Cow<'_, str>, Option<u64>)> {
    let (ty, literal) = text.split_once(' ').unwrap_or((&text, ""));
    let bytes = match ty {
        "i8" => 1,
        "i16" | "half" | "bfloat" => 2,
        "i32" | "float" => 4,
        "i64" | "double" => 8,
        _ => {
            let is_integer = ty.strip_prefix('i').is_some_and(|bits| names::is_number(bits.trim_end_matches('*')));
            let is_type =
                is_integer || FLOAT_TYPES.contains(&ty) || ty == "ptr" || ty.starts_with(['<', '[', '{', '%']);
            return is_type.then_some((text, None));
        }
    };
    let respelled = scalar(ty, literal.trim()).map(|value| format!("{ty} {value}").into());
    Some((respelled.unwrap_or(text), Some(bytes)))
}
