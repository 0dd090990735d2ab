//! Connections, each with a session whose settings do not depend on the server's defaults.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder};
use secrecy::ExposeSecret;
use skidway_config::Mysql;
use tokio::time::timeout;

use super::error::{Error, Result};
use super::locked;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// A connection that has been idle for longer is tested before use, and given as long to answer.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const MAX_IDLE: usize = 16;
/// The protocol's limit. Without it the driver adopts the server's, which an event can exceed.
const MAX_PACKET_BYTES: usize = 1 << 30;

/// Results stay in each column's charset, dates that no calendar has may be compared, and no
/// statement waits long for a lock, since writers queue behind it.
const SESSION: &str = "SET NAMES utf8mb4, character_set_results = NULL, time_zone = '+00:00', \
    sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1, transaction_isolation = 'READ-COMMITTED', \
    completion_type = 'NO_CHAIN', lock_wait_timeout = 2, innodb_lock_wait_timeout = 3, \
    max_execution_time = 0, net_write_timeout = 3600, sql_auto_is_null = 0, sql_big_selects = 1, \
    sql_select_limit = 18446744073709551615 \
    /*!80003 , information_schema_stats_expiry = 0 */ \
    /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */";

pub(super) struct Pool {
    pub config: Mysql,
    idle: Mutex<Vec<(Lease, Instant)>>,
}

/// A connection that is cut when it is dropped. The driver would first read all of a result.
pub(super) struct Lease(Option<Conn>);

impl Pool {
    pub fn new(config: Mysql) -> Self {
        Self { config, idle: Mutex::default() }
    }

    pub async fn connect(&self) -> Result<Conn> {
        let password = self.config.password.reveal()?;
        let options = OptsBuilder::default()
            .ip_or_hostname(&self.config.host)
            .tcp_port(self.config.port)
            .user(Some(&self.config.user))
            .pass(Some(password.expose_secret()))
            .prefer_socket(false)
            .max_allowed_packet(Some(MAX_PACKET_BYTES))
            .tcp_keepalive(Some(Duration::from_secs(30)))
            .stmt_cache_size(0)
            .connect_attribute("program_name", "skidway")
            .init(vec![SESSION]);
        let connected = timeout(CONNECT_DEADLINE, Conn::new(options)).await;
        Ok(connected.map_err(|_| Error::TimedOut)??)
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
        Ok(Lease(Some(self.connect().await?)))
    }

    /// The connection must have no open transaction or unread result.
    pub fn give_back(&self, lease: Lease) {
        let mut idle = locked(&self.idle);
        if idle.len() < MAX_IDLE {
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
        self.0.as_mut().expect("only dropping a lease empties it")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // One poll says goodbye if that needs no waiting. The socket closes either way.
        if let Some(conn) = self.0.take() {
            conn.disconnect().now_or_never();
        }
    }
}
