//! The I/O round [`crate::Extractor`]: MySQL on tokio, and Kafka through calls that block.

mod catalog;
mod check;
mod claim;
mod codecs;
mod databases;
mod footing;
mod session;
mod snapshot;

use std::collections::HashMap;

use skidway_config::Config;
use skidway_core::{Class, Fault, Placement, Position, Signal, supervise};
use skidway_mysql::{DAMAGED_EVENT, GtidSet, POSITION_LOST, Source};
use tokio::runtime::Handle;

use crate::Vitals;

pub use catalog::{CapturedTable, Catalog, list_tables, read_comments};
pub use check::{binlog_retention, check};
pub use databases::Ask;
pub use snapshot::{Page, Snapshot};

const DAMAGE_BEFORE_EXIT: u32 = 3;

/// How the caller watches an extractor, and stops it.
pub struct Controls {
    /// Raised once all that was committed at the start, and every copy, is in Kafka.
    pub caught_up: Signal,
    pub stop: Signal,
    /// Called every few seconds while the stream is being read.
    pub show: Box<dyn Fn(Vitals) + Send>,
    pub ask: Ask,
}

/// What one session passes to the next. Losing it costs only time.
#[derive(Debug, Default)]
struct Memory {
    /// The last generation that this process claimed.
    generation: Option<u64>,
    position_lost: bool,
    /// The transactions that any extractor can have published, if that is known.
    published: Option<GtidSet>,
    /// Topics that refused a record. Their tables start the next session paused.
    quarantine: HashMap<Placement, Fault>,
    /// Where a damaged event was met, and how many times in a row.
    damage: (Position, u32),
}

impl Memory {
    /// Notes why a session ended at `position`, and returns the fault to act on.
    fn note(&mut self, fault: Fault, position: Position) -> Fault {
        match fault.code {
            POSITION_LOST => {
                self.position_lost = true;
                fault.restart()
            }
            DAMAGED_EVENT => {
                self.damage =
                    (position, if self.damage.0 == position { self.damage.1 + 1 } else { 1 });
                let class = if self.damage.1 < DAMAGE_BEFORE_EXIT {
                    Class::Transient
                } else {
                    Class::Fatal
                };
                Fault { class, ..fault }
            }
            _ => fault,
        }
    }
}

/// Runs a source's extractor on this thread until it is stopped. Returns why any table is paused.
pub fn run(
    config: &Config,
    source: &str,
    runtime: &Handle,
    controls: &Controls,
) -> Result<Vec<String>, Fault> {
    let _entered = runtime.enter();
    let mut mysql = Source::new(&config.sources[source].mysql);
    let mut memory = Memory::default();
    supervise(&controls.stop, || {
        mysql = mysql.anew();
        runtime.block_on(session::run(config, source, &mysql, &mut memory, controls))
    })
}
