//! The sink service: a thin loop round pure state machines.
//!
//! [`Sink`] decides everything, and reaches Kafka only through [`Bus`]. Between ticks it spools
//! records. On a tick it fixes each topic's goal at the newest watermark, reads up to it, and loads.

mod arrivals;
mod bus;
mod cells;
mod feed;
mod load;
mod plan;
mod progress;
mod requests;
mod service;
mod sink;
mod spool;
mod standing;

pub use bus::Bus;
pub use progress::Progress;
pub use service::{Finish, run};
pub use sink::Sink;
