//! The vocabulary that every other crate shares. No I/O.

mod backoff;
mod batch;
mod clock;
pub mod control;
mod fault;
mod layout;
mod ledger;
mod names;
mod order;
mod pattern;
pub mod stored;
mod supervise;
mod writer;

pub use backoff::Backoff;
pub use batch::{Batch, Record};
pub use clock::{Millis, now};
pub use fault::{Class, Fault, Finding};
pub use layout::{Field, Kind, Layout};
pub use ledger::{Ledger, SourceLedger, TableLedger};
pub use names::{Origin, Route, TableName, Target, Topics, short_hash};
pub use order::{Boundary, FIRST_STREAMED_ORDINAL, Position, SortKey, next_by_clock};
pub use pattern::Pattern;
pub use supervise::{Signal, supervise};
pub use writer::{Generations, Writer};
