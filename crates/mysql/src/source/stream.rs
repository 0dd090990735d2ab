//! The binlog stream: a dump brings the events, and the tracker makes sense of them.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use mysql_async::Conn;
use mysql_common::packets::binlog_request::BinlogRequest;
use skidway_core::{Fault, Millis, Position};
use tokio::time::{Instant, Sleep, sleep};

use super::dump::{Dump, any_server_id};
use super::error::{self, CANNOT_DUMP, Error, stopped};
use super::{QUERY_DEADLINE, Source, catalog, head, locked, query};
use crate::binlog::raw::HEARTBEATS;
use crate::binlog::tracker::{Stop, Tracker};
use crate::wire::Damage;
use crate::{Bookmark, Charsets, Event, Gtid, LogIdentity};

/// How long an event may take. It doubles each time that it is met at one position, since a large
/// event on a slow network looks just like a dead connection.
const FIRST_DEADLINE: Duration = Duration::from_secs(10);
const LAST_DEADLINE: Duration = Duration::from_secs(640);

const RESET: &str = "the binlog has been reset or cut short";

type Errand = Pin<Box<dyn Future<Output = Result<Option<Arc<Charsets>>, Fault>> + Send>>;

/// A stream of the binlog. After a fault it yields nothing more: open another.
pub struct Binlog {
    source: Source,
    dump: Dump,
    tracker: Tracker,
    /// Of the event that was read last.
    event_type: u8,
    deadline: Duration,
    timer: Pin<Box<Sleep>>,
    /// Whether the timer is running. It is set only when there is nothing to read.
    waiting: bool,
    /// Kept here, so that cancelling `ready` does not start it over.
    errand: Option<Errand>,
    failure: Option<Fault>,
}

impl Source {
    pub async fn stream(&self, from: &Bookmark) -> Result<Binlog, Fault> {
        self.open(from, self.0.pool.config.server_id.unwrap_or_else(any_server_id)).await
    }

    /// A second stream, which leaves the first alone.
    pub async fn side_stream(&self, from: &Bookmark) -> Result<Binlog, Fault> {
        self.open(from, any_server_id()).await
    }

    async fn open(&self, from: &Bookmark, server_id: u32) -> Result<Binlog, Fault> {
        let request = self.request_dump(from, server_id);
        let mut binlog = self.call(QUERY_DEADLINE, None, request).await?;
        // The first event tells whether the file is still the one that was bookmarked.
        binlog.ready().await?;
        Ok(binlog)
    }

    async fn request_dump(&self, from: &Bookmark, server_id: u32) -> error::Result<Binlog> {
        let mut dump = Dump::connect(&self.0.pool).await?;
        // An older connection might lead to a server that the address has left.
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
        let (file, position) = tracker.position();
        let request =
            BinlogRequest::new(server_id).with_filename(file.as_bytes()).with_pos(position.offset);
        dump.request(&request).await.map_err(|error| match error.is_any(&error::DENIED) {
            true => Error::Fault(super::preflight::may_not_replicate(&self.0.pool.config.user)),
            false => error,
        })?;
        Ok(Binlog {
            source: self.clone(),
            dump,
            tracker,
            event_type: 0,
            deadline: FIRST_DEADLINE,
            timer: Box::pin(sleep(FIRST_DEADLINE)),
            waiting: false,
            errand: None,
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
        return Ok(Some(RESET));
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

/// After a reset that keeps the file's name, the server goes on sending heartbeats for the old file.
async fn notice_reset(
    source: Source,
    file: String,
    position: Position,
) -> Result<Option<Arc<Charsets>>, Fault> {
    let head = source.call(FIRST_DEADLINE / 2, None, async {
        let mut lease = source.0.pool.take().await?;
        let head = head::read(lease.conn()).await?;
        source.0.pool.give_back(lease);
        Ok(head.bookmark.position)
    });
    match head.await {
        Ok(head) if head < position => Err(stopped(Stop::Lost(RESET), &file, position.offset)),
        // The stream itself may be sound, and the next heartbeat asks again.
        _ => Ok(None),
    }
}

impl Binlog {
    /// Waits until [`Binlog::event`] has one to give. Nothing is lost if it is cancelled.
    pub async fn ready(&mut self) -> Result<(), Fault> {
        poll_fn(|context| self.poll_ready(context)).await
    }

    /// Whether [`Binlog::ready`] has succeeded, with no wait.
    pub fn is_ready(&mut self) -> bool {
        matches!(self.poll_ready(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(())))
    }

    /// Takes the event that [`Binlog::ready`] found. Panics if that has not just succeeded.
    pub fn event(&mut self) -> Event<'_> {
        self.tracker.take(self.dump.body()).expect("ready() comes before each event()")
    }

    /// As of the last boundary. With that boundary's `next`, it makes a bookmark.
    pub fn log(&self) -> &LogIdentity {
        self.tracker.taken_log()
    }

    /// The id and time of the transaction that began last, which may not have ended.
    pub fn newest(&self) -> (Option<&Gtid>, Millis) {
        self.tracker.newest()
    }

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        if let Some(fault) = &self.failure {
            return Poll::Ready(Err(fault.clone()));
        }
        self.poll_decoded(context).map_err(|fault| self.failure.insert(fault).clone())
    }

    fn poll_decoded(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        if !self.tracker.has_event() {
            ready!(self.poll_event(context))?;
            self.errand = self.errand();
        }
        if let Some(errand) = &mut self.errand {
            let outcome = ready!(errand.as_mut().poll(context));
            self.errand = None;
            if let Some(charsets) = outcome? {
                self.tracker.decode(&charsets);
            }
        }
        Poll::Ready(Ok(()))
    }

    /// What must be asked of the server, on another connection, before the event found is yielded.
    fn errand(&self) -> Option<Errand> {
        if let Some(charset) = self.tracker.undecoded() {
            let source = self.source.clone();
            return Some(Box::pin(async move {
                let load = source.load_charset(charset);
                source.call(QUERY_DEADLINE, None, load).await.map(Some)
            }));
        }
        HEARTBEATS.contains(&self.event_type).then(|| -> Errand {
            let (file, position) = self.tracker.position();
            Box::pin(notice_reset(self.source.clone(), file.to_owned(), position))
        })
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        while !self.tracker.has_event() {
            let event = match self.dump.poll_next(context) {
                Poll::Ready(Ok(Some(event))) => event,
                Poll::Ready(Ok(None)) => {
                    let fault =
                        error::unreachable(&self.source.address(), &"it ended the binlog stream");
                    return Poll::Ready(Err(fault));
                }
                Poll::Ready(Err(error)) => return Poll::Ready(Err(self.failed(error))),
                Poll::Pending => return self.poll_deadline(context).map(Err),
            };
            (self.waiting, self.event_type) = (false, event.event_type);
            let start = self.tracker.position().1.offset;
            let accepted = self.tracker.accept(&event);
            accepted.map_err(|stop| stopped(stop, self.tracker.position().0, start))?;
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

    fn failed(&self, error: Error) -> Fault {
        match error {
            Error::Driver(mysql_async::Error::Server(error)) if error.code == CANNOT_DUMP => {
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
                    "Skidway reconnects. If another replica has the same `server_id`, change it.",
                )
            }
            Error::Damaged(Damage(how)) => self.damaged(how),
            error => self.source.fault(error, None),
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
