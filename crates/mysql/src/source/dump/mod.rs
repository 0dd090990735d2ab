//! A connection on which the server sends its binlog.
//!
//! It is not the driver's, which allocates four times and reads the clock for each event: on
//! one-row transactions, that is about a third of the extractor's time.

mod handshake;
mod link;

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use mysql_async::Opts;
use mysql_common::packets::ComRegisterSlave;
use mysql_common::packets::binlog_request::BinlogRequest;
use skidway_config::SslMode;
use tokio::time::timeout;

use self::link::{END, Link, OK, serialized};
use super::error::{Error, Result};
use super::pool::{CONNECT_DEADLINE, Pool, SERVER_ID};
use crate::binlog::framer::{Framer, HEADER_BYTES, Unpacker};
use crate::binlog::raw::{PAYLOAD, Raw};

pub(super) struct Dump {
    link: Link,
    framer: Framer,
    /// The length of the last body that came over the link.
    body_bytes: usize,
    /// Set from a compressed transaction's own event until the one after its last.
    unpacker: Option<Unpacker>,
}

impl Dump {
    /// With a session like that of the pool's own connections, on the same server.
    pub async fn connect(pool: &Pool) -> Result<Self> {
        timeout(CONNECT_DEADLINE, Self::log_in(pool)).await.map_err(|_| Error::TimedOut)?
    }

    async fn log_in(pool: &Pool) -> Result<Self> {
        let options = Opts::from(pool.options().await?);
        let may_be_plain = pool.config.ssl_mode() == SslMode::Preferred;
        let mut link = handshake::log_in(&options, may_be_plain).await?;
        for statement in options.init() {
            link.query(statement).await?;
        }
        pool.expect_server(link.query(SERVER_ID).await?.unwrap_or_default())?;
        Ok(Self { link, framer: Framer::default(), body_bytes: 0, unpacker: None })
    }

    pub async fn request(&mut self, request: &BinlogRequest<'_>) -> Result<()> {
        let (link, server_id) = (&mut self.link, request.server_id());
        link.query(&settings(server_id)).await?;
        link.command(&serialized(&ComRegisterSlave::new(server_id))).await?;
        link.receive().await?;
        link.command(&serialized(&request.as_cmd())).await
    }

    /// None if the server has ended the stream.
    #[inline]
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Raw<'_>>>> {
        ready!(self.poll_advance(context))?;
        Poll::Ready(self.frame())
    }

    pub async fn next(&mut self) -> Result<Option<Raw<'_>>> {
        poll_fn(|context| self.poll_advance(context)).await?;
        self.frame()
    }

    /// That of the event which was given last.
    #[inline]
    pub fn body(&self) -> &[u8] {
        match &self.unpacker {
            Some(unpacker) => unpacker.event().map_or(&[], |event| event.body),
            None => {
                let rest = self.link.packet().get(1 + HEADER_BYTES..).unwrap_or_default();
                rest.get(..self.body_bytes).unwrap_or_default()
            }
        }
    }

    #[inline]
    fn poll_advance(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if let Some(unpacker) = &mut self.unpacker {
            if unpacker.advance()? {
                return Poll::Ready(Ok(()));
            }
            self.unpacker = None;
        }
        self.link.poll_packet(context)
    }

    #[inline]
    fn frame(&mut self) -> Result<Option<Raw<'_>>> {
        match (&mut self.unpacker, self.link.packet()) {
            (Some(unpacker), _) => Ok(Some(unpacker.event()?)),
            (unpacker, [OK, bytes @ ..]) => {
                let event = self.framer.frame(bytes)?;
                self.body_bytes = event.body.len();
                if event.event_type == PAYLOAD {
                    *unpacker = Some(Unpacker::new(event.body)?);
                }
                Ok(Some(event))
            }
            (_, [END, rest @ ..]) if rest.len() < 8 => Ok(None),
            _ => Err(Error::Unexpected),
        }
    }
}

/// Asks for a heartbeat each second, for checksums, and for MariaDB's own events in place of
/// stand-ins. While a replica has no uuid, MySQL 5.7 answers anyone's SHOW SLAVE HOSTS with a
/// malformed packet.
fn settings(server_id: u32) -> String {
    format!(
        "SET @source_heartbeat_period = 1000000000, @master_heartbeat_period = 1000000000, \
         @master_binlog_checksum = 'ALL', @mariadb_slave_capability = 4, \
         @slave_uuid = '736b6964-7761-7900-0000-{server_id:012x}'"
    )
}

/// The server evicts any other replica with the same id. Low ones are those that people choose.
pub(super) fn any_server_id() -> u32 {
    fastrand::u32(1 << 24..)
}
