//! The `Warehouse` trait, and the SQL that every destination shares.
//!
//! A destination supplies a [`Dialect`], which is pure, and a [`Session`], which runs statements
//! and stages rows. [`Loader`] does the rest in the same way for all of them.

mod bookkeeping;
mod loader;
mod sql;
mod survey;
mod table;
mod traits;

pub use bookkeeping::StatusRow;
pub use loader::{Fill, Floor, Loader};
pub use survey::{Place, Survey};
pub use table::{Cell, Column, PhysicalName, Staged, TableSpec, column_name};
pub use traits::{Dialect, RowWriter, Session, Warehouse};
