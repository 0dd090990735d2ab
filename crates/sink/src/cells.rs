//! From the envelope's values to staged ones.

use num_bigint::BigInt;
use skidway_core::Kind;
use skidway_envelope::{Malformed, Value};
use skidway_warehouse::Cell;

/// Room for MySQL's 65 digits.
const MAX_DECIMAL_BYTES: usize = 28;

pub(crate) fn cell(kind: Kind, value: Value<'_>) -> Result<Cell<'_>, Malformed> {
    Ok(match (value, kind) {
        (Value::Null, _) => Cell::Null,
        (Value::Long(bits), Kind::Bit) => Cell::text(bits.cast_unsigned().to_string()),
        (Value::Long(number), _) => Cell::Int(number),
        (Value::Float(number), _) => Cell::Float(number.into()),
        (Value::Double(number), _) => Cell::Float(number),
        (Value::Text(text), _) => Cell::text(text),
        (Value::Decimal(bytes), Kind::Decimal { scale, .. })
            if bytes.len() <= MAX_DECIMAL_BYTES =>
        {
            Cell::text(decimal_text(bytes, scale.into()))
        }
        (Value::Decimal(_), _) => return Err(Malformed("a decimal is longer than any in MySQL")),
        (Value::Vector(floats), _) => {
            let floats: Vec<_> =
                floats.iter().map(|&bytes| format!("{:e}", f32::from_le_bytes(bytes))).collect();
            Cell::text(format!("[{}]", floats.join(",")))
        }
    })
}

/// As MySQL prints it: every digit of the scale, and one zero at most before the point.
fn decimal_text(unscaled: &[u8], scale: usize) -> String {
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

    #[test]
    fn the_top_bit_of_a_bit_column_is_no_sign() {
        assert_eq!(cell(Kind::Bit, Value::Long(-1)), Ok(Cell::text("18446744073709551615")));
    }
}
