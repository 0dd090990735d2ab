//! A small real write, which proves that the credentials can do all that a sink does.

use skidway_core::{Fault, Finding};
use skidway_warehouse::Bucket;

use crate::Files;

impl Files {
    /// `folder` is where Skidway keeps its own files.
    pub fn check(&self, folder: &str) -> Vec<Finding> {
        let path = format!("{folder}/check-{:08x}", fastrand::u32(..));
        if let Err(fault) = self.put_new(&path, b"first".into()) {
            return vec![fault.into()];
        }
        let tried = self.try_the_rest(folder, &path).unwrap_or_else(|fault| Some(fault.into()));
        let litter = self.delete(&path).err().map(|fault| {
            let fix = "Delete it yourself. The sink deletes nothing, and needs no such right.";
            Finding::advice("check_file_left", fault.cause, fix)
        });
        tried.into_iter().chain(litter).collect()
    }

    fn try_the_rest(&self, folder: &str, path: &str) -> Result<Option<Finding>, Fault> {
        self.put_new(path, b"second".into())?;
        let was_kept = self.get(path)?.as_deref() == Some(b"first");
        self.put(path, b"third".into())?;
        self.children(folder)?;
        Ok((!was_kept).then(|| {
            Finding::advice(
                "bucket_overwrites",
                "the server ignores the condition that a file be new, so two sinks could give one folder to two tables",
                "Run one sink of this destination.",
            )
        }))
    }
}
