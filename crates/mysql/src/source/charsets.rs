//! Learns legacy charsets from the server's own conversions.

use std::sync::Arc;

use mysql_async::Conn;
use skidway_core::Fault;

use super::error::Result;
use super::{QUERY_DEADLINE, Source, locked, query};
use crate::TableModel;
use crate::charset::{Charset, Charsets, CodeTable};

impl Source {
    /// A set that covers this model. Each charset is loaded once.
    pub async fn charsets(&self, model: &TableModel) -> std::result::Result<Arc<Charsets>, Fault> {
        self.call(QUERY_DEADLINE, None, self.charsets_of(model)).await
    }

    pub(super) async fn charsets_of(&self, model: &TableModel) -> Result<Arc<Charsets>> {
        for column in &model.columns {
            if let Some(Some(charset)) = column.data_type.charset() {
                self.load_charset(charset).await?;
            }
        }
        Ok(locked(&self.0.charsets).clone())
    }

    pub(super) async fn load_charset(&self, charset: Charset) -> Result<Arc<Charsets>> {
        let known = locked(&self.0.charsets).clone();
        if known.codec(charset).is_some() {
            return Ok(known);
        }
        let mut lease = self.0.pool.take().await?;
        let table = code_table(lease.conn(), charset).await?;
        self.0.pool.give_back(lease);
        let mut charsets = locked(&self.0.charsets);
        Arc::make_mut(&mut charsets).insert(charset, table);
        Ok(charsets.clone())
    }
}

async fn code_table(conn: &mut Conn, charset: Charset) -> Result<CodeTable> {
    // For each length of code, the range of each of its bytes.
    let mut candidates = vec![vec![(0, 0xff)]];
    if charset.max_bytes() >= 2 {
        candidates.push(vec![(0x81, 0xff), (0x40, 0xff)]);
    }
    match charset.max_bytes() {
        3 => candidates.push(vec![(0x8f, 0x8f), (0xa1, 0xfe), (0xa1, 0xfe)]),
        4 => candidates.push(vec![(0x81, 0x84), (0x30, 0x39), (0x81, 0xfe), (0x30, 0x39)]),
        _ => {}
    }
    let mut codes = Vec::new();
    for ranges in candidates {
        for record in query::all(conn, &conversions(charset, &ranges)).await? {
            let code = record.number(0)?;
            // The server cuts a candidate short where it stops being well formed.
            let whole = record.optional(1) == Some(&format!("{code:02X}"));
            let mut shown = record.optional(2).unwrap_or_default().chars();
            if let (true, Some(character), None) = (whole, shown.next(), shown.next()) {
                codes.push((code, character));
            }
        }
    }
    Ok(CodeTable::new(codes))
}

/// Selects each candidate: as a number, as the charset takes it, and as the server shows it.
fn conversions(charset: Charset, ranges: &[(u8, u8)]) -> String {
    let (mut code, mut tables) = ("0".to_owned(), Vec::new());
    for (index, &(first, last)) in ranges.iter().enumerate() {
        let bytes = Vec::from_iter((first..=last).map(|byte| format!("SELECT {byte} AS n")));
        tables.push(format!("({}) AS b{index}", bytes.join(" UNION ALL ")));
        code = format!("({code}) * 256 + b{index}.n");
    }
    let text = format!("CHAR({code} USING {})", charset.name());
    let tables = tables.join(", ");
    format!("SELECT {code}, HEX({text}), CONVERT({text} USING utf8mb4) FROM {tables}")
}
