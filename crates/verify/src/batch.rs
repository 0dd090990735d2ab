//! One comparison: source tables of one layout, and their part of one warehouse table.

use std::collections::{BTreeMap, BTreeSet};

use skidway_core::{Fault, Mode, Origin};
use skidway_envelope::record_key;
use skidway_warehouse::audit::{Audit, Keys, ListedRow, Slice, Summary};
use skidway_warehouse::{Cell, Dialect, Session, Staged, Warehouse};

use crate::differences::{Counts, differences, unmatched_keys};
use crate::digest::Compared;
use crate::in_flight::InFlight;
use crate::narrowing::{Suspects, finer_modulus, suspects};
use crate::scan::{Described, Scanner};
use crate::spill::{Entry, Spill};
use crate::target::Target;
use crate::{Difference, Pipeline, Wrong};

const MOST_LISTED_ROWS: u64 = 20_000;
const MOST_LISTED_VALUES: u64 = 2_000_000;

/// For after its source tables have been scanned.
pub(crate) struct Batch<'a, 'c> {
    pub pipeline: &'a mut Pipeline,
    pub scanner: &'a mut Scanner<'c>,
    pub warehouse: &'a dyn Warehouse,
    pub dialect: &'a dyn Dialect,
    pub target: &'a Target,
    pub compared: &'a Compared,
    /// In order of origin. Never empty.
    pub members: &'a [Described],
    pub spill: Spill,
    pub in_flight: InFlight,
}

/// Of one member.
#[derive(Default)]
pub(crate) struct Findings {
    pub rows: u64,
    pub rows_in_flight: u64,
    pub differences: Vec<Difference>,
    /// Whether some rows that may differ were not looked at.
    pub are_partial: bool,
}

impl Findings {
    pub fn are_clean(&self) -> bool {
        self.differences.is_empty() && !self.are_partial
    }
}

/// A session, and the keys that are staged in it.
type Look = (Box<dyn Session>, Option<(Keys, String)>);

impl Batch<'_, '_> {
    /// In the order of its members.
    pub fn compare(mut self) -> Result<Vec<Findings>, Fault> {
        let mut findings = Vec::from_iter(self.members.iter().map(|_| Findings::default()));
        // Equal sums need no word from the extractor, so a clean table waits for nothing.
        let first = {
            let mut look = self.look()?;
            self.narrow(&mut look, &Slice::all())?
        };
        if let Some(first) = first {
            self.await_extractors()?;
            let (slice, listed, are_partial) = self.list(first)?;
            for (member, difference) in self.confirm(&slice, listed)? {
                findings[member].differences.push(difference);
            }
            findings.iter_mut().for_each(|it| it.are_partial = are_partial);
        }
        self.spill.for_each(|entry| {
            let Findings { rows, rows_in_flight, .. } = &mut findings[usize::from(entry.member)];
            *if self.in_flight.has(entry.key) { rows_in_flight } else { rows } += 1;
            Ok(())
        })?;
        Ok(findings)
    }

    /// Narrows the suspects down to a slice, and gives its rows and whether any were left out.
    fn list(&mut self, first: Suspects) -> Result<(Slice, Vec<ListedRow>, bool), Fault> {
        let mut look = self.look()?;
        // Changes that were not known of then may have crowded out the wrong rows.
        let mut next =
            if first.are_partial { self.narrow(&mut look, &Slice::all())? } else { Some(first) };
        let mut are_partial = false;
        while let Some(suspects) = next {
            are_partial |= suspects.are_partial;
            if suspects.are_listable {
                // Rows may have been loaded since the summary.
                let limit = 2 * self.most_listed();
                let listed = self.audit(look.1).list(&mut *look.0, &suspects.slice, limit)?;
                let is_cut = listed.len() as u64 == limit;
                let mut slice = suspects.slice;
                if is_cut {
                    // Any other row would seem to be missing.
                    slice = Slice {
                        modulus: 1 << 60,
                        remainders: Vec::from_iter(BTreeSet::from_iter(
                            listed.iter().map(|row| row.key),
                        )),
                    };
                }
                return Ok((slice, listed, are_partial || is_cut));
            }
            next = self.narrow(&mut look, &suspects.slice)?;
        }
        Ok((Slice { modulus: 1, remainders: Vec::new() }, Vec::new(), are_partial))
    }

    /// A row is wrong if a second read of MySQL says so too, and no record about it has come by then.
    fn confirm(
        &mut self,
        slice: &Slice,
        mut listed: Vec<ListedRow>,
    ) -> Result<Vec<(usize, Difference)>, Fault> {
        let (mut scanned, mut source_keys) = (Counts::new(), BTreeSet::new());
        self.spill.for_each(|Entry { key, digest, member, source_key }| {
            if slice.has(key) && !self.in_flight.has(key) {
                *scanned.entry((key, digest)).or_default() += 1;
                source_keys.insert((key, usize::from(member), source_key.to_vec()));
            }
            Ok(())
        })?;
        let unmatched = unmatched_keys(&scanned, &listed);
        listed.retain(|row| unmatched.contains(&row.key));
        let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
        for (_, member, fields) in source_keys.iter().filter(|it| unmatched.contains(&it.0)) {
            let key = record_key(0, &self.members[*member].origin, fields);
            keys.entry(*member).or_default().insert(key);
        }
        for (row, member) in listed.iter().filter_map(|row| Some((row, self.member_of(row)?))) {
            keys.entry(member)
                .or_default()
                .extend(self.members[member].source_key(self.compared, row));
        }
        let mut source = Vec::new();
        for (member, keys) in keys {
            source.extend(self.scanner.reread(
                &self.members[member],
                &Vec::from_iter(keys),
                &unmatched,
                self.compared,
            )?);
        }
        let mut found = differences(self.compared, &source, &listed);
        if !found.is_empty() {
            self.await_extractors()?;
            self.read_topic()?;
        }
        let keeps_deleted = self.target.progress.mode() == Mode::SkipDeletes;
        found.retain(|(row, it)| {
            !(self.in_flight.has(row.key) || (keeps_deleted && it.kind == Wrong::Extra))
        });
        Ok(found.into_iter().filter_map(|(row, it)| Some((self.member_of(row)?, it))).collect())
    }

    fn narrow(
        &mut self,
        (session, keys): &mut Look,
        slice: &Slice,
    ) -> Result<Option<Suspects>, Fault> {
        let (modulus, mut source) = (finer_modulus(slice), Summary::new());
        let warehouse = self.audit(keys.clone()).summarize(&mut **session, slice, modulus)?;
        self.spill.for_each(|entry| {
            if slice.has(entry.key) && !self.in_flight.has(entry.key) {
                let (rows, sum) = source.entry(entry.key % modulus).or_default();
                (*rows, *sum) = (*rows + 1, *sum + u128::from(entry.digest));
            }
            Ok(())
        })?;
        Ok(suspects(&source, &warehouse, modulus, self.most_listed()))
    }

    /// A session of DuckDB's shuts the sink out, so none is held while anything else is awaited.
    fn look(&mut self) -> Result<Look, Fault> {
        self.read_topic()?;
        // The warehouse is then meant to have rows that the scan has not seen.
        let is_subset = self.target.progress.mode() == Mode::SkipDeletes
            || self.members.iter().any(|it| self.scanner.sample_of(it).is_some());
        let mut session = self.warehouse.inspect(&self.target.purpose)?;
        if !is_subset && self.in_flight.keys().is_empty() {
            return Ok((session, None));
        }
        let staging = session.stage(&[Staged::Int], &mut |write| {
            let mut write = |key: u64| write(&[Cell::Int(key.cast_signed())]);
            match is_subset {
                true => self
                    .spill
                    .for_each(|it| if self.in_flight.has(it.key) { Ok(()) } else { write(it.key) }),
                false => self.in_flight.keys().iter().copied().try_for_each(write),
            }
        })?;
        Ok((session, Some((if is_subset { Keys::Only } else { Keys::Except }, staging))))
    }

    fn read_topic(&mut self) -> Result<(), Fault> {
        let origins = Vec::from_iter(self.members.iter().map(|it| &it.origin));
        self.in_flight.catch_up(self.pipeline, self.compared, &origins)
    }

    fn await_extractors(&mut self) -> Result<(), Fault> {
        for source in BTreeSet::from_iter(self.members.iter().map(|it| &it.origin.source)) {
            let head = self.scanner.head(source)?;
            self.pipeline.await_extractor(source, |it| it.boundary.position == head)?;
        }
        Ok(())
    }

    fn audit(&self, keys: Option<(Keys, String)>) -> Audit<'_> {
        let origins = self.members.iter().map(|it| &it.origin).filter(|_| self.compared.fan_in);
        Audit {
            dialect: self.dialect,
            table: &self.target.table,
            columns: &self.compared.columns,
            key: &self.compared.key,
            origins: origins.collect(),
            has_deleted_flag: self.target.progress.mode() == Mode::SoftDelete,
            keys,
        }
    }

    fn member_of(&self, row: &ListedRow) -> Option<usize> {
        let order =
            |origin: &Origin| origin.parts().into_iter().cmp(row.origin.iter().map(String::as_str));
        if self.compared.fan_in {
            self.members.binary_search_by(|it| order(&it.origin)).ok()
        } else {
            Some(0)
        }
    }

    fn most_listed(&self) -> u64 {
        MOST_LISTED_ROWS.min(MOST_LISTED_VALUES / self.compared.columns.len() as u64)
    }
}
