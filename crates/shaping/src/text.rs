//! Values as text. A stored format: it is what `convert: text` writes, and what a hash is made of.

use std::borrow::Cow;

use chrono::{DateTime, Datelike};
use skidway_config::Conversion;
use skidway_core::Kind;
use skidway_envelope::{InvalidDate, Row, Value, decimal_text, time_text};

const DAY_MICROS: i64 = 86_400_000_000;

/// A field of a row that the extractor has made.
pub(crate) fn value_at(row: &Row, index: usize, kind: Kind) -> Value<'_> {
    Value::decode(kind, row.field(index)).expect("a row has the kinds of its layout")
}

/// None for NULL. Binary is hex, unless the conversion makes a UUID of it.
pub(crate) fn text_at(
    row: &Row,
    index: usize,
    kind: Kind,
    conversion: Conversion,
) -> Option<Cow<'_, str>> {
    Some(Cow::Owned(match (value_at(row, index, kind), kind) {
        (Value::Null, _) => moment(kind, row.invalid_date_at(index)?),
        (Value::Text(text), _) => {
            return Some(uuid(text, conversion).map_or(text.into(), Cow::Owned));
        }
        (Value::Long(bits), Kind::Bit) => bits.cast_unsigned().to_string(),
        (Value::Long(micros), Kind::Time) => time_text(micros),
        (Value::Long(micros), Kind::Date | Kind::Datetime | Kind::Timestamp) => {
            moment(kind, date_of(micros)?)
        }
        (Value::Long(number), _) => number.to_string(),
        (Value::Float(number), _) => number.to_string(),
        (Value::Double(number), _) => number.to_string(),
        (Value::Decimal(bytes), Kind::Decimal { scale, .. }) => decimal_text(bytes, scale.into()),
        (Value::Decimal(bytes), _) => hex::encode(bytes),
        (Value::Vector(floats), _) => {
            let floats = floats.iter().map(|&bytes| f32::from_le_bytes(bytes).to_string());
            format!("[{}]", Vec::from_iter(floats).join(","))
        }
    }))
}

/// The parts of a valid date, in the form that an invalid one has.
pub(crate) fn date_of(micros: i64) -> Option<InvalidDate> {
    let date = DateTime::from_timestamp_micros(micros)?;
    let (year, month, day) = (date.year() as u16, date.month() as u8, date.day() as u8);
    Some(InvalidDate { year, month, day, micros: micros.rem_euclid(DAY_MICROS) })
}

/// A fraction of zero is left out, so that more digits in MySQL change no text.
fn moment(kind: Kind, InvalidDate { year, month, day, micros }: InvalidDate) -> String {
    let date = format!("{year:04}-{month:02}-{day:02}");
    if kind == Kind::Date { date } else { format!("{date} {}", time_text(micros)) }
}

/// For each of a UUID's first eight bytes, where it is stored. The rest are always in order.
pub(crate) fn byte_order(conversion: Conversion) -> Option<[usize; 8]> {
    match conversion {
        Conversion::Uuid => Some([0, 1, 2, 3, 4, 5, 6, 7]),
        Conversion::UuidSwapped => Some([4, 5, 6, 7, 2, 3, 0, 1]),
        Conversion::UuidMicrosoft => Some([3, 2, 1, 0, 5, 4, 7, 6]),
        Conversion::Boolean | Conversion::Text | Conversion::None => None,
    }
}

/// None unless there are 16 bytes.
fn uuid(hex: &str, conversion: Conversion) -> Option<String> {
    let order = byte_order(conversion).filter(|_| hex.len() == 32)?;
    let mut text = String::with_capacity(36);
    for (index, stored) in order.into_iter().chain(8..16).enumerate() {
        text.extend([4, 6, 8, 10].contains(&index).then_some('-'));
        text += &hex[2 * stored..2 * stored + 2];
    }
    Some(text)
}

/// The bytes that a binary value's text was made of.
pub(crate) fn stored_bytes(text: &str, conversion: Conversion) -> Option<Vec<u8>> {
    let shown = hex::decode(text.replace('-', "")).ok()?;
    let mut stored = shown.clone();
    let order = byte_order(conversion).filter(|_| shown.len() == 16);
    order.into_iter().flatten().zip(shown).for_each(|(place, byte)| stored[place] = byte);
    Some(stored)
}
