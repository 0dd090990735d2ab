//! The sink service: a thin loop round pure state machines.
//!
//! [`Sink`] decides everything, and reaches Kafka only through [`Bus`]. Between ticks it spools
//! records. On a tick it fixes each topic's goal at the newest watermark, reads up to it, and hands
//! out a [`Job`] for each table that has changed.

mod approval;
mod arrivals;
mod backlog;
mod books;
mod budget;
mod bus;
mod cells;
mod columns;
mod dataflow;
mod feed;
mod files;
mod job;
mod letters;
mod lineage;
mod member;
mod pass;
mod plan;
mod progress;
mod reading;
mod records;
mod requests;
mod reshaping;
mod screening;
mod seating;
mod service;
mod settings;
mod sink;
mod spool;
mod standing;
mod task;

pub use books::vet_folder;
pub use bus::Bus;
pub use cells::cell;
pub use columns::table_spec;
pub use files::{OWN_FOLDER, folders};
pub use job::{Job, Outcome};
pub use progress::Progress;
pub use service::{Finish, run};
pub use settings::Settings;
pub use sink::{Bulletin, LoadVitals, Sink, TargetVitals};
