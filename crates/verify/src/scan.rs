//! Reads source tables, one statement at a time, as the server shows their values.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_config::Config;
use skidway_core::control::Shape;
use skidway_core::{Backoff, Class, Fault, Layout, Ledger, Origin, Position, Signal};
use skidway_envelope::{Row, record_key};
use skidway_extractor::{records_layout, with_key};
use skidway_mysql::{Chunk, Cursor, Fence, Read, Selection, Source, TABLE_CHANGED, TableModel};
use skidway_shaping::{Rulebook, Shaper};
use skidway_warehouse::audit::ListedRow;
use tokio::runtime::Runtime;

use crate::Options;
use crate::digest::{Compared, Spelled};
use crate::pipeline::rest;
use crate::spill::{Entry, Spill};

/// So that a sample has rows from many places.
const SAMPLED_CHUNK_ROWS: u64 = 1000;
const KEYS_PER_READ: usize = 500;
const TRIES: u32 = 4;
const REPLICA_POLL: Duration = Duration::from_secs(5);

/// Told of the rows of each read.
type OnRead<'a> = Box<dyn FnMut(&Origin, u64) + 'a>;

pub(crate) struct Scanner<'a> {
    config: &'a Config,
    options: Options,
    stop: Signal,
    rulebook: Rulebook,
    sources: HashMap<&'a str, Source>,
    /// When the rows read so far are within the rate.
    paid_until: Instant,
    progress: OnRead<'a>,
    runtime: Runtime,
}

/// A table as MySQL has it now.
pub(crate) struct Described {
    pub origin: Origin,
    model: Arc<TableModel>,
    /// Where the key is in MySQL's rows.
    key: Vec<usize>,
    shaper: Option<Arc<Shaper>>,
}

impl Described {
    /// A listed row's key as MySQL would have it. None if a mask has made that impossible.
    pub fn source_key(&self, compared: &Compared, row: &ListedRow) -> Option<Vec<u8>> {
        let key = record_key(0, &self.origin, &compared.key_fields(row)?);
        self.shaper.as_ref().map_or(Some(key.clone()), |shaper| shaper.source_key(&key))
    }
}

impl<'a> Scanner<'a> {
    pub fn new(
        config: &'a Config,
        options: Options,
        ledger: &Ledger,
        stop: Signal,
        progress: OnRead<'a>,
    ) -> Result<Self, Fault> {
        let mut rulebook = Rulebook::new(config)?;
        rulebook.recall(ledger);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| {
            Fault::fatal(
                "internal",
                format!("cannot start to read MySQL: {error}"),
                "Check the process's limits.",
            )
        })?;
        let sources = config
            .sources
            .iter()
            .map(|(name, it)| (name.as_str(), Source::new(&it.mysql)))
            .collect();
        Ok(Self {
            config,
            options,
            stop,
            rulebook,
            sources,
            paid_until: Instant::now(),
            progress,
            runtime,
        })
    }

    pub fn head(&self, source: &str) -> Result<Position, Fault> {
        Ok(self.runtime.block_on(self.sources[source].head())?.bookmark.position)
    }

    /// None if the catalog and the rules do not give that shape.
    pub fn describe(&mut self, origin: &Origin, shape: &Shape) -> Result<Option<Described>, Fault> {
        let described =
            self.runtime.block_on(self.sources[&*origin.source].describe(&origin.name))?;
        let settings = self.config.table_settings(&origin.source, &origin.name);
        let Some((model, settings)) = described.model.zip(settings) else { return Ok(None) };
        let model = with_key(&origin.name, model, &settings)?;
        let columns = Arc::new(model.layout());
        let subject = self.rulebook.subject(&settings, &columns, model.flags());
        let (shaper, key) = (self.rulebook.shaper(&origin.name, subject)?, columns.key.clone());
        let is_same = is_alike(&records_layout(columns, shaper.as_deref()), &shape.layout)
            && shaper.as_ref().map(|it| it.shaped.fingerprint.as_str()) == shape.fingerprint();
        Ok(is_same.then(|| Described {
            origin: origin.clone(),
            model: Arc::new(model),
            key,
            shaper,
        }))
    }

    /// The percentage of its rows that a scan reads, unless that is all.
    pub fn sample_of(&self, table: &Described) -> Option<f64> {
        self.options.sample.map(|it| it.0).filter(|it| *it < 100.0 && table.model.can_be_split())
    }

    pub fn scan(
        &mut self,
        table: &Described,
        member: u16,
        compared: &Compared,
        spill: &mut Spill,
    ) -> Result<(), Fault> {
        let sample = self.sample_of(table);
        let most = sample.map(|_| SAMPLED_CHUNK_ROWS).into_iter().chain(self.rate(&table.origin));
        let limit =
            most.fold(self.config.sources[&table.origin.source].backfill.chunk_rows, u64::min);
        let mut after = None;
        loop {
            let selection = match table.key.is_empty() {
                true => Selection::Whole,
                false => Selection::Range { after, through: None, limit },
            };
            after = self.spill_chunk(table, selection, member, compared, spill)?;
            if let Some((cursor, percent)) = after.as_ref().zip(sample) {
                // At random, so that the next sample has other rows.
                let gap = (limit as f64 * (100.0 / percent - 1.0) * 2.0 * fastrand::f64()) as u64;
                let mysql = &self.sources[&*table.origin.source];
                after = self.runtime.block_on(mysql.split(
                    &table.origin.name,
                    &table.model,
                    Some(cursor),
                    gap,
                    &[],
                ))?;
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Reads again the rows whose keys have these digests. `keys` are their Kafka keys before any rule.
    pub fn reread(
        &mut self,
        table: &Described,
        keys: &[Vec<u8>],
        wanted: &BTreeSet<u64>,
        compared: &Compared,
    ) -> Result<Vec<ListedRow>, Fault> {
        let selections: Vec<_> = match table.key.is_empty() {
            true => vec![Selection::Whole],
            false => {
                keys.chunks(KEYS_PER_READ).map(|keys| Selection::Keys(keys.to_vec())).collect()
            }
        };
        let (mut rows, mut spelled) = (BTreeMap::new(), Spelled::default());
        for selection in selections {
            let mut found = BTreeMap::new();
            self.read(table, selection, |_, shaped| {
                let digests = compared.digests(&table.origin, shaped, &mut spelled);
                if wanted.contains(&digests.0) {
                    let row =
                        found.entry(digests).and_modify(|row: &mut ListedRow| row.copies += 1);
                    row.or_insert_with(|| compared.listed(&table.origin, digests, &spelled));
                }
                Ok(())
            })?;
            // A collation may find a row for another key too, and so in two reads.
            rows.append(&mut found);
        }
        Ok(rows.into_values().collect())
    }

    /// Returns where the next chunk begins, if there is one.
    fn spill_chunk(
        &mut self,
        table: &Described,
        selection: Selection,
        member: u16,
        compared: &Compared,
        spill: &mut Spill,
    ) -> Result<Option<Cursor>, Fault> {
        let (mark, mut backoff, mut tries) = (spill.mark(), Backoff::TRANSIENT, 0);
        let (mut spelled, mut source_key) = (Spelled::default(), Vec::new());
        loop {
            tries += 1;
            let read = self.read(table, selection.clone(), |row, shaped| {
                let (key, digest) = compared.digests(&table.origin, shaped, &mut spelled);
                source_key.clear();
                table.key.iter().for_each(|&index| source_key.extend_from_slice(row.field(index)));
                spill.push(Entry { key, digest, member, source_key: &source_key })
            });
            match read {
                Err(fault)
                    if fault.class == Class::Transient
                        && fault.code != TABLE_CHANGED
                        && tries < TRIES =>
                {
                    spill.rewind(mark)?;
                    rest(&self.stop, backoff.next_delay())?;
                }
                read => return read.map(|chunk| chunk.resume_after),
            }
        }
    }

    /// Gives `take` each row that the rules let through, as MySQL has it and as they shape it.
    fn read(
        &mut self,
        table: &Described,
        selection: Selection,
        mut take: impl FnMut(&Row, &Row) -> Result<(), Fault> + Send,
    ) -> Result<Chunk, Fault> {
        self.await_turn(&table.origin.source)?;
        let stop = &self.stop;
        let request = Read {
            table: table.origin.name.clone(),
            model: Arc::clone(&table.model),
            selection,
            conditions: Vec::new(),
            fence: Fence::None,
            as_shown: true,
        };
        let (started, mut rows, mut shaped, mut taken) =
            (Instant::now(), 0, Row::default(), Ok(()));
        let chunk =
            self.runtime.block_on(self.sources[&*table.origin.source].read(&request, |row| {
                rows += 1;
                taken = match &table.shaper {
                    Some(shaper) if shaper.row(row, &mut shaped) => take(row, &shaped),
                    Some(_) => Ok(()),
                    None => take(row, row),
                };
                if taken.is_ok() && !stop.is_raised() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            }));
        let seconds = self.rate(&table.origin).map_or(0.0, |rate| rows as f64 / rate as f64);
        self.paid_until = started + Duration::from_secs_f64(seconds);
        (self.progress)(&table.origin, rows);
        rest(&self.stop, Duration::ZERO).and(taken).and(chunk)
    }

    fn await_turn(&self, source: &str) -> Result<(), Fault> {
        rest(&self.stop, self.paid_until.saturating_duration_since(Instant::now()))?;
        let Some(most) = self.config.sources[source].backfill.max_replica_lag else {
            return Ok(());
        };
        while self.runtime.block_on(self.sources[source].head())?.replica_lag > Some(most) {
            rest(&self.stop, REPLICA_POLL)?;
        }
        Ok(())
    }

    fn rate(&self, origin: &Origin) -> Option<u64> {
        self.options
            .max_rows_per_second
            .or(self.config.sources[&origin.source].backfill.max_rows_per_second)
    }
}

/// The declared types may differ, as a longer VARCHAR needs no new shape.
fn is_alike(a: &Layout, b: &Layout) -> bool {
    a.key == b.key
        && a.fields
            .iter()
            .map(|it| (&it.name, it.kind))
            .eq(b.fields.iter().map(|it| (&it.name, it.kind)))
}
