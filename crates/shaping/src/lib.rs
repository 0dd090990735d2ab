//! What the rules make of a table's columns and rows. No I/O.
//!
//! A table that no rule changes has no [`Shaper`], so its rows never come here.

mod aliases;
mod binding;
mod filter;
mod lineage;
mod rulebook;
mod rules;
mod shaper;
#[cfg(test)]
mod tests;
mod text;
mod treatment;

pub use lineage::shaped_lineage;
pub use rulebook::{Rulebook, Subject};
pub use shaper::Shaper;
