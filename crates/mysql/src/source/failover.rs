//! Finds, in this server's binlog, the place that a stream had reached in another's.

use std::time::{Duration, Instant};

use mysql_async::Conn;
use mysql_common::packets::binlog_request::BinlogRequest;
use mysql_common::packets::{BinlogDumpFlags, GnoInterval, Sid};
use skidway_core::{Fault, Position};
use tokio::time::sleep;

use super::dump::{Dump, any_server_id};
use super::error::{CANNOT_DUMP, Error, Result};
use super::pool::Pool;
use super::query::{self, Record};
use super::{Head, QUERY_DEADLINE, SCAN_DEADLINE, Source, head};
use crate::binlog::mariadb::Group;
use crate::binlog::raw::{GTID, MARIADB_GTID, ROTATE, TAGGED_GTID};
use crate::binlog::tracker::FILE_START;
use crate::binlog::{Author, split_file_name};
use crate::{Bookmark, Gtid, GtidSet};

/// What a transaction or a file starts or ends with.
const BETWEEN_TRANSACTIONS: [&str; 7] = [
    "Gtid",
    "Anonymous_Gtid",
    "Format_desc",
    "Previous_gtids",
    "Binlog_checkpoint",
    "Rotate",
    "Stop",
];
/// How long a replica that is not behind may take to apply them.
const LAST_TRANSACTIONS: Duration = Duration::from_secs(3);

impl Source {
    /// Where the first transaction that is not among `seen` starts. None if the server lacks some
    /// of those, or has purged some of the others.
    pub async fn locate(&self, seen: &GtidSet) -> std::result::Result<Option<Bookmark>, Fault> {
        let mut head = self.head().await?;
        let lacks_some =
            |head: &Head| head.gtids.as_ref().map(|all| !all.contains(&seen.expected_of(all)));
        let started = Instant::now();
        while lacks_some(&head) == Some(true) && started.elapsed() < LAST_TRANSACTIONS {
            sleep(LAST_TRANSACTIONS / 30).await;
            head = self.head().await?;
        }
        let Some(lacks_some) = lacks_some(&head) else { return Ok(None) };
        if lacks_some {
            return match head.replica_lag.filter(|lag| !lag.is_zero()) {
                None => Ok(None),
                Some(_) => Err(Fault::transient(
                    "mysql_replica_behind",
                    "the new server is a replica that has yet to apply what Skidway has read",
                    "Skidway waits for it.",
                )),
            };
        }
        self.call(SCAN_DEADLINE, None, async {
            let conn = self.0.pool.connect().await?;
            let found = match query::server(&conn).is_mariadb {
                true => search_mariadb(&self.0.pool, conn, seen).await,
                false => ask_mysql(&self.0.pool, conn, seen).await.map(Some),
            };
            found.or_else(|error| if error.is_any(&[CANNOT_DUMP]) { Ok(None) } else { Err(error) })
        })
        .await
    }

    /// The place that a user gave. None unless a transaction starts or the log ends there.
    pub async fn verify_place(
        &self,
        file: &str,
        offset: u64,
    ) -> std::result::Result<Option<Bookmark>, Fault> {
        /// No such file, or no event at that offset.
        const NO_EVENT: u16 = 1220;
        self.call(QUERY_DEADLINE, None, async {
            let mut lease = self.0.pool.take().await?;
            let Bookmark { log, .. } = head::read(lease.conn()).await?.bookmark;
            let files = query::all(lease.conn(), "SHOW BINARY LOGS").await?;
            let size = files.iter().find(|it| it.optional(0) == Some(file)).map(|it| it.number(1));
            let is_boundary = match size.transpose()? {
                Some(size) if offset < size => {
                    match list_events(lease.conn(), file, offset, 1).await {
                        Err(error) if error.is_any(&[NO_EVENT]) => false,
                        events => events?.first().is_some_and(|event| {
                            let kind = event.named("Event_type").unwrap_or_default();
                            event.number(1).ok() == Some(offset)
                                && BETWEEN_TRANSACTIONS.iter().any(|it| kind.starts_with(it))
                        }),
                    }
                }
                size => size == Some(offset),
            };
            self.0.pool.give_back(lease);
            let number = split_file_name(file).filter(|_| is_boundary);
            Ok(number.map(|(_, file)| Bookmark { position: Position { file, offset }, log }))
        })
        .await
    }
}

/// The server skips those that have been seen. If that is all, the place is its head.
async fn ask_mysql(pool: &Pool, mut conn: Conn, seen: &GtidSet) -> Result<Bookmark> {
    let head = head::read(&mut conn).await?.bookmark;
    let sids = sids(seen).ok_or(Error::Unexpected)?;
    let request = BinlogRequest::new(any_server_id()).with_use_gtid(true).with_sids(sids);
    let first = Starts::open(pool, request).await?.next().await?;
    Ok(Bookmark { position: first.map_or(head.position, |(position, _)| position), ..head })
}

/// MariaDB itself would skip a replica's own transactions too, if they precede those seen. And a
/// GTID there does not prove that earlier ones were logged, so each author's last must be met.
async fn search_mariadb(pool: &Pool, mut conn: Conn, seen: &GtidSet) -> Result<Option<Bookmark>> {
    let Head { bookmark: head, gtids, .. } = head::read(&mut conn).await?;
    let ends = seen.expected_of(&gtids.unwrap_or_default());
    let start = last_file_after_only(&mut conn, seen).await?;
    let Some((file, mut met)) = start.filter(|_| ends != GtidSet::default()) else {
        return Ok(None);
    };
    let request = BinlogRequest::new(any_server_id()).with_filename(file.as_bytes());
    let mut starts = Starts::open(pool, request.with_pos(FILE_START)).await?;
    // The first event names that file, with a checksum that would pass for more of the name.
    starts.dump.next().await?;
    starts.file = split_file_name(&file).map(|(_, number)| number);
    let mut unseen = None;
    while !(unseen.is_some() && met.contains(&ends))
        && let Some((position, gtid)) = starts.next().await?
    {
        match gtid.ok_or(Error::Unexpected)? {
            gtid if seen.has(&gtid) => met.insert(&gtid),
            _ => unseen = unseen.or(Some(position)),
        }
    }
    Ok(met.contains(&ends).then(|| Bookmark { position: unseen.unwrap_or(head.position), ..head }))
}

/// The last file that only seen transactions precede, and those.
async fn last_file_after_only(
    conn: &mut Conn,
    seen: &GtidSet,
) -> Result<Option<(String, GtidSet)>> {
    for file in query::all(conn, "SHOW BINARY LOGS").await?.iter().rev() {
        let events = list_events(conn, file.text(0)?, FILE_START, 3).await?;
        let list = events.iter().find(|event| event.named("Event_type") == Some("Gtid_list"));
        let before =
            list.and_then(|list| list.named("Info")?.trim_matches(['[', ']']).parse().ok());
        if let Some(before) = before.filter(|before| seen.contains(before)) {
            return Ok(Some((file.text(0)?.to_owned(), before)));
        }
    }
    Ok(None)
}

/// `file` is one that the server has named.
async fn list_events(conn: &mut Conn, file: &str, from: u64, count: u8) -> Result<Vec<Record>> {
    let file = file.replace('\\', "\\\\").replace('\'', "''");
    query::all(conn, &format!("SHOW BINLOG EVENTS IN '{file}' FROM {from} LIMIT {count}")).await
}

/// The events that start transactions, as far as the log goes now.
struct Starts {
    dump: Dump,
    file: Option<u64>,
}

impl Starts {
    async fn open(pool: &Pool, request: BinlogRequest<'_>) -> Result<Self> {
        let mut dump = Dump::connect(pool).await?;
        dump.request(&request.with_flags(BinlogDumpFlags::BINLOG_DUMP_NON_BLOCK)).await?;
        Ok(Self { dump, file: None })
    }

    /// Its place, and on MariaDB its id.
    async fn next(&mut self) -> Result<Option<(Position, Option<Gtid>)>> {
        while let Some(event) = self.dump.next().await? {
            match event.event_type {
                ROTATE => {
                    let name = event.body.get(8..).and_then(|name| str::from_utf8(name).ok());
                    self.file = name.and_then(split_file_name).map(|(_, number)| number);
                }
                GTID | TAGGED_GTID | MARIADB_GTID => {
                    let offset = event.end.wrapping_sub(event.size).into();
                    let position = Position { file: self.file.ok_or(Error::Unexpected)?, offset };
                    let group = (event.event_type == MARIADB_GTID).then(|| Group::parse(&event));
                    return Ok(Some((position, group.transpose()?.map(|group| group.gtid))));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

fn sids(set: &GtidSet) -> Option<Vec<Sid<'static>>> {
    let sids = set.parts().map(|(author, numbers)| {
        let Author::Mysql { uuid, tag } = author else { return None };
        let intervals = numbers.iter().map(|range| GnoInterval::new(range.start, range.end));
        let sid = Sid::new(*uuid).with_intervals(intervals.collect());
        match tag.is_empty() {
            true => Some(sid),
            false => Some(sid.with_tag(tag.clone().try_into().ok()?)),
        }
    });
    sids.collect()
}
