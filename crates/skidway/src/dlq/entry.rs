//! A dead letter, with what the ledger knows of it.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use schemars::JsonSchema;
use serde::Serialize;
use skidway_core::control::Resolution;
use skidway_core::{Layout, Ledger, Origin, TableLedger, TableName};
use skidway_envelope::{DeadLetter, Envelope, Operation, RecordKey};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Open,
    Replayed,
    Discarded,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The first letter about one record.
#[derive(Debug)]
pub struct Entry<'a> {
    /// Its offset in the DLQ topic.
    pub id: i64,
    pub letter: DeadLetter,
    pub outcome: Outcome,
    /// The table that its key names, if that is one of its topic's.
    pub keyed: Option<(Origin, &'a TableLedger)>,
    /// All of its topic's tables.
    pub neighbours: &'a [Origin],
}

impl Entry<'_> {
    /// The tables that it may be about.
    pub fn origins(&self) -> &[Origin] {
        self.keyed.as_ref().map_or(self.neighbours, |(origin, _)| std::slice::from_ref(origin))
    }

    pub fn key(&self) -> Option<RecordKey<'_>> {
        RecordKey::decode(self.letter.key.as_ref()?).ok()
    }

    pub fn envelope(&self) -> Option<Envelope<'_>> {
        Envelope::decode(self.letter.value.as_ref()?).ok()
    }

    /// The columns that its record was written with, if its envelope says.
    pub fn written_layout(&self) -> Option<&Layout> {
        Some(&self.keyed.as_ref()?.1.shapes.get(&self.envelope()?.shape)?.layout)
    }

    pub fn current_layout(&self) -> Option<&Layout> {
        Some(&self.keyed.as_ref()?.1.newest()?.layout)
    }

    /// The id of a resolution that begins with this letter.
    pub fn resolution_id(&self) -> String {
        resolution_id(self.id, &self.letter)
    }
}

/// Offsets start again in a DLQ topic that is made anew. The time keeps an old resolution from
/// closing its new letters.
fn resolution_id(id: i64, letter: &DeadLetter) -> String {
    format!("{id}-{}", letter.failed_at)
}

/// What two letters share if they are about the same record. None if no repeat can be told.
pub fn fingerprint(letter: &DeadLetter) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (&letter.destination, &letter.topic, letter.partition, &letter.key).hash(&mut hasher);
    match letter.offset {
        // With the bytes, since offsets start again in a data topic that is made anew.
        Some(offset) => (offset, &letter.value).hash(&mut hasher),
        // An extractor's. The rows of a copy share a sort key, and those with invalid dates a key.
        None => {
            let envelope = Envelope::decode(letter.value.as_ref()?).ok()?;
            (envelope.operation != Operation::Copy)
                .then_some(envelope.sort_key.0)?
                .hash(&mut hasher)
        }
    }
    Some(hasher.finish())
}

/// Makes entries of the letters, which it must be given in order.
pub struct Register<'a> {
    ledger: &'a Ledger,
    by_topic: &'a HashMap<&'a str, Vec<Origin>>,
    resolutions: HashMap<&'a str, &'a Resolution>,
    /// Letters yet to come, of the resolutions whose first letter has been met.
    closed: HashMap<i64, Outcome>,
}

impl<'a> Register<'a> {
    /// `start` is the first offset that the DLQ topic still has.
    pub fn new(
        ledger: &'a Ledger,
        by_topic: &'a HashMap<&'a str, Vec<Origin>>,
        start: i64,
    ) -> Self {
        let resolutions = ledger.resolutions.iter().map(|it| (it.id.as_str(), it)).collect();
        let mut register = Self { ledger, by_topic, resolutions, closed: HashMap::new() };
        for resolution in &ledger.resolutions {
            if resolution.letters.first().is_some_and(|first| *first < start) {
                register.close(resolution);
            }
        }
        register
    }

    pub fn enter(&mut self, id: i64, letter: DeadLetter) -> Entry<'a> {
        if let Some(resolution) = self.resolutions.get(resolution_id(id, &letter).as_str()) {
            self.close(resolution);
        }
        Entry {
            id,
            outcome: self.closed.remove(&id).unwrap_or(Outcome::Open),
            keyed: self.keyed_table(&letter),
            neighbours: self.by_topic.get(letter.topic.as_str()).map_or(&[], Vec::as_slice),
            letter,
        }
    }

    fn close(&mut self, resolution: &Resolution) {
        let outcome = if resolution.was_replayed { Outcome::Replayed } else { Outcome::Discarded };
        self.closed.extend(resolution.letters.iter().map(|id| (*id, outcome)));
    }

    fn keyed_table(&self, letter: &DeadLetter) -> Option<(Origin, &'a TableLedger)> {
        let key = RecordKey::decode(letter.key.as_ref()?).ok()?;
        let name = TableName::new(key.database, key.table);
        let table = self.ledger.sources.get(key.source)?.tables.get(&name)?;
        let feeds_topic = table.shapes.values().any(|shape| shape.topic == letter.topic);
        feeds_topic.then(|| (Origin { source: key.source.to_owned(), name }, &**table))
    }
}

pub fn tables_by_topic(ledger: &Ledger) -> HashMap<&str, Vec<Origin>> {
    let mut by_topic: HashMap<_, Vec<_>> = HashMap::new();
    for (origin, _, table) in ledger.tables() {
        if let Some(topic) = table.topic() {
            by_topic.entry(topic).or_default().push(origin);
        }
    }
    by_topic
}

#[cfg(test)]
mod tests {
    use skidway_core::control::{Control, State};

    use super::*;
    use crate::fixtures::{append, ledger_with, letter};

    #[test]
    fn a_resolution_does_not_outlive_its_dlq_topic() {
        let (mut ledger, old) = (ledger_with(&[("t", State::Live)]), letter("t", Some(1)));
        let resolution = Resolution {
            id: resolution_id(0, &old),
            was_replayed: false,
            topic: old.topic.clone(),
            destination: None,
            origin: None,
            letters: vec![0, 1],
            records: 2,
        };
        append(&mut ledger, &Control::Resolution(resolution));
        let by_topic = tables_by_topic(&ledger);
        let outcomes = |start: i64, letter: &DeadLetter| {
            let mut register = Register::new(&ledger, &by_topic, start);
            (start..3).map(|id| register.enter(id, letter.clone()).outcome).collect::<Vec<_>>()
        };
        assert_eq!(outcomes(0, &old), [Outcome::Discarded, Outcome::Discarded, Outcome::Open]);
        assert_eq!(outcomes(1, &old), [Outcome::Discarded, Outcome::Open]);
        assert_eq!(outcomes(0, &DeadLetter { failed_at: 9, ..old }), [Outcome::Open; 3]);
    }
}
