//! Follows raw events: counts positions, and finds where transactions end.

use std::collections::{BTreeMap, VecDeque};

use skidway_core::{Millis, Position, TableName};

use super::gtid::Announcement;
use super::mariadb::{self, Group};
use super::query::{Control, Query};
use super::raw::*;
use super::rows::Format;
use super::table_map::Heading;
use super::{Bookmark, Commit, Event, Gtid, LogIdentity, Rows, split_file_name};
use crate::charset::{Charset, Charsets};
use crate::ddl::{Session, Statement};
use crate::server::Server;
use crate::wire::{Damage, Reader};

/// Where a file's first event starts.
pub(crate) const FILE_START: u64 = 4;
/// The version from which each transaction starts with a GTID event, though GTIDs are off.
const FIRST_TO_ANNOUNCE: u32 = 50706;
/// Table maps are kept between transactions, to save allocating them, up to this many.
const MAX_IDLE_MAPS: usize = 4096;

/// Why a stream cannot go on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Stop {
    Damaged(Damage),
    Lost(&'static str),
    UnknownEvent(u8),
}

impl From<Damage> for Stop {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

/// An event that waits to be taken. Rows borrow their bytes only then.
enum Found {
    /// With its table's id, and its body if that was compressed.
    Rows(Format, u64, Option<Vec<u8>>),
    Event(Event<'static>),
}

struct Table {
    /// The event, from the database's name on.
    bytes: Vec<u8>,
    columns_start: usize,
    name: TableName,
}

#[derive(Default)]
struct Transaction {
    start: Position,
    announcement: Announcement,
    /// Whether BEGIN has come. Without it, the first statement is the whole transaction.
    begun: bool,
    compressed: bool,
    /// Whether its statement is only begun here, or was given up.
    is_void: bool,
    xid: Option<String>,
    has_rows: bool,
    rolled_back: bool,
}

pub(crate) struct Tracker {
    /// Where the next event starts.
    position: Position,
    /// Events before this have been seen. The protocol cannot ask for an offset past 4 GiB.
    resume_at: Position,
    log: LogIdentity,
    /// The identity as of the last boundary that was taken.
    taken_log: LogIdentity,
    file_name: String,
    /// Whether no event has come yet.
    fresh: bool,
    /// What every statement of this file starts from.
    session: Session,
    tables: BTreeMap<u64, Table>,
    transaction: Option<Transaction>,
    /// Of the transaction that began last.
    newest: Announcement,
    found: VecDeque<Found>,
    /// The body of the rows that were taken last, if they were compressed.
    inflated: Option<Vec<u8>>,
}

impl Tracker {
    pub fn new(from: &Bookmark, folds_names: bool) -> Self {
        let mut position = from.position;
        if u32::try_from(position.offset).is_err() {
            position.offset = FILE_START;
        }
        Self {
            position,
            resume_at: from.position,
            log: from.log.clone(),
            taken_log: from.log.clone(),
            file_name: from.log.file_name(position.file),
            session: Session { folds_names, ..Session::default() },
            fresh: true,
            tables: BTreeMap::new(),
            transaction: None,
            newest: Announcement::default(),
            found: VecDeque::new(),
            inflated: None,
        }
    }

    /// Where the next event starts, and so, at first, what to ask the server for.
    pub fn position(&self) -> (&str, Position) {
        (&self.file_name, self.position)
    }

    pub fn taken_log(&self) -> &LogIdentity {
        &self.taken_log
    }

    /// The id and time of the transaction that began last, which may not have ended.
    pub fn newest(&self) -> (Option<&Gtid>, Millis) {
        (self.newest.gtid.as_ref(), self.newest.time.unwrap_or(0))
    }

    pub fn has_event(&self) -> bool {
        !self.found.is_empty()
    }

    /// The charset in which the next event, if a statement, has still to be decoded.
    pub fn undecoded(&self) -> Option<Charset> {
        match self.found.front()? {
            Found::Event(Event::Statement(statement)) => statement.undecoded(),
            _ => None,
        }
    }

    pub fn decode(&mut self, charsets: &Charsets) {
        if let Some(Found::Event(Event::Statement(statement))) = self.found.front_mut() {
            statement.decode(charsets);
        }
    }

    /// `body` is that of the event that was last accepted.
    pub fn take<'a>(&'a mut self, body: &'a [u8]) -> Option<Event<'a>> {
        match self.found.pop_front()? {
            Found::Event(event) => {
                self.taken_log.created = self.log.created;
                Some(event)
            }
            Found::Rows(format, id, inflated) => {
                self.inflated = inflated;
                let (table, transaction) = (self.tables.get(&id)?, self.transaction.as_ref()?);
                Some(Event::Rows(Rows {
                    table: &table.name,
                    transaction: transaction.start,
                    log_file: &self.file_name,
                    time: transaction.announcement.time.unwrap_or(0),
                    xid: transaction.xid.as_deref(),
                    format,
                    map: &table.bytes[table.columns_start..],
                    body: self.inflated.as_deref().unwrap_or(body),
                }))
            }
        }
    }

    pub fn accept(&mut self, event: &Raw<'_>) -> Result<(), Stop> {
        // A dump opens by naming the file that was asked for, in a form that differs between servers.
        if std::mem::take(&mut self.fresh) && event.flags & ARTIFICIAL != 0 {
            return Ok(());
        }
        let compressed = self.transaction.as_ref().is_some_and(|open| open.compressed);
        if compressed != event.unpacked {
            return Err(Damage("a compressed transaction does not end with its commit").into());
        }
        let start = self.position;
        if event.is_in_file() {
            self.position.offset = self.end_of(event)?;
        }
        let was_found = self.found.len();
        self.interpret(event, start)?;
        if start < self.resume_at {
            self.found.truncate(was_found);
            if self.position == self.resume_at && self.transaction.is_none() {
                self.end_transaction();
            }
        }
        Ok(())
    }

    fn end_of(&self, event: &Raw<'_>) -> Result<u64, Damage> {
        let end = self.position.offset + u64::from(event.size);
        match (self.session.server.is_mariadb, event.end.wrapping_sub(end as u32)) {
            (_, 0) => Ok(end),
            // From 11.4, the events inside a transaction do not say.
            (true, _) if event.end == 0 => Ok(end),
            // It withholds each statement's text, and an encrypted file's second event.
            (true, withheld) if self.transaction.is_some() || withheld < 256 => {
                Ok(end + u64::from(withheld))
            }
            _ => Err(Damage("it does not start where the last one ended")),
        }
    }

    fn interpret(&mut self, event: &Raw<'_>, start: Position) -> Result<(), Stop> {
        let plain_type = mariadb::plain_rows_type(event.event_type);
        let server = self.session.server;
        if let Some(format) = Format::of(plain_type.unwrap_or(event.event_type), server) {
            let id = Reader(event.body).little(6)?;
            self.begun()?.has_rows = true;
            if !self.tables.contains_key(&id) {
                return Err(Damage("its rows have no table map").into());
            }
            let inflated = plain_type.map(|_| mariadb::inflate_rows(format, event.body));
            self.found.push_back(Found::Rows(format, id, inflated.transpose()?));
            return Ok(());
        }
        match event.event_type {
            TABLE_MAP => self.map_table(event.body)?,
            GTID | ANONYMOUS_GTID => {
                self.announce(Announcement::parse(event.body)?, event, start)?
            }
            TAGGED_GTID => self.announce(Announcement::parse_tagged(event.body)?, event, start)?,
            MARIADB_GTID => {
                let Group { gtid, is_one_statement, is_void, xid } = Group::parse(event)?;
                self.announce(Announcement { gtid: Some(gtid), time: None }, event, start)?;
                let open = self.open()?;
                (open.begun, open.is_void, open.xid) = (!is_one_statement, is_void, xid);
            }
            QUERY => self.query(&Query::parse(event.body, 0)?, event, start)?,
            LOAD_QUERY => self.query(&Query::parse(event.body, 13)?, event, start)?,
            COMPRESSED_QUERY => {
                let mut query = Query::parse(event.body, 0)?;
                let text = mariadb::inflate(query.text, Vec::new())?;
                query.text = &text;
                self.query(&query, event, start)?;
            }
            XID => self.begun().map(drop).map(|()| self.end_transaction())?,
            XA_PREPARE => {
                let one_phase = Reader(event.body).byte()? != 0;
                if let Some(xid) = self.begun()?.xid.take().filter(|_| one_phase) {
                    self.found.push_back(Found::Event(Event::XaCommitted(xid)));
                }
                self.end_transaction();
            }
            PAYLOAD => self.open()?.compressed = true,
            ROTATE => self.rotate(event.body)?,
            FORMAT_DESCRIPTION => self.begin_file(event)?,
            INCIDENT => {
                return Err(Stop::Lost("MySQL logged an incident, so changes may be missing"));
            }
            other => {
                let known = WITHOUT_CHANGES.contains(&other) || HEARTBEATS.contains(&other);
                if !known && event.flags & IGNORABLE == 0 {
                    return Err(Stop::UnknownEvent(other));
                }
                if self.transaction.is_none() {
                    self.end_transaction();
                }
            }
        }
        Ok(())
    }

    fn announce(
        &mut self,
        mut announcement: Announcement,
        event: &Raw<'_>,
        start: Position,
    ) -> Result<(), Damage> {
        self.between_transactions()?;
        announcement.time.get_or_insert(Millis::from(event.timestamp) * 1000);
        self.newest.clone_from(&announcement);
        self.transaction = Some(Transaction { start, announcement, ..Transaction::default() });
        Ok(())
    }

    fn query(&mut self, query: &Query<'_>, event: &Raw<'_>, start: Position) -> Result<(), Damage> {
        // A server that has been upgraded may still have such files.
        if self.transaction.is_none() && self.session.server.is_mysql_before(FIRST_TO_ANNOUNCE) {
            self.announce(Announcement::default(), event, start)?;
        }
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let mut session = self.session;
        let open = self.open()?;
        let (found, ends) = match query.control() {
            Some(Control::Begin) => {
                open.begun = true;
                (None, false)
            }
            Some(Control::XaStart(xid)) => {
                (open.begun, open.xid) = (true, Some(text(xid)));
                (None, false)
            }
            Some(control @ (Control::Rollback | Control::RollbackTo)) => {
                open.rolled_back |= open.has_rows;
                (None, control == Control::Rollback)
            }
            Some(Control::Marker) => (None, false),
            Some(Control::Commit) => (None, true),
            Some(Control::XaCommit(xid)) => (Some(Event::XaCommitted(text(xid))), true),
            Some(Control::XaRollback(xid)) => (Some(Event::XaRolledBack(text(xid))), true),
            None if open.is_void => (None, !open.begun),
            None => {
                session.doubtful = event.flags & USES_TEMPORARY_TABLE != 0;
                let session = query.session(session)?;
                let statement = Statement::logged(text(query.database), query.text, session);
                (Some(Event::Statement(statement)), !open.begun)
            }
        };
        self.found.extend(found.map(Found::Event));
        if ends {
            self.end_transaction();
        }
        Ok(())
    }

    fn map_table(&mut self, body: &[u8]) -> Result<(), Damage> {
        let heading = Heading::parse(body)?;
        let bytes = &body[8..];
        if self.tables.get(&heading.id).is_none_or(|known| known.bytes != bytes) {
            let [database, table] = [heading.database, heading.table].map(String::from_utf8_lossy);
            let table = Table {
                bytes: bytes.to_vec(),
                columns_start: bytes.len() - heading.columns.len(),
                name: self.session.table_name(&database, &table),
            };
            self.tables.insert(heading.id, table);
        }
        Ok(())
    }

    /// Yields no boundary: the new file's first event follows at once, and says which file it is.
    fn rotate(&mut self, body: &[u8]) -> Result<(), Stop> {
        self.between_transactions()?;
        let name = str::from_utf8(body.get(8..).unwrap_or_default()).ok();
        let (stem, file) =
            name.and_then(split_file_name).ok_or(Damage("a rotation names no file"))?;
        if stem != self.log.stem || file < self.position.file {
            return Err(Stop::Lost("the binlog's files have been named or numbered anew"));
        }
        if file > self.position.file {
            self.position = Position { file, offset: FILE_START };
            self.file_name = self.log.file_name(file);
            self.log.created = None;
        }
        Ok(())
    }

    fn begin_file(&mut self, event: &Raw<'_>) -> Result<(), Stop> {
        self.between_transactions()?;
        if *self.log.created.get_or_insert(event.timestamp) != event.timestamp {
            return Err(Stop::Lost("the binlog has been reset, and another file has that name"));
        }
        let version = event.body.iter().skip(2).take_while(|&&byte| byte != 0);
        self.session.server = Server::named(&String::from_iter(version.map(|&it| char::from(it))));
        self.end_transaction();
        Ok(())
    }

    /// Yields a boundary, whether or not a transaction is open.
    fn end_transaction(&mut self) {
        let ended = self.transaction.take().unwrap_or_default();
        if self.tables.len() > MAX_IDLE_MAPS {
            self.tables.clear();
        }
        self.found.push_back(Found::Event(Event::Boundary(Commit {
            next: self.position,
            time: ended.announcement.time,
            gtid: ended.announcement.gtid,
            rolled_back: ended.rolled_back,
        })));
    }

    fn open(&mut self) -> Result<&mut Transaction, Damage> {
        self.transaction.as_mut().ok_or(Damage("it is outside any transaction"))
    }

    fn begun(&mut self) -> Result<&mut Transaction, Damage> {
        let begun = self.transaction.as_mut().filter(|open| open.begun);
        begun.ok_or(Damage("it follows no BEGIN"))
    }

    fn between_transactions(&self) -> Result<(), Damage> {
        match self.transaction {
            Some(_) => Err(Damage("the transaction before it has no end")),
            None => Ok(()),
        }
    }
}
