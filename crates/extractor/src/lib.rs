//! The extractor service: a thin loop round pure state machines.
//!
//! [`Extractor`] is told what happened and answers with [`Action`]s. It does no I/O and reads no
//! clock, so the model test drives the very code that the service does.

mod checkpoint;
mod chunk;
mod fence;
mod machine;
mod outbox;
mod service;
mod state_log;
mod table;

pub use checkpoint::Checkpoint;
pub use chunk::ChunkBuilder;
pub use machine::{Action, Extractor, Job, JobId, Outcome, Settings, Start, Work};
pub use service::{Ending, check, run};
pub use state_log::{StateLog, StateRecord, StateWriter};
pub use table::Form;
