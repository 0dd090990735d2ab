//! The binlog connection. The driver frames the events, and the tracker makes sense of them.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::StreamExt;
use mysql_async::binlog::BinlogChecksumAlg::{BINLOG_CHECKSUM_ALG_CRC32, BINLOG_CHECKSUM_ALG_OFF};
use mysql_async::binlog::events::Event as Framed;
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStream, BinlogStreamRequest, Conn, IoError};
use skidway_core::Fault;
use tokio::time::{Instant, Sleep, sleep};

use super::error::{self, DAMAGED_EVENT, Error, POSITION_LOST};
use super::{QUERY_DEADLINE, Source, catalog, head, locked, query, quiet};
use crate::binlog::tracker::{FORMAT_DESCRIPTION, Raw, Stop, Tracker};
use crate::wire::Damage;
use crate::{Bookmark, Event, LogIdentity};

/// One a second, in nanoseconds.
const HEARTBEATS: &str =
    "SET @source_heartbeat_period = 1000000000, @master_heartbeat_period = 1000000000";
/// How long an event may take. It doubles each time that it is met at one position, since a large
/// event on a slow network looks just like a dead connection.
const FIRST_DEADLINE: Duration = Duration::from_secs(10);
const LAST_DEADLINE: Duration = Duration::from_secs(640);

/// A stream of the binlog. After a fault it yields nothing more: open another.
pub struct Binlog {
    source: Source,
    stream: BinlogStream,
    tracker: Tracker,
    /// The event that was read last, whose bytes `Rows` borrow.
    current: Option<Framed>,
    deadline: Duration,
    timer: Pin<Box<Sleep>>,
    /// Whether the timer is running. It is set only when there is nothing to read.
    waiting: bool,
    failure: Option<Fault>,
}

impl Source {
    pub async fn stream(&self, from: &Bookmark) -> Result<Binlog, Fault> {
        let mut binlog = self.call(QUERY_DEADLINE, None, self.request_dump(from)).await?;
        // The first event tells whether the file is still the one that was bookmarked.
        binlog.ready().await?;
        Ok(binlog)
    }

    async fn request_dump(&self, from: &Bookmark) -> error::Result<Binlog> {
        let mut conn = self.0.pool.connect().await?;
        if let Some(why) = why_lost(&mut conn, from).await? {
            return Err(stopped(
                Stop::Lost(why),
                &from.log.file_name(from.position.file),
                from.position.offset,
            )
            .into());
        }
        let tracker = Tracker::new(from, catalog::folds_names(&mut conn).await?);
        conn.query_drop(HEARTBEATS).await?;
        // The server evicts any other replica with the same id. Low ones are those that people choose.
        let server_id = self.0.pool.config.server_id.unwrap_or_else(|| fastrand::u32(1 << 24..));
        let (file, position) = tracker.position();
        let request = BinlogStreamRequest::new(server_id)
            .with_filename(file.as_bytes())
            .with_pos(position.offset);
        let stream = conn.get_binlog_stream(request).await.map_err(Error::from);
        let stream = stream.map_err(|error| match error.is_any(&error::DENIED) {
            true => Error::Fault(super::preflight::may_not_replicate(&self.0.pool.config.user)),
            false => error,
        })?;
        Ok(Binlog {
            source: self.clone(),
            stream,
            tracker,
            current: None,
            deadline: FIRST_DEADLINE,
            timer: Box::pin(sleep(FIRST_DEADLINE)),
            waiting: false,
            failure: None,
        })
    }
}

/// Asked beforehand, because the server has one error code for every failure of a dump.
async fn why_lost(conn: &mut Conn, from: &Bookmark) -> error::Result<Option<&'static str>> {
    let head = head::read(conn).await?.bookmark;
    if !head.log.same_server(&from.log) {
        return Ok(Some("this is another server, or its binlog has another name"));
    }
    if head.position < from.position {
        return Ok(Some("the binlog has been reset or cut short"));
    }
    let name = from.log.file_name(from.position.file);
    let files = query::all(conn, "SHOW BINARY LOGS").await?;
    Ok(match files.iter().find(|file| file.optional(0) == Some(&name)) {
        None => Some("that file has been purged"),
        Some(file) if file.number::<u64>(1)? < from.position.offset => {
            Some("that file has been cut short")
        }
        Some(_) => None,
    })
}

impl Binlog {
    /// Waits until [`Binlog::event`] has one to give. Nothing is lost if it is cancelled.
    pub async fn ready(&mut self) -> Result<(), Fault> {
        if let Some(fault) = &self.failure {
            return Err(fault.clone());
        }
        let outcome = self.advance().await;
        outcome.inspect_err(|fault| self.failure = Some(fault.clone()))
    }

    /// Takes the event that [`Binlog::ready`] found. Panics if that has not just succeeded.
    pub fn event(&mut self) -> Event<'_> {
        let body = self.current.as_ref().map_or(&[][..], Framed::data);
        self.tracker.take(body).expect("ready() comes before each event()")
    }

    /// As of the last boundary. With that boundary's `next`, it makes a bookmark.
    pub fn log(&self) -> &LogIdentity {
        self.tracker.taken_log()
    }

    async fn advance(&mut self) -> Result<(), Fault> {
        poll_fn(|context| self.poll_event(context)).await?;
        if let Some(charset) = self.tracker.undecoded() {
            // Boxed, so that this rare case does not enlarge the future of every event.
            let load = self.source.call(QUERY_DEADLINE, None, self.source.load_charset(charset));
            let charsets = Box::pin(load).await?;
            self.tracker.decode(&charsets);
        }
        Ok(())
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        while !self.tracker.has_event() {
            let framed = match quiet::catch(|| self.stream.poll_next_unpin(context)) {
                Some(Poll::Ready(Some(Ok(framed)))) => framed,
                Some(Poll::Ready(Some(Err(error)))) => return Poll::Ready(Err(self.failed(error))),
                Some(Poll::Ready(None)) => {
                    let fault =
                        error::unreachable(&self.source.address(), &"it ended the binlog stream");
                    return Poll::Ready(Err(fault));
                }
                Some(Poll::Pending) => return self.poll_deadline(context).map(Err),
                None => return Poll::Ready(Err(self.damaged("its length is wrong"))),
            };
            self.waiting = false;
            let start = self.tracker.position().1.offset;
            let accepted =
                raw(&framed).map_err(Stop::from).and_then(|raw| self.tracker.accept(&raw));
            accepted.map_err(|stop| stopped(stop, self.tracker.position().0, start))?;
            self.current = Some(framed);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_deadline(&mut self, context: &mut Context<'_>) -> Poll<Fault> {
        let position = self.tracker.position().1;
        if !std::mem::replace(&mut self.waiting, true) {
            self.deadline = match *locked(&self.source.0.stalled) {
                Some((stalled_at, met)) if stalled_at == position => LAST_DEADLINE.min(met * 2),
                _ => FIRST_DEADLINE,
            };
            self.timer.as_mut().reset(Instant::now() + self.deadline);
        }
        ready!(self.timer.as_mut().poll(context));
        *locked(&self.source.0.stalled) = Some((position, self.deadline));
        Poll::Ready(self.source.fault(Error::TimedOut, None))
    }

    fn failed(&self, error: mysql_async::Error) -> Fault {
        const CANNOT_DUMP: u16 = 1236;
        match error {
            mysql_async::Error::Server(error) if error.code == CANNOT_DUMP => {
                let mentions = |word: &&str| error.message.contains(word);
                if ["checksum", "crc", "bogus", "truncated", "corrupt", "too big"]
                    .iter()
                    .any(mentions)
                {
                    return self.damaged("MySQL itself cannot read it");
                }
                // If the file has just been purged or reset, the next attempt finds that out.
                Fault::transient(
                    "binlog_stream_refused",
                    format!(
                        "MySQL stopped sending its binlog: {}",
                        error.message.trim_end_matches('.')
                    ),
                    "If another replica has the same `server_id`, change it or leave it out.",
                )
            }
            mysql_async::Error::Io(IoError::Io(error)) if is_malformed(&error) => {
                self.damaged("it is malformed")
            }
            error => self.source.fault(error.into(), None),
        }
    }

    fn damaged(&self, how: &'static str) -> Fault {
        let (file, position) = self.tracker.position();
        stopped(Damage(how).into(), file, position.offset)
    }
}

impl std::fmt::Debug for Binlog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Binlog").field(&self.tracker.position().1).finish()
    }
}

/// The driver reports what it cannot parse as an I/O error too.
fn is_malformed(error: &std::io::Error) -> bool {
    let text = error.to_string();
    let parsing = ["can't parse", "while reading", "fill whole buffer", "PAYLOAD"];
    error.kind() == ErrorKind::InvalidData || parsing.iter().any(|words| text.contains(words))
}

fn raw(framed: &Framed) -> Result<Raw<'_>, Damage> {
    let (header, footer) = (framed.header(), framed.footer());
    let unpacked = !footer.get_checksum_enabled();
    let mut checksum = framed.checksum().filter(|_| !unpacked).map(u32::from_le_bytes);
    if header.event_type_raw() == FORMAT_DESCRIPTION {
        // It says whether there are checksums. If it denies that it has one, that must be true.
        let has_one = checksum.take() == Some(framed.calc_checksum(BINLOG_CHECKSUM_ALG_CRC32));
        let expected = if has_one { BINLOG_CHECKSUM_ALG_CRC32 } else { BINLOG_CHECKSUM_ALG_OFF };
        if footer.get_checksum_alg() != Ok(Some(expected)) {
            return Err(Damage("its checksum is wrong"));
        }
    }
    Ok(Raw {
        timestamp: header.timestamp(),
        event_type: header.event_type_raw(),
        server_id: header.server_id(),
        size: header.event_size(),
        end: header.log_pos(),
        flags: header.flags_raw(),
        body: framed.data(),
        checksum,
        unpacked,
    })
}

fn stopped(stop: Stop, file: &str, offset: u64) -> Fault {
    match stop {
        Stop::Damaged(Damage(how)) => Fault::transient(
            DAMAGED_EVENT,
            format!("the binlog event at {file}:{offset} is damaged: {how}"),
            "Skidway reads it again. If that fails too, check the file with `mysqlbinlog --verify-binlog-checksum`.",
        ),
        Stop::Lost(why) => Fault::transient(
            POSITION_LOST,
            format!("the binlog cannot be followed from {file}:{offset}: {why}"),
            "Skidway copies every table again. To avoid that, keep the binlog for longer than any outage.",
        ),
        Stop::UnknownEvent(event_type) => Fault::fatal(
            "binlog_event_unknown",
            format!(
                "the binlog event at {file}:{offset} has type {event_type}, which Skidway does not know"
            ),
            "It may hold changes, so it is not skipped. Upgrade Skidway, or turn off the server feature that writes it.",
        ),
    }
}
