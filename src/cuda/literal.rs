//! The values of C's literals, typed as C types them under LP64.

use crate::model::{Literal, Scalar};

pub fn parse(text: &str) -> Option<Literal> {
    if let Ok(truth) = text.parse() {
        Some(Literal::Bool(truth))
    } else if text.ends_with('"') {
        Some(Literal::Text(string(text).into()))
    } else if let Some(open) = text.strip_suffix('\'') {
        let character = unescape(open.split_once('\'')?.1).chars().next()?;
        Some(Literal::Int(character.into(), Some(Scalar::I8)))
    } else {
        number(&text.replace('\'', "").to_ascii_lowercase())
    }
}

/// What a string literal holds.
pub fn string(text: &str) -> String {
    let (prefix, rest) = text.split_once('"').unwrap_or_default();
    if prefix.ends_with('R') {
        let inside = rest.split_once('(').and_then(|(_, inside)| inside.rsplit_once(')'));
        return inside.unwrap_or_default().0.to_owned();
    }
    unescape(rest.strip_suffix('"').unwrap_or(rest))
}

fn unescape(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        result.push_str(plain);
        let (radix, digits, most) = escape.strip_prefix('x').map_or((8, escape, 3), |digits| (16, digits, 2));
        let length = digits.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        if let Ok(code) = u8::from_str_radix(&digits[..length], radix) {
            result.push(code.into());
            rest = &digits[length..];
            continue;
        }
        let mut characters = escape.chars();
        result.extend(characters.next().map(|letter| match letter {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            other => other,
        }));
        rest = characters.as_str();
    }
    result + rest
}

fn number(text: &str) -> Option<Literal> {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x', ..] if text.contains('p') => return float(&text[2..], hexadecimal_float),
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', b'b', ..] => (2, &text[2..]),
        _ if text.contains(['.', 'e']) => return float(text, |digits| digits.parse().ok()),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let (digits, suffix) = digits.split_at(digits.trim_end_matches(['u', 'l', 'z']).len());
    let value = u64::from_str_radix(digits, radix).ok()?;
    let (unsigned, long) = (suffix.contains('u'), suffix.contains(['l', 'z']));
    let scalar = match value {
        ..=0x7fff_ffff if !long && !unsigned => Scalar::I32,
        ..=0xffff_ffff if !long && (unsigned || radix != 10) => Scalar::U32,
        ..=0x7fff_ffff_ffff_ffff if !unsigned => Scalar::I64,
        _ => Scalar::U64,
    };
    Some(Literal::Int(value, Some(scalar)))
}

fn float(text: &str, value: fn(&str) -> Option<f64>) -> Option<Literal> {
    use Scalar::{BF16, F16, F32, F64};
    let suffixes = [("bf16", BF16), ("f16", F16), ("f32", F32), ("f64", F64), ("f", F32), ("l", F64), ("", F64)];
    let (digits, scalar) = suffixes.iter().find_map(|(suffix, scalar)| Some((text.strip_suffix(suffix)?, *scalar)))?;
    Some(Literal::Float(value(digits)?, Some(scalar)))
}

fn hexadecimal_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = whole.chars().chain(fraction.chars());
    let value = digits.try_fold(0.0, |value, digit| Some(value * 16.0 + f64::from(digit.to_digit(16)?)))?;
    Some(value * (exponent.parse::<f64>().ok()? - 4.0 * fraction.len() as f64).exp2())
}
