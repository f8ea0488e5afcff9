//! Floating-point numbers as llc's comments show them.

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
