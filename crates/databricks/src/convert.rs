//! Column types, and the expressions that turn values into them. A workspace sets the time zone and
//! ANSI mode of every statement, so none of these may depend on either.

use skidway_core::Kind;
use skidway_warehouse::Dialect;
use skidway_warehouse::audit::float_text;

const MAX_DIGITS: u8 = 38;
const TEXT: &str = "STRING";
const EPOCH: &str = "TIMESTAMP_NTZ '1970-01-01 00:00:00'";
const MICROSECOND: &str = "INTERVAL '0.000001' SECOND";
const DAY_MICROS: i64 = 86_400_000_000;

pub(crate) fn column_type(kind: Kind) -> String {
    match kind {
        Kind::Decimal { precision: precision @ ..=MAX_DIGITS, scale } => {
            return format!("DECIMAL({precision},{scale})");
        }
        Kind::Int { bytes: 8, unsigned: true } | Kind::Bit => "DECIMAL(20,0)",
        // Parquet's size goes by the values, and a wider integer in MySQL then changes nothing.
        Kind::Int { .. } | Kind::Year => "BIGINT",
        Kind::Float => "FLOAT",
        Kind::Double => "DOUBLE",
        Kind::Date => "DATE",
        Kind::Datetime => "TIMESTAMP_NTZ",
        Kind::Timestamp => "TIMESTAMP",
        Kind::Decimal { .. } | Kind::Time | Kind::Text | Kind::Json => TEXT,
        Kind::Binary => "BINARY",
        Kind::Vector => "ARRAY<FLOAT>",
        Kind::Bool => "BOOLEAN",
    }
    .to_owned()
}

/// Text that cannot be converted raises an error: outside ANSI mode, a cast would give NULL.
pub(crate) fn from_staged(kind: Kind, staged: &str) -> String {
    match parse(kind, staged) {
        Some(parsed) => format!(
            "CASE WHEN {staged} IS NOT NULL THEN COALESCE({parsed}, RAISE_ERROR('Skidway cannot convert a value')) END"
        ),
        None => try_from_staged(kind, staged),
    }
}

pub(crate) fn try_from_staged(kind: Kind, staged: &str) -> String {
    parse(kind, staged).unwrap_or_else(|| match kind {
        Kind::Int { .. } | Kind::Year | Kind::Float | Kind::Double => {
            format!("CAST({staged} AS {})", column_type(kind))
        }
        Kind::Date => format!("DATE_FROM_UNIX_DATE(CAST({staged} DIV {DAY_MICROS} AS INT))"),
        Kind::Datetime => format!("({EPOCH} + {staged} * {MICROSECOND})"),
        Kind::Timestamp => format!("TIMESTAMP_MICROS({staged})"),
        Kind::Time => duration_text(staged),
        Kind::Bool => format!("({staged} <> 0)"),
        _ => staged.to_owned(),
    })
}

/// For the kinds that are staged as text and stored as something else. NULL if that fails.
fn parse(kind: Kind, text: &str) -> Option<String> {
    match kind {
        Kind::Int { bytes: 8, unsigned: true }
        | Kind::Bit
        | Kind::Decimal { precision: ..=MAX_DIGITS, .. } => {
            Some(format!("TRY_CAST({text} AS {})", column_type(kind)))
        }
        Kind::Binary => Some(format!("TRY_TO_BINARY({text}, 'hex')")),
        Kind::Vector => Some(format!("FROM_JSON({text}, 'ARRAY<FLOAT>')")),
        _ => None,
    }
}

/// `-838:59:59`, or `01:02:03.500000` if there is a fraction.
fn duration_text(micros: &str) -> String {
    let size = format!("ABS({micros})");
    format!(
        "CASE WHEN {micros} IS NOT NULL THEN REPLACE(FORMAT_STRING('%s%02d:%02d:%02d.%06d', IF({micros} < 0, '-', ''), \
         {size} DIV 3600000000, {size} DIV 60000000 % 60, {size} DIV 1000000 % 60, {size} % 1000000), '.000000', '') END"
    )
}

pub(crate) fn to_plain(dialect: &dyn Dialect, kind: Kind, stored: &str) -> Option<String> {
    let part = |at: u8| format!("ABS(CAST(SPLIT_PART({stored}, ':', {at}) AS DECIMAL(12,6)))");
    Some(match kind {
        Kind::Date => format!("(UNIX_DATE({stored}) * {DAY_MICROS})"),
        Kind::Datetime => format!("(({stored} - {EPOCH}) DIV {MICROSECOND})"),
        Kind::Timestamp => format!("UNIX_MICROS({stored})"),
        Kind::Time => format!(
            "CAST(IF({stored} LIKE '-%', -1000000, 1000000) * ({} * 3600 + {} * 60 + {}) AS BIGINT)",
            part(1),
            part(2),
            part(3)
        ),
        Kind::Binary => format!("LOWER(HEX({stored}))"),
        Kind::Json => stored.to_owned(),
        Kind::Vector => {
            let element = float_text(dialect, "_skidway_e");
            format!("ARRAY_JOIN(TRANSFORM({stored}, _skidway_e -> {element}), ',')")
        }
        _ => return None,
    })
}

/// Outside ANSI mode a cast writes a small decimal with an exponent.
pub(crate) fn decimal_text(kind: Kind, stored: &str) -> String {
    match kind {
        Kind::Decimal { precision, .. } if precision > MAX_DIGITS => format!(
            "CASE WHEN {stored} LIKE '%.%' THEN TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {stored})) ELSE {stored} END"
        ),
        Kind::Decimal { scale: scale @ 1.., .. } => {
            format!("FORMAT_NUMBER({stored}, '0.{}')", "#".repeat(scale.into()))
        }
        _ => format!("CAST({stored} AS STRING)"),
    }
}

/// A stored value of the type `found` as one of `kind`, or NULL if it is none.
pub(crate) fn from_stored(found: &str, kind: Kind, column: &str) -> String {
    let text = match (found, digits(found)) {
        ("BINARY", _) => {
            format!("CASE WHEN IS_VALID_UTF8(STRING({column})) THEN STRING({column}) END")
        }
        ("ARRAY<FLOAT>", _) => format!("TO_JSON({column})"),
        ("BOOLEAN", _) => format!("STRING(INT({column}))"),
        ("TIMESTAMP", _) => format!("STRING({EPOCH} + UNIX_MICROS({column}) * {MICROSECOND})"),
        (_, Some((_, scale @ 1..))) => {
            format!("FORMAT_NUMBER({column}, '0.{}')", "0".repeat(scale.into()))
        }
        _ => format!("STRING({column})"),
    };
    match (kind, column_type(kind).as_str()) {
        (Kind::Vector, _) => try_from_staged(kind, &text),
        (Kind::Timestamp, _) => format!("TRY_CAST({text} || 'Z' AS TIMESTAMP)"),
        (_, TEXT) => text,
        (_, to) => format!("TRY_CAST({text} AS {to})"),
    }
}

/// Whether Delta's type widening can do it, without rewriting a file.
pub(crate) fn is_widening(found: &str, wanted: &str) -> bool {
    match (digits(found), digits(wanted)) {
        (Some((whole, scale)), Some((more, finer))) => whole <= more && scale <= finer,
        (None, Some((whole, _))) => found == "BIGINT" && whole >= 20,
        _ => matches!((found, wanted), ("FLOAT", "DOUBLE") | ("DATE", "TIMESTAMP_NTZ")),
    }
}

/// Of a decimal type: before and after the point.
fn digits(column_type: &str) -> Option<(u8, u8)> {
    let (precision, scale) =
        column_type.strip_prefix("DECIMAL(")?.strip_suffix(')')?.split_once(',')?;
    let (precision, scale) = (precision.parse::<u8>().ok()?, scale.parse().ok()?);
    Some((precision.checked_sub(scale)?, scale))
}
