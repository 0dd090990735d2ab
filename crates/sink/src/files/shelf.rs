//! The files that one load has open, and when each is closed.

use std::collections::HashMap;

use skidway_core::Layout;
use skidway_core::control::Shape;
use skidway_envelope::{Container, Envelope};
use skidway_warehouse::Packing;

use super::File;
use super::names::minute_path;

/// Sources and tenants run side by side in a topic, each in its own minute and layout.
const MOST_OPEN: usize = 64;

pub(crate) struct Shelf<'a> {
    folder: &'a str,
    packing: Packing,
    open: HashMap<Label, Open>,
    /// Of all that are open.
    bytes: usize,
}

/// What the records of one file have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Label {
    partition: u32,
    layout: *const Layout,
    /// None in a fan-in target, or each tenant would have files of its own.
    shape: Option<u64>,
    read_method: &'static str,
    minute: i64,
}

struct Open {
    container: Container,
    schema_key: String,
    first_offset: i64,
    last_offset: i64,
}

impl<'a> Shelf<'a> {
    pub fn new(folder: &'a str, packing: Packing) -> Self {
        Self { folder, packing, open: HashMap::new(), bytes: 0 }
    }

    /// Gives the files that had to be closed to make room.
    pub fn add(
        &mut self,
        (partition, offset): (u32, i64),
        envelope: &Envelope<'_>,
        (shape, schema): (&Shape, &str),
    ) -> Vec<File> {
        let label = Label {
            partition,
            layout: &*shape.layout,
            shape: (!shape.route.fan_in).then_some(shape.number),
            read_method: envelope.read_method(),
            minute: envelope.source_time.div_euclid(60_000),
        };
        let mut closed = Vec::new();
        if self.open.len() >= MOST_OPEN && !self.open.contains_key(&label) {
            closed.extend(self.close(|open| -open.last_offset));
        }
        // One limit for all of them bounds both a file's size and the memory.
        while self.bytes + envelope.datum.len() > self.packing.file_bytes
            && let Some(largest) = self.close(|open| open.container.size() as i64)
        {
            closed.push(largest);
        }
        let open = self.open.entry(label).or_insert_with(|| {
            let container = Container::new(schema, self.packing.deflates);
            self.bytes += container.size();
            let schema_key = envelope.schema_key.to_owned();
            Open { container, schema_key, first_offset: offset, last_offset: offset }
        });
        self.bytes -= open.container.size();
        open.container.push(envelope.datum);
        self.bytes += open.container.size();
        open.last_offset = offset;
        closed
    }

    /// Closes the rest, oldest first.
    pub fn finish(mut self) -> impl Iterator<Item = File> {
        std::iter::from_fn(move || self.close(|open| -open.first_offset))
    }

    /// The one that ranks highest.
    fn close(&mut self, rank: impl Fn(&Open) -> i64) -> Option<File> {
        let order =
            |(label, open): &(&Label, &Open)| (rank(open), label.partition, open.first_offset);
        let label = *self.open.iter().max_by_key(order)?.0;
        let Open { container, schema_key, first_offset, last_offset } = self.open.remove(&label)?;
        self.bytes -= container.size();
        let content = container.finish();
        // The name follows from the content, so a repeated load replaces a file only with itself.
        let checksum = crc32fast::hash(&content) >> 1;
        let (folder, minute, method) = (self.folder, minute_path(label.minute), label.read_method);
        let name = format!("{schema_key}_{method}_{checksum}_{first_offset}_{last_offset}.avro");
        Some((format!("{folder}/{minute}/{name}"), content))
    }
}
