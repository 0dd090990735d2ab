//! The other kind of destination, which has files and no SQL.

use std::sync::Arc;

use skidway_core::Fault;

use crate::{Dialect, Terms, Warehouse};

/// A place for files. Calls block. A path's parts are joined by `/`, and none is `.` or `..`.
///
/// A transient error is retried for a short while before it is returned.
pub trait Bucket: Send + Sync {
    fn packing(&self) -> Packing;

    /// None if there is no such file.
    fn get(&self, path: &str) -> Result<Option<Vec<u8>>, Fault>;

    /// The file appears whole or not at all, and is durable once this returns.
    fn put(&self, path: &str, content: Vec<u8>) -> Result<(), Fault>;

    /// Like `put`, but leaves a file that exists as it is.
    fn put_new(&self, path: &str, content: Vec<u8>) -> Result<(), Fault>;

    /// The names of the files and folders that are directly in a folder.
    fn children(&self, folder: &str) -> Result<Vec<String>, Fault>;
}

/// How records are put in files.
#[derive(Debug, Clone, Copy)]
pub struct Packing {
    pub file_bytes: usize,
    pub deflates: bool,
}

/// What a sink loads.
#[derive(Clone)]
pub enum Depot {
    Warehouse(Arc<dyn Warehouse>),
    Bucket(Arc<dyn Bucket>),
}

impl Depot {
    pub fn terms(&self) -> Terms {
        match self {
            Self::Warehouse(warehouse) => warehouse.terms(),
            Self::Bucket(_) => Terms { is_service: true, ..Terms::default() },
        }
    }

    pub fn dialect(&self) -> Option<Arc<dyn Dialect>> {
        match self {
            Self::Warehouse(warehouse) => Some(warehouse.dialect()),
            Self::Bucket(_) => None,
        }
    }

    pub fn may_have_changed(&self) -> bool {
        matches!(self, Self::Warehouse(warehouse) if warehouse.may_have_changed())
    }
}
