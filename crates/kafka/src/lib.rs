//! Everything that speaks Kafka. Calls block, so each service runs on a thread of its own.
//!
//! Where a call takes an address, that is a [`skidway_core::Address`]: a topic alone is its partition 0.

mod access;
mod check;
mod client;
mod closing;
mod cluster;
mod inflow;
mod journal;
mod link;
mod membership;
mod native;
mod policy;
mod producer;
mod reader;
mod registry;
mod schemas;

pub use check::{check, check_settings};
pub use cluster::Cluster;
pub use inflow::Inflow;
pub use journal::Journal;
pub use link::Link;
pub use membership::Membership;
pub use producer::{Delivery, Producer};
pub use reader::{Reader, Tail};
pub use registry::Registry;
pub use schemas::{FIRST_OWN_ID, SchemaStore};
