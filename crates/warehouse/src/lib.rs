//! The `Warehouse` trait, and the SQL that every destination shares.
//!
//! A destination supplies a [`Dialect`], which is pure, and a [`Session`], which runs statements
//! and stages rows. [`Survey`], [`Loader`] and [`Books`] do the rest in the same way for all.
//! One that has files and no SQL supplies a [`Bucket`] instead.

mod adoption;
pub mod audit;
mod batches;
mod bookkeeping;
mod bucket;
mod cell;
mod dialect;
mod evolution;
mod loader;
mod names;
mod parquet_files;
mod patience;
mod replacement;
mod script;
mod spec;
mod sql;
mod survey;
mod sweep;
mod traits;
mod trial;

pub use adoption::Fit;
pub use batches::write_batches;
pub use bookkeeping::{Books, Claim, StatusRow, completeness_query, status_table};
pub use bucket::{Bucket, Depot, Packing};
pub use cell::{Cell, Staged};
pub use dialect::{Dialect, NewTable, Role};
pub use evolution::Reshape;
pub use loader::{Loader, Staging};
pub use names::{Names, PhysicalName, column_name, schema_name};
pub use parquet_files::{ParquetFile, write_parquet};
pub use patience::{Patience, steady_cause};
pub use replacement::Replacement;
pub use script::{every_statement, script_for};
pub use spec::{Column, DELETED, LOADED_AT, Operation, Part, TableSpec, Tail};
pub use sql::Floor;
pub use survey::{
    Identities, NOT_OURS, Occupant, Place, Resident, Survey, mode_changed, pipeline_of,
};
pub use sweep::Sweep;
pub use traits::{Listed, OUT_OF_MEMORY, Purpose, RowWriter, Rows, Session, Terms, Warehouse};
pub use trial::trial_load;
