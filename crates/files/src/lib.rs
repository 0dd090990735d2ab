//! The files destination's buckets: GCS, S3, Azure and local folders.
//!
//! What goes into them, and under which names, the sink decides.

mod check;
mod client;
mod error;
mod login;

pub use client::Files;
