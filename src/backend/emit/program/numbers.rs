//! The bits of IR literals.

use smallvec::{SmallVec, smallvec};

use crate::backend::emit::statement::Datum;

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
    for (index, digit) in digits.chars().enumerate() {
        // A word holds 19 digits.
        let used = words.len().min(index / 19 + 1);
        multiply_and_add(&mut words[..used], 10, digit.to_digit(10)?);
    }
    if literal.starts_with('-') {
        for word in words.iter_mut() {
            *word = !*word;
        }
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
