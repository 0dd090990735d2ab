//! Holds a table map against the model, so that a stale model never yields a wrong row.

use super::step::Step;
use super::{HASH_BYTES, Untranscodable};
use crate::Rows;
use crate::binlog::table_map::{Mapped, Storage, TableMap};
use crate::charset::{Charset, Charsets};
use crate::model::{Column, DataType, Label, TableModel};
use crate::server::Server;

pub(super) fn plan(
    model: &TableModel,
    charsets: &Charsets,
    rows: &Rows<'_>,
) -> Result<Box<[Step]>, Untranscodable> {
    let map = TableMap::parse(rows.map, rows.format.server)?;
    let (logged, known) = (map.columns.len(), model.columns.len() + model.hash_columns);
    let is_hash = |mapped: &Mapped<'_>| mapped.storage == Storage::Int { bytes: HASH_BYTES };
    if logged != known || !map.columns[model.columns.len()..].iter().all(is_hash) {
        return Err(Untranscodable::Mismatch(format!("it has {logged} columns, not {known}")));
    }
    let mut pairs = model.columns.iter().zip(&map.columns);
    if pairs.any(|(column, mapped)| {
        column.data_type.charset() == Some(None) && mapped.charset.is_none()
    }) {
        return Err(Untranscodable::OpenCharset);
    }
    let key = &model.key.parts;
    let steps =
        model.columns.iter().zip(&map.columns).enumerate().map(|(index, (column, mapped))| {
            let is_spare = !key.is_empty() && key.iter().all(|part| part.column != index);
            step(column, mapped, is_spare, charsets, rows.format.server)
                .map_err(|how| Untranscodable::Mismatch(format!("column {} {how}", column.name)))
        });
    let steps = steps.collect::<Result<_, _>>()?;
    if !same_key(model, &map) {
        return Err(Untranscodable::Mismatch("it has another key".into()));
    }
    Ok(steps)
}

fn same_key(model: &TableModel, map: &TableMap<'_>) -> bool {
    let columns = model.key.parts.iter().map(|part| &part.column);
    match &map.key {
        Some(key) => key.iter().eq(columns),
        // Names come only with full metadata, which also has any primary key.
        None => !model.key.primary || map.columns.iter().all(|column| column.name.is_none()),
    }
}

fn step(
    column: &Column,
    mapped: &Mapped<'_>,
    is_spare: bool,
    charsets: &Charsets,
    server: Server,
) -> Result<Step, String> {
    if let Some(name) = mapped.name.filter(|&name| name != column.name.as_bytes()) {
        return Err(format!("is named {}", String::from_utf8_lossy(name)));
    }
    if mapped.nullable != column.nullable {
        return Err("differs in whether it may be NULL".into());
    }
    let charset = charset(&column.data_type, mapped)?;
    if !stores(mapped, &column.data_type, charset) {
        return Err(format!("is not {}", column.data_type.declaration()));
    }
    let logged = logged_labels(mapped, charsets);
    if let Some((known, logged)) = column.data_type.labels().zip(logged.as_deref()) {
        let agree = |(known, logged): (&Label, &Label)| known.is_none() || known == logged;
        if known.len() != logged.len() || !known.iter().zip(logged).all(agree) {
            return Err("has other labels".into());
        }
    }
    let codec = charset.filter(|&charset| charset != Charset::BINARY).map(|charset| {
        let codec = charsets.codec(charset);
        codec.ok_or_else(|| format!("is in {}, which has not been loaded", charset.name()))
    });
    Ok(Step {
        width: match mapped.storage {
            Storage::Enum { bytes } | Storage::Set { bytes } => bytes,
            storage => storage.prefix().unwrap_or(0),
        },
        server,
        spare: Some(mapped.storage).filter(|_| is_spare),
        codec: codec.transpose()?,
        labels: logged.filter(|_| column.data_type.has_unknown_labels()),
    })
}

/// A string column's charset, from whichever of the two knows it.
fn charset(data_type: &DataType, mapped: &Mapped<'_>) -> Result<Option<Charset>, String> {
    match (data_type.charset(), mapped.charset) {
        (None, _) => Ok(None),
        (Some(known), None) => Ok(known),
        (Some(Some(known)), Some(logged)) if known == logged => Ok(Some(known)),
        (Some(None), Some(logged)) if logged != Charset::BINARY => Ok(Some(logged)),
        (Some(_), Some(logged)) => Err(format!("is in {}", logged.name())),
    }
}

fn stores(mapped: &Mapped<'_>, data_type: &DataType, charset: Option<Charset>) -> bool {
    let max_bytes = |length: u32| {
        let bytes = length.saturating_mul(charset.map_or(1, Charset::max_bytes));
        u16::try_from(bytes).unwrap_or(u16::MAX)
    };
    let expected = match *data_type {
        DataType::Int { unsigned, .. } if mapped.unsigned == Some(!unsigned) => return false,
        DataType::Int { bytes, .. } => Storage::Int { bytes },
        DataType::Year => Storage::Year,
        DataType::Bit { bits } => Storage::Bit { bits: bits.into() },
        DataType::Float => Storage::Float,
        DataType::Double => Storage::Double,
        DataType::Decimal { precision, scale } => Storage::Decimal { precision, scale },
        DataType::Date => Storage::Date,
        DataType::Datetime { digits } => Storage::Datetime { digits },
        DataType::Timestamp { digits } => Storage::Timestamp { digits },
        DataType::Time { digits } => Storage::Time { digits },
        DataType::Char { length, .. } => Storage::Char { max_bytes: max_bytes(length) },
        DataType::Varchar { length, .. } => Storage::Varchar { max_bytes: max_bytes(length) },
        DataType::Text { size, .. } => Storage::Blob { size },
        DataType::Enum { ref labels } => {
            Storage::Enum { bytes: if labels.len() < 256 { 1 } else { 2 } }
        }
        DataType::Set { ref labels } => Storage::Set {
            bytes: if labels.len() > 32 { 8 } else { labels.len().div_ceil(8) as u8 },
        },
        DataType::Address { form } => Storage::Char { max_bytes: form.bytes() },
        DataType::Json => return matches!(mapped.storage, Storage::Json { .. }),
        DataType::Spatial { .. } => return matches!(mapped.storage, Storage::Spatial { .. }),
        DataType::Vector { .. } => return matches!(mapped.storage, Storage::Vector { .. }),
    };
    mapped.storage == expected
}

/// The table map's labels, if it has any and their charset has been loaded.
fn logged_labels(mapped: &Mapped<'_>, charsets: &Charsets) -> Option<Box<[Label]>> {
    let codec = charsets.codec(mapped.charset?)?;
    let labels = mapped.labels.as_ref()?.iter();
    Some(labels.map(|bytes| Some(codec.decode(bytes))).collect())
}
