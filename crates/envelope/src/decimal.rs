use num_bigint::BigInt;

/// As MySQL prints it: every digit of the scale, and one zero at most before the point.
pub fn decimal_text(unscaled: &[u8], scale: usize) -> String {
    let number = BigInt::from_signed_bytes_be(unscaled);
    let sign = if number < BigInt::ZERO { "-" } else { "" };
    let mut text = format!("{sign}{:0>width$}", number.magnitude().to_string(), width = scale + 1);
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
    }
}
