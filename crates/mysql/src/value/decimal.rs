//! DECIMAL, between MySQL's packed form, text, and Avro's two's complement.

use skidway_envelope::Row;

use crate::wire::{Damage, Reader};

const MAX_PRECISION: u8 = 65;
/// MySQL packs nine digits into four bytes, and fewer into as few as hold them.
const GROUP_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

/// A column's value without its decimal point, in 256 bits, lowest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Unscaled {
    magnitude: [u64; 4],
    negative: bool,
}

/// How many bytes a packed value takes.
pub(crate) fn packed_size(precision: u8, scale: u8) -> Result<usize, Damage> {
    let whole = precision.checked_sub(scale).filter(|_| precision > 0);
    let whole = whole.ok_or(Damage("a DECIMAL has an impossible precision"))?;
    let size = |digits: u8| usize::from(digits / 9) * 4 + GROUP_BYTES[usize::from(digits % 9)];
    Ok(size(whole) + size(scale))
}

/// Visits each group's value and count of digits, highest first. Returns whether it is negative.
#[inline]
fn unpack(
    reader: &mut Reader<'_>,
    precision: u8,
    scale: u8,
    mut visit: impl FnMut(u32, u8),
) -> Result<bool, Damage> {
    let mut bytes = Reader(reader.take(packed_size(precision, scale)?)?);
    // The first bit is set for a positive number, and a negative one has every bit inverted.
    let negative = bytes.0.first().is_some_and(|byte| byte & 0x80 == 0);
    let mut sign_bit = 0x80;
    let mut group = |digits: u8| {
        let width = GROUP_BYTES[usize::from(digits)];
        if width == 0 {
            return Ok(());
        }
        let mut value = bytes.big(width)? ^ std::mem::take(&mut sign_bit) << (8 * (width - 1));
        if negative {
            value ^= (1 << (8 * width)) - 1;
        }
        if value >= 10_u64.pow(digits.into()) {
            return Err(Damage("a DECIMAL has an impossible digit"));
        }
        visit(value as u32, digits);
        Ok(())
    };
    let whole = precision - scale;
    group(whole % 9)?;
    (0..whole / 9 + scale / 9).try_for_each(|_| group(9))?;
    group(scale % 9)?;
    Ok(negative)
}

/// Prints a packed value with all the digits of its scale, as MySQL does inside JSON.
pub(crate) fn print_packed(
    reader: &mut Reader<'_>,
    precision: u8,
    scale: u8,
    out: &mut Vec<u8>,
) -> Result<(), Damage> {
    let mut digits = [b'0'; 256];
    let mut length = 0;
    let negative = unpack(reader, precision, scale, |mut value, count| {
        let start = length;
        length += usize::from(count);
        for digit in digits[start..length].iter_mut().rev() {
            *digit = b'0' + (value % 10) as u8;
            value /= 10;
        }
    })?;
    let (whole, fraction) = digits[..length].split_at(usize::from(precision - scale));
    if negative {
        out.push(b'-');
    }
    match whole.iter().position(|&digit| digit != b'0') {
        Some(first) => out.extend_from_slice(&whole[first..]),
        None => out.push(b'0'),
    }
    if !fraction.is_empty() {
        out.push(b'.');
        out.extend_from_slice(fraction);
    }
    Ok(())
}

impl Unscaled {
    #[inline]
    pub fn unpack(reader: &mut Reader<'_>, precision: u8, scale: u8) -> Result<Self, Damage> {
        let mut number = Self::default();
        let append = |value, digits| number.append(value, digits);
        number.negative = unpack(reader, precision, scale, append)?;
        Ok(number)
    }

    /// Plain digits only, and None unless the type holds them without rounding.
    pub fn parse(text: &[u8], precision: u8, scale: u8) -> Option<Self> {
        let (negative, text) = match text {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let mut parts = text.splitn(2, |&byte| byte == b'.');
        let (mut whole, mut fraction) = (parts.next()?, parts.next().unwrap_or_default());
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let padding = usize::from(scale).checked_sub(fraction.len())?;
        if whole.len() + usize::from(scale) > usize::from(precision.min(MAX_PRECISION)) {
            return None;
        }
        let mut number = Self { negative, ..Self::default() };
        for digits in whole.chunks(9).chain(fraction.chunks(9)) {
            let value = digits
                .iter()
                .try_fold(0, |value, &digit| Some(value * 10 + char::from(digit).to_digit(10)?))?;
            number.append(value, digits.len() as u8);
        }
        (0..padding).for_each(|_| number.append(0, 1));
        Some(number)
    }

    pub fn from_avro(bytes: &[u8]) -> Option<Self> {
        let negative = *bytes.first()? >= 0x80;
        let mut wide = [if negative { 0xff } else { 0 }; 32];
        wide[32_usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
        let mut magnitude = [0; 4];
        for (limb, bytes) in magnitude.iter_mut().rev().zip(wide.as_chunks().0) {
            *limb = u64::from_be_bytes(*bytes);
        }
        if negative {
            negate(&mut magnitude);
        }
        Some(Self { magnitude, negative })
    }

    #[inline]
    fn append(&mut self, value: u32, digits: u8) {
        let factor = u128::from(10_u32.pow(digits.into()));
        let mut carry = u128::from(value);
        for limb in &mut self.magnitude {
            carry += u128::from(*limb) * factor;
            *limb = carry as u64;
            carry >>= 64;
        }
    }

    #[inline]
    pub fn write(mut self, row: &mut Row) {
        if self.negative {
            negate(&mut self.magnitude);
        }
        let mut bytes = [[0; 8]; 4];
        for (bytes, limb) in bytes.iter_mut().rev().zip(self.magnitude) {
            *bytes = limb.to_be_bytes();
        }
        // The shortest form keeps one of the leading bits that repeat the sign.
        let sign = (self.magnitude[3] as i64 >> 63) as u64;
        let mut repeats = 0;
        for limb in self.magnitude.iter().rev() {
            repeats += (limb ^ sign).leading_zeros() as usize;
            if *limb != sign {
                break;
            }
        }
        row.bytes(&bytes.as_flattened()[(repeats - 1) / 8..]);
    }

    pub fn to_text(mut self, scale: u8) -> String {
        let scale = usize::from(scale);
        let mut reversed = Vec::new();
        while self.magnitude != [0; 4] || reversed.len() <= scale {
            let mut remainder = 0;
            for limb in self.magnitude.iter_mut().rev() {
                remainder = remainder << 64 | u128::from(*limb);
                *limb = (remainder / 10) as u64;
                remainder %= 10;
            }
            reversed.push(char::from(b'0' + remainder as u8));
        }
        if scale > 0 {
            reversed.insert(scale, '.');
        }
        reversed.extend(self.negative.then_some('-'));
        reversed.iter().rev().collect()
    }
}

#[inline]
fn negate(limbs: &mut [u64; 4]) {
    let mut carry = true;
    for limb in limbs {
        (*limb, carry) = (!*limb).overflowing_add(carry.into());
    }
}

#[cfg(test)]
mod tests {
    use skidway_core::Kind;
    use skidway_envelope::Value;

    use super::*;

    fn avro(number: Unscaled) -> Vec<u8> {
        let mut row = Row::default();
        number.write(&mut row);
        let (precision, scale) = (65, 0);
        match Value::decode(Kind::Decimal { precision, scale }, row.field(0)) {
            Ok(Value::Decimal(bytes)) => bytes.to_vec(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn avro_bytes_are_the_shortest_twos_complement() {
        for (text, bytes) in [
            ("0", &[0][..]),
            ("-0.00", &[0]),
            ("1.27", &[0x7f]),
            ("1.28", &[0, 0x80]),
            ("-1.28", &[0x80]),
            ("-1.29", &[0xff, 0x7f]),
            ("-.01", &[0xff]),
        ] {
            assert_eq!(avro(Unscaled::parse(text.as_bytes(), 5, 2).unwrap()), bytes);
        }
    }

    #[test]
    fn text_survives_a_trip_through_avro() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (whole, scale) = (rng.usize(0..35), rng.u8(1..=30));
            let sign = if rng.bool() { "-" } else { "" };
            let mut digits = |count| (0..count).map(|_| rng.digit(10)).collect::<String>();
            let text = format!("{sign}1{}.{}", digits(whole), digits(scale.into()));
            let number = Unscaled::parse(text.as_bytes(), 65, scale).unwrap();
            assert_eq!(Unscaled::from_avro(&avro(number)).unwrap().to_text(scale), text);
        }
    }

    #[test]
    fn the_packed_form_is_mysqls() {
        // The example in MySQL's strings/decimal.cc.
        let packed = [0x7e, 0xf2, 0x04, 0xc7, 0x2d, 0xfb, 0x2d];
        let number = Unscaled::unpack(&mut Reader(&packed), 14, 4).unwrap();
        assert_eq!(number.to_text(4), "-1234567890.1234");
        assert!(Unscaled::unpack(&mut Reader(&[0xff]), 2, 0).is_err());
        assert!(Unscaled::unpack(&mut Reader(&packed), 2, 3).is_err());
    }

    #[test]
    fn what_would_be_rounded_or_clipped_is_refused() {
        for text in ["1.234", "1000", "", ".", "-", "1e2", "1.2.3"] {
            assert_eq!(Unscaled::parse(text.as_bytes(), 5, 2), None, "{text}");
        }
    }
}
