//! Reads data topics by address. Targets that share a partition share one pass over it while they
//! are close, and one that is far behind catches up by itself, so that it holds up no other.

use std::time::Duration;

use rustc_hash::FxHashMap;
use skidway_core::{Address, Fault, Record, Writer};

use crate::{Cluster, Reader};

/// Each has threads, connections and a queue.
const MOST_READERS: usize = 4;
/// So many records are read again in well under a second.
const NEAR: i64 = 50_000;

pub struct Inflow {
    group: String,
    /// Never empty.
    readers: Vec<Reader>,
    /// By topic.
    cursors: FxHashMap<String, Vec<Cursor>>,
    turn: usize,
}

/// One reader's place in one partition.
struct Cursor {
    reader: usize,
    partition: u32,
    next: i64,
    /// Each one's address and tag. Never empty.
    followers: Vec<(String, Option<String>)>,
}

impl Inflow {
    /// `group` is where `commit` notes offsets.
    pub fn new(cluster: &Cluster, group: &str) -> Result<Self, Fault> {
        let readers = vec![Reader::new(cluster, group)?];
        Ok(Self { group: group.to_owned(), readers, cursors: FxHashMap::default(), turn: 0 })
    }

    /// The address may then be given records from before the offset too.
    pub fn follow(&mut self, cluster: &Cluster, address: &str, offset: i64) -> Result<(), Fault> {
        let Address { topic, tag, partition } = Address::parse(address);
        let follower = (address.to_owned(), tag.map(str::to_owned));
        let cursors = self.cursors.entry(topic.to_owned()).or_default();
        let here = |cursor: &&mut Cursor| cursor.partition == partition;
        let free = (0..MOST_READERS)
            .find(|&reader| !cursors.iter_mut().filter(here).any(|it| it.reader == reader));
        let nearest = cursors.iter_mut().filter(here).min_by_key(|it| (it.next - offset).abs());
        if let Some(cursor) = nearest.filter(|it| free.is_none() || (it.next - offset).abs() < NEAR)
        {
            if offset < cursor.next {
                self.readers[cursor.reader].unfollow(address)?;
                self.readers[cursor.reader].follow(address, offset)?;
                cursor.next = offset;
            }
            cursor.followers.push(follower);
        } else if let Some(reader) = free {
            if reader == self.readers.len() {
                self.readers.push(Reader::new(cluster, &self.group)?);
            }
            self.readers[reader].follow(address, offset)?;
            cursors.push(Cursor { reader, partition, next: offset, followers: vec![follower] });
        }
        Ok(())
    }

    pub fn unfollow(&mut self, address: &str) -> Result<(), Fault> {
        let Some(cursors) = self.cursors.get_mut(Address::parse(address).topic) else {
            return Ok(());
        };
        cursors.iter_mut().for_each(|cursor| cursor.followers.retain(|(own, _)| own != address));
        let mut idle = cursors.extract_if(.., |cursor| cursor.followers.is_empty());
        idle.try_for_each(|cursor| self.readers[cursor.reader].unfollow(address))
    }

    /// As [`Reader::poll`]. A record with no readable header goes to every follower of its partition.
    pub fn poll(
        &mut self,
        timeout: Duration,
        mut take: impl FnMut(&str, Record<'_>) -> Result<(), Fault>,
    ) -> Result<Option<Result<(), Fault>>, Fault> {
        let is_alone = self.readers.len() == 1;
        for _ in 0..self.readers.len() {
            self.turn = (self.turn + 1) % self.readers.len();
            let (turn, cursors) = (self.turn, &mut self.cursors);
            let timeout = if is_alone { timeout } else { Duration::ZERO };
            let taken = self.readers[turn].poll(timeout, |address, record| {
                let mut cursors = cursors.get_mut(address.topic).into_iter().flatten();
                let cursor =
                    cursors.find(|it| it.reader == turn && it.partition == address.partition);
                cursor.map_or(Ok(()), |cursor| cursor.hand_over(record, &mut take))
            })?;
            if taken.is_some() {
                return Ok(taken);
            }
        }
        if !is_alone {
            std::thread::sleep(timeout / 4);
        }
        Ok(None)
    }

    /// For each address in a shared topic: an offset below which it has had all of its records.
    pub fn positions(&self) -> impl Iterator<Item = (&str, i64)> {
        self.cursors.values().flatten().flat_map(|cursor| {
            let tagged = cursor.followers.iter().filter(|(_, tag)| tag.is_some());
            tagged.map(|(address, _)| (address.as_str(), cursor.next))
        })
    }

    /// Lets the readers of one partition that have come close go on as one.
    pub fn regroup(&mut self) -> Result<(), Fault> {
        for cursors in self.cursors.values_mut().filter(|_| self.readers.len() > 1) {
            cursors.sort_by_key(|cursor| (cursor.partition, cursor.next));
            for index in (1..cursors.len()).rev() {
                let (behind, ahead) = (&cursors[index - 1], &cursors[index]);
                if behind.partition == ahead.partition && ahead.next - behind.next < NEAR {
                    let ahead = cursors.remove(index);
                    self.readers[ahead.reader].unfollow(&ahead.followers[0].0)?;
                    cursors[index - 1].followers.extend(ahead.followers);
                }
            }
        }
        let in_use = self.cursors.values().flatten().map(|cursor| cursor.reader).max();
        self.readers.truncate(in_use.unwrap_or(0) + 1);
        Ok(())
    }

    /// Tells the group how far we are, for lag tools. Nothing depends on it.
    pub fn commit<'a>(&self, offsets: impl IntoIterator<Item = (&'a str, i64)>) {
        self.readers[0].commit(offsets);
    }
}

impl Cursor {
    fn hand_over(
        &mut self,
        record: Record<'_>,
        take: &mut impl FnMut(&str, Record<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.next = record.offset + 1;
        if let [(address, None)] = &self.followers[..] {
            return take(address, record);
        }
        let tag = Writer::parse(record.header.unwrap_or_default()).ok().and_then(|it| it.tag);
        let mut wanting =
            self.followers.iter().filter(|(_, own)| tag.is_none() || own.as_deref() == tag);
        wanting.try_for_each(|(address, _)| take(address, record))
    }
}
