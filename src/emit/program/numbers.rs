//! The bits of IR literals, and floating-point numbers as llc's comments show them.

use smallvec::{SmallVec, smallvec};

use crate::emit::statement::Datum;

/// The 64-bit words of an integer of `bits`, the lowest first.
pub fn integer(bits: u64, literal: &str) -> Option<SmallVec<[u64; 2]>> {
    let digits = match literal {
        "true" => "1",
        "false" => "0",
        _ => Some(literal.strip_prefix('-').unwrap_or(literal)).filter(|digits| !digits.is_empty())?,
    };
    let mut words: SmallVec<[u64; 2]> = smallvec![0; bits.div_ceil(64) as usize];
    let multiply_and_add = |words: &mut [u64], factor: u128, addend: u32| {
        words.iter_mut().fold(u128::from(addend), |carry, word| {
            let product = u128::from(*word) * factor + carry;
            *word = product as u64;
            product >> 64
        });
    };
    for digit in digits.chars() {
        multiply_and_add(&mut words, 10, digit.to_digit(10)?);
    }
    if literal.starts_with('-') {
        words.iter_mut().for_each(|word| *word = !*word);
        multiply_and_add(&mut words, 1, 1);
    }
    *words.last_mut()? &= u64::MAX >> (bits.next_multiple_of(64) - bits);
    Some(words)
}

/// The pieces of a literal of type `ty`, with the padding after them.
pub fn float(ty: &'static str, literal: &str) -> Option<SmallVec<[Datum; 1]>> {
    let piece = |size: u8, bits: u64| Datum::Float { size, bits, ty };
    let hex = |prefix: &str| u128::from_str_radix(literal.strip_prefix(prefix)?, 16).ok();
    let double = || hex("0x").map(|bits| bits as u64).or_else(|| literal.parse().ok().map(f64::to_bits));
    Some(match ty {
        "double" => smallvec![piece(8, double()?)],
        "float" => smallvec![piece(4, single(double()?).into())],
        "half" => smallvec![piece(2, hex("0xH")? as u16 as u64)],
        "bfloat" => smallvec![piece(2, hex("0xR")? as u16 as u64)],
        "fp128" => hex("0xL").map(|bits| smallvec![piece(8, (bits >> 64) as u64), piece(8, bits as u64)])?,
        _ => {
            let bits = hex("0xK")?;
            smallvec![piece(8, bits as u64), piece(2, (bits >> 64) as u16 as u64), Datum::Fill { count: 6, byte: 0 }]
        }
    })
}

/// A `float` is written as the equal double. A NaN keeps its payload, which a conversion may not.
fn single(double: u64) -> u32 {
    let value = f64::from_bits(double);
    if value.is_nan() {
        (double >> 32) as u32 & 0xff80_0000 | (double >> 29) as u32 & 0x7f_ffff
    } else {
        (value as f32).to_bits()
    }
}

/// All the digits that the type can need. With up to `most_zeros` of padding there is no exponent.
/// `None` for the types that are wider than a double.
pub fn decimal(ty: &str, bits: u64, most_zeros: i32) -> Option<String> {
    let (value, precision) = match ty {
        "double" => (f64::from_bits(bits), 17),
        "float" => (f32::from_bits(bits as u32).into(), 9),
        "bfloat" => (f32::from_bits((bits as u32) << 16).into(), 4),
        "half" => (half(bits), 5),
        _ => return None,
    };
    let sign = if value.is_sign_negative() { "-" } else { "" };
    if !value.is_finite() {
        return Some(if value.is_nan() { "NaN".into() } else { format!("{}Inf", if value < 0.0 { '-' } else { '+' }) });
    }
    let rounded = format!("{:.*e}", precision as usize - 1, value.abs()).replace('.', "");
    let (digits, exponent) = rounded.split_once('e')?;
    let (digits, exponent) = (&digits[..digits.trim_end_matches('0').len().max(1)], exponent.parse::<i32>().ok()?);
    let whole = exponent + 1;
    let zeros = (whole - digits.len() as i32).max(-exponent);
    Some(if most_zeros == 0 || zeros > most_zeros || whole > precision {
        format!("{sign}{}.{:0<1}E{exponent:+}", &digits[..1], &digits[1..])
    } else if whole <= 0 {
        format!("{sign}0.{}{digits}", "0".repeat(-whole as usize))
    } else if let Some((before, after)) = digits.split_at_checked(whole as usize).filter(|(_, after)| !after.is_empty())
    {
        format!("{sign}{before}.{after}")
    } else {
        format!("{sign}{digits:0<0$}", whole as usize)
    })
}

fn half(bits: u64) -> f64 {
    let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 0x3ff) as f64);
    let magnitude = match exponent {
        0 => fraction * 2_f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}
