//! Reads the DLQ topic from its start, one letter at a time.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;

use skidway_config::Config;
use skidway_core::stored::Unreadable;
use skidway_core::{Class, Fault, Ledger};
use skidway_envelope::DeadLetter;
use skidway_kafka::{Cluster, Tail};

use super::Filter;
use super::entry::{Entry, Outcome, Register, fingerprint, tables_by_topic};
use super::seen::Seen;
use crate::exit::Failure;
use crate::ledger;
use crate::output::{note, printable};

/// The DLQ as it stood when the command began. Letters that come later are for the next one.
pub struct Scan<'a> {
    ledger: Ledger,
    cluster: Cluster,
    filter: &'a Filter,
    span: Range<i64>,
}

/// What a pass could not hand over.
#[derive(Default)]
#[must_use]
pub struct Unread {
    garbage: Vec<i64>,
    garbage_count: u64,
    too_new: Option<Fault>,
    /// Why an id that was asked for names no entry.
    bad_ids: Vec<String>,
}

impl<'a> Scan<'a> {
    pub fn open(config: &Config, filter: &'a Filter) -> Result<Self, Failure> {
        let cluster = Cluster::connect(config)?;
        // First, so that the ledger has the shape of every letter.
        let span = cluster.span(&cluster.topics.dlq())?.unwrap_or_default();
        let ledger = ledger::read(&cluster)?;
        // One that has left the config may still have letters.
        let is_known = |name: &str| {
            config.destinations.contains_key(name) || ledger.report_on(name, None).is_some()
        };
        if let Some(name) = filter.destination.as_deref().filter(|name| !is_known(name)) {
            return Err(Failure::usage(format!(
                "the pipeline has no destination `{}`: see `skidway status`",
                printable(name)
            )));
        }
        Ok(Self { ledger, cluster, filter, span })
    }

    /// Hands over the entries that pass the filter, open or not, oldest first.
    pub fn for_each(
        &self,
        mut take: impl FnMut(Entry<'_>) -> Result<(), Failure>,
    ) -> Result<Unread, Failure> {
        let (ids, by_topic) = (self.filter.ids(), tables_by_topic(&self.ledger));
        let mut register = Register::new(&self.ledger, &by_topic, self.span.start);
        let mut seen = Seen::new(self.span.end.abs_diff(self.span.start)).map_err(no_scratch)?;
        let (mut unread, mut unmet) = (Unread::default(), ids.clone());
        let left = Cell::new(self.filter.limit.map_or(usize::MAX, usize::from));
        self.read(
            &ids,
            || left.get() == 0,
            |id, letter| {
                let is_named = unmet.remove(&id);
                let is_wanted = is_named || ids.is_empty();
                let letter = match letter {
                    Ok(letter) => letter,
                    Err(why) if is_wanted => {
                        unread.add(id, &why, is_named);
                        return Ok(());
                    }
                    Err(_) => return Ok(()),
                };
                let first = fingerprint(&letter).map_or(Ok(id), |it| seen.first(it, id));
                let (first, entry) = (first.map_err(no_scratch)?, register.enter(id, letter));
                if first != id && is_named {
                    unread.bad_ids.push(format!("dead letter {id} repeats {first}: use that id"));
                } else if first == id && is_wanted && self.filter.admits(&entry) {
                    let counts = self.filter.all || entry.outcome == Outcome::Open;
                    left.set(left.get() - usize::from(counts));
                    take(entry)?;
                }
                Ok(())
            },
        )?;
        let missing = |id| format!("there is no dead letter {id}: see `skidway dlq list --all`");
        unread.bad_ids.extend(unmet.into_iter().filter(|_| left.get() > 0).map(missing));
        Ok(unread)
    }

    /// Stops after the last of `ids`, if there are any.
    fn read(
        &self,
        ids: &BTreeSet<i64>,
        is_done: impl Fn() -> bool,
        mut take: impl FnMut(i64, Result<DeadLetter, Unreadable>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if self.span.is_empty() {
            return Ok(());
        }
        let mut tail = Tail::open(&self.cluster, self.cluster.topics.dlq())?;
        let last = ids.last().copied().unwrap_or(i64::MAX).min(self.span.end - 1);
        for offset in (self.span.start..=last).take_while(|_| !is_done()) {
            let mut taken = Ok(());
            tail.read_below(offset + 1, |record| {
                taken = take(record.offset, DeadLetter::decode(record.value.unwrap_or_default()));
            })?;
            taken?;
        }
        Ok(())
    }
}

impl Unread {
    fn add(&mut self, id: i64, why: &Unreadable, is_named: bool) {
        match why {
            Unreadable::TooNew(_) => {
                let fault = || why.fault(Class::Fatal, &format!("dead letter {id}"));
                self.too_new.get_or_insert_with(fault);
            }
            Unreadable::Damaged if is_named => self.bad_ids.push(format!(
                "record {id} of the DLQ topic is not a dead letter: see `skidway dlq list --all`"
            )),
            Unreadable::Damaged => {
                self.garbage_count += 1;
                self.garbage.extend((self.garbage.len() < 5).then_some(id));
            }
        }
    }

    pub fn report(self) -> Result<(), Failure> {
        if self.garbage_count > 0 {
            note(&format!(
                "records of the DLQ topic that are not dead letters were skipped: {}, such as at offsets {:?}",
                self.garbage_count, self.garbage
            ));
        }
        match (self.too_new, self.bad_ids.is_empty()) {
            (Some(fault), _) => Err(fault.into()),
            (None, false) => Err(Failure::usage(self.bad_ids.join("; "))),
            (None, true) => Ok(()),
        }
    }
}

fn no_scratch(error: std::io::Error) -> Fault {
    Fault { class: Class::Fatal, ..Fault::cannot_spill(&error, "the command") }
}
