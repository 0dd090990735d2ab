use num_bigint::BigInt;

/// As MySQL prints it: every digit of the scale, and one zero at most before the point.
pub fn decimal_text(unscaled: &[u8], scale: usize) -> String {
    let mut text = String::with_capacity(scale + 2 * unscaled.len() + 8);
    let mut spell = |digits: &str| {
        let magnitude = digits.trim_start_matches('-');
        text.push_str(&digits[..digits.len() - magnitude.len()]);
        text.extend(std::iter::repeat_n('0', (scale + 1).saturating_sub(magnitude.len())));
        text.push_str(magnitude);
    };
    match unscaled {
        [first, rest @ ..] if rest.len() < 8 => {
            let append = |number: i64, &byte: &u8| number << 8 | i64::from(byte);
            spell(itoa::Buffer::new().format(rest.iter().fold(first.cast_signed().into(), append)));
        }
        _ => spell(&BigInt::from_signed_bytes_be(unscaled).to_string()),
    }
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_spelled_as_mysql_spells_them() {
        assert_eq!(decimal_text(&[0x00, 0xb2, 0x2c], 2), "456.12");
        assert_eq!(decimal_text(&[0xff], 3), "-0.001");
        assert_eq!(decimal_text(&[0x00], 2), "0.00");
        assert_eq!(decimal_text(&[0x80], 0), "-128");
        assert_eq!(decimal_text(&i64::MIN.to_be_bytes(), 19), "-0.9223372036854775808");
        assert_eq!(decimal_text(&[0, 0x80, 0, 0, 0, 0, 0, 0, 0], 1), "922337203685477580.8");
    }
}
