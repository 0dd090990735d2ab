use std::collections::{BTreeMap, BTreeSet};

use skidway_core::control::Command;
use skidway_core::stored::Hex;
use skidway_core::{Fault, Origin, TableName};
use skidway_envelope::RecordKey;

use crate::Bus;

/// Keeps a command far below any broker's limit. Past it, a copy is cheaper anyway.
const MAX_KEYS: usize = 1000;

/// Rows whose last record may be a zombie's, which compaction would keep in place of the truth.
#[derive(Debug, Default)]
pub(crate) struct Rereads {
    keys: BTreeMap<Origin, BTreeSet<Hex>>,
    /// Whether any have been asked for since the control topic was last read.
    pub just_sent: bool,
}

impl Rereads {
    pub fn add(&mut self, key: Option<&[u8]>) {
        let Some(Ok(decoded)) = key.map(RecordKey::decode) else { return };
        let name = TableName::new(decoded.database, decoded.table);
        let keys = self.keys.entry(Origin { source: decoded.source.to_owned(), name }).or_default();
        if keys.len() <= MAX_KEYS {
            keys.extend(key.map(|key| Hex(key.to_vec())));
        }
    }

    pub fn send(&mut self, bus: &mut dyn Bus) -> Result<(), Fault> {
        if self.keys.is_empty() {
            return Ok(());
        }
        self.just_sent = true;
        bus.command(std::mem::take(&mut self.keys).into_iter().map(command).collect())
    }
}

fn command((origin, keys): (Origin, BTreeSet<Hex>)) -> (String, Command) {
    tracing::warn!(table = %origin, "a superseded extractor wrote rows; asking for them again");
    let Origin { source, name: table } = origin;
    let command = match keys.len() {
        ..=MAX_KEYS => Command::Reread { table, keys: keys.into_iter().collect() },
        _ => Command::Copy { table, reason: "a superseded extractor wrote many rows".into() },
    };
    (source, command)
}
