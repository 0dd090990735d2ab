//! Values as Google's Datastream-to-BigQuery template writes them. Pure.

use skidway_core::{Kind, Millis, Style};
use skidway_envelope::{Envelope, Operation, time_text};
use skidway_warehouse::Cell;

/// A field's cell, for the column that [`Style::Dataflow`] gives it. None if that
/// cannot hold it.
pub(crate) fn respell(kind: Kind, cell: Cell<'_>) -> Option<Cell<'_>> {
    Some(match (kind, cell) {
        (Kind::Int { .. }, Cell::Text(digits)) => Cell::Int(digits.parse().ok()?),
        (Kind::Bit, Cell::Text(digits)) => Cell::Int(digits.parse::<u64>().ok()?.cast_signed()),
        // The template goes by way of text, so 0.1 stays 0.1.
        (Kind::Float, Cell::Float(exact)) => Cell::Float((exact as f32).to_string().parse().ok()?),
        (Kind::Time, Cell::Int(micros)) => Cell::text(time_text(micros)),
        (Kind::Year, Cell::Int(year)) => Cell::text(year.to_string()),
        (_, cell) => cell,
    })
}

/// In the order of [`Style::metadata`].
pub(crate) fn metadata<'a>(envelope: &Envelope<'a>, now: Millis) -> [Cell<'a>; 10] {
    let in_seconds = |millis: i64| Cell::Int(millis.div_euclid(1000).saturating_mul(1_000_000));
    let text = |bytes: &'a [u8]| Cell::Text(String::from_utf8_lossy(bytes));
    let trail = &envelope.trail;
    let named = [
        ("_metadata_timestamp", in_seconds(envelope.source_time)),
        ("_metadata_read_timestamp", in_seconds(trail.read_time)),
        ("_metadata_dataflow_timestamp", Cell::text((now / 1000).to_string())),
        ("_metadata_read_method", text(trail.read_method)),
        ("_metadata_source_type", Cell::text("mysql")),
        ("_metadata_deleted", Cell::Int((envelope.operation == Operation::Delete).into())),
        ("_metadata_change_type", trail.change_type.map_or(Cell::Null, text)),
        ("_metadata_uuid", text(trail.uuid)),
        ("_metadata_log_file", trail.log_file.map_or(Cell::Null, text)),
        ("_metadata_log_position", trail.log_position.map_or(Cell::Null, Cell::Int)),
    ];
    let columns = Style::Dataflow.metadata().iter().map(|(name, _)| name);
    debug_assert!(named.iter().map(|(name, _)| name).eq(columns));
    named.map(|(_, cell)| cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_spelled_as_the_template_does() {
        let huge = Kind::Int { bytes: 8, unsigned: true };
        for (kind, cell, expected) in [
            (huge, Cell::text("9223372036854775807"), Some(Cell::Int(i64::MAX))),
            (huge, Cell::text("9223372036854775808"), None),
            (Kind::Bit, Cell::text("18446744073709551615"), Some(Cell::Int(-1))),
            (Kind::Float, Cell::Float(0.1_f32.into()), Some(Cell::Float(0.1))),
            (Kind::Time, Cell::Int(-3_020_399_000_000), Some(Cell::text("-838:59:59"))),
            (Kind::Time, Cell::Int(50_000), Some(Cell::text("00:00:00.050000"))),
            (Kind::Year, Cell::Int(2022), Some(Cell::text("2022"))),
            (Kind::Year, Cell::Null, Some(Cell::Null)),
        ] {
            assert_eq!(respell(kind, cell), expected, "{kind:?}");
        }
    }
}
