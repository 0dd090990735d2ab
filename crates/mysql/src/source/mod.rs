//! Everything that talks to the server.

mod catalog;
mod charsets;
mod comments;
mod databases;
mod dump;
mod error;
mod failover;
mod fence;
mod foreign_keys;
mod head;
mod login;
mod named_key;
mod pool;
mod preflight;
mod provider;
mod query;
mod read;
mod retention;
mod size;
mod stream;
mod survey;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use skidway_core::{Fault, Position, TableName};

pub use catalog::Description;
pub use comments::Comments;
pub use error::{DAMAGED_EVENT, POSITION_LOST, SERVER_CHANGED, TABLE_CHANGED};
pub use fence::Fence;
pub use head::Head;
pub use read::{Chunk, Read, Selection};
pub use stream::Binlog;
pub use survey::Survey;

use crate::Charsets;
use error::Error;
use pool::Pool;

const QUERY_DEADLINE: Duration = Duration::from_secs(30);
/// For calls whose work grows with a chunk or with the catalog.
const SCAN_DEADLINE: Duration = Duration::from_secs(300);

/// One MySQL server: the first that answers at the address. It connects when it is first used, and
/// again after a failure.
#[derive(Clone)]
pub struct Source(Arc<Shared>);

struct Shared {
    pool: Pool,
    charsets: Mutex<Arc<Charsets>>,
    /// Where a stream last met its deadline, and what that was.
    stalled: Mutex<Option<(Position, Duration)>>,
    /// When the keys that rules name were last found fit.
    vetted: Mutex<HashMap<TableName, Instant>>,
}

impl Source {
    pub fn new(config: &skidway_config::Mysql) -> Self {
        Self(Arc::new(Shared {
            pool: Pool::new(config.clone()),
            charsets: Mutex::default(),
            stalled: Mutex::default(),
            vetted: Mutex::default(),
        }))
    }

    /// The same address, at which another server may now answer. It shares no connection with this.
    pub fn anew(&self) -> Self {
        let source = Self::new(&self.0.pool.config);
        *locked(&source.0.stalled) = *locked(&self.0.stalled);
        source
    }

    fn address(&self) -> String {
        let config = &self.0.pool.config;
        format!("{}:{}", config.host, config.port)
    }

    /// Gives `work` a deadline, and turns its error into a fault.
    async fn call<T>(
        &self,
        deadline: Duration,
        table: Option<&TableName>,
        work: impl Future<Output = error::Result<T>>,
    ) -> Result<T, Fault> {
        let outcome = tokio::time::timeout(deadline, work).await;
        outcome.unwrap_or(Err(Error::TimedOut)).map_err(|error| self.fault(error, table))
    }

    fn fault(&self, error: Error, table: Option<&TableName>) -> Fault {
        let fault = error.into_fault(&self.address(), table);
        if matches!(fault.code, "mysql_unreachable" | "mysql_timeout") {
            self.0.pool.clear();
        }
        fault
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Source").field(&self.address()).finish()
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
