//! Connections, each with a session whose settings do not depend on the server's defaults.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, OptsBuilder};
use skidway_config::{Mysql, SslMode};
use tokio::time::timeout;

use super::error::{Error, Result, server_changed};
use super::login::Login;
use super::{locked, query};

pub(super) const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// A connection that has been idle for longer is tested before use, and given as long to answer.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const MAX_IDLE: usize = 16;
/// So that the address is resolved again, and a failover is seen though the old server lives on.
const MAX_AGE: Duration = Duration::from_secs(30);

/// Results stay in each column's charset, dates that no calendar has may be compared, a sort by a
/// key's prefix looks at all of it, and no statement waits long for a lock, since writers queue
/// behind it. MariaDB passes over MySQL's version comments from 5.7 on.
const SESSION: [&str; 2] = [
    "SET NAMES utf8mb4, character_set_results = NULL, time_zone = '+00:00', \
    sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1, completion_type = 'NO_CHAIN', \
    lock_wait_timeout = 2, innodb_lock_wait_timeout = 3, net_write_timeout = 3600, \
    sql_auto_is_null = 0, sql_big_selects = 1, sql_select_limit = 18446744073709551615, \
    max_sort_length = 32768, sort_buffer_size = 33554432 \
    /*M! , max_statement_time = 0 */ /*!50708 , max_execution_time = 0 */ \
    /*!80003 , information_schema_stats_expiry = 0 */ \
    /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];

/// MariaDB has no uuid. Unlike SELECT, this lets `check` get as far as saying that a server is too old.
pub(super) const SERVER_ID: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name = /*M! 'server_id' OR Variable_name = */ 'server_uuid'";

pub(super) struct Pool {
    pub config: Mysql,
    login: Login,
    idle: Mutex<Vec<(Lease, Instant)>>,
    /// The id of the server that all connections must be to, since positions mean nothing elsewhere.
    server: Mutex<Option<String>>,
}

/// A connection that is cut when it is dropped. The driver would first read all of a result.
pub(super) struct Lease {
    conn: Option<Conn>,
    opened: Instant,
}

impl Pool {
    pub fn new(config: Mysql) -> Self {
        Self { config, login: Login::default(), idle: Mutex::default(), server: Mutex::default() }
    }

    pub async fn connect(&self) -> Result<Conn> {
        let connected = timeout(CONNECT_DEADLINE, self.log_in()).await;
        let (conn, server) = connected.map_err(|_| Error::TimedOut)??;
        self.expect_server(server).map(|()| conn)
    }

    pub async fn options(&self) -> Result<OptsBuilder> {
        Ok(self.login.options(&self.config).await?.init(SESSION.to_vec()))
    }

    /// `server` is what a new connection has answered to [`SERVER_ID`].
    pub fn expect_server(&self, server: String) -> Result<()> {
        let is_same = *locked(&self.server).get_or_insert_with(|| server.clone()) == server;
        if is_same { Ok(()) } else { Err(server_changed().into()) }
    }

    async fn log_in(&self) -> Result<(Conn, String)> {
        let options = self.options().await?;
        let mut conn = match Conn::new(options.clone()).await {
            Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                if self.config.ssl_mode() == SslMode::Preferred =>
            {
                Conn::new(options.ssl_opts(None)).await?
            }
            other => other?,
        };
        let id = query::first(&mut conn, SERVER_ID).await?;
        Ok((conn, id.as_ref().and_then(|record| record.optional(1)).unwrap_or_default().to_owned()))
    }

    pub async fn take(&self) -> Result<Lease> {
        let idle = locked(&self.idle).pop();
        if let Some((mut lease, since)) = idle {
            if since.elapsed() < TRUSTED_FOR
                || matches!(timeout(TRUSTED_FOR, lease.conn().ping()).await, Ok(Ok(())))
            {
                return Ok(lease);
            }
            self.clear();
        }
        Ok(Lease { conn: Some(self.connect().await?), opened: Instant::now() })
    }

    /// The connection must have no open transaction or unread result.
    pub fn give_back(&self, lease: Lease) {
        let mut idle = locked(&self.idle);
        if idle.len() < MAX_IDLE && lease.opened.elapsed() < MAX_AGE {
            idle.push((lease, Instant::now()));
        }
    }

    /// When one connection has failed, the others are likely dead too.
    pub fn clear(&self) {
        locked(&self.idle).clear();
    }
}

impl Lease {
    pub fn conn(&mut self) -> &mut Conn {
        self.conn.as_mut().expect("only dropping a lease empties it")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // One poll says goodbye if that needs no waiting. The socket closes either way.
        if let Some(conn) = self.conn.take() {
            conn.disconnect().now_or_never();
        }
    }
}
