//! What a bucket holds, and under which names. Pure. docs/files.md is the contract.

mod names;
mod notes;
mod shelf;

pub(crate) use self::names::{FLOORS, progress_path, status_path};
pub use self::names::{OWN_FOLDER, folders};
pub(crate) use self::notes::{Floors, Holder, Shapes, Status};
pub(crate) use self::shelf::Shelf;

/// Its path in the bucket, and its content.
pub(crate) type File = (String, Vec<u8>);
