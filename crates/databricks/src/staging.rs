//! Staged rows: a folder of Parquet files, which statements read in place. The API has no session
//! that could hold a temporary table.

use std::sync::Arc;

use skidway_core::Fault;
use skidway_warehouse::{Rows, Staged, write_parquet};

use crate::volume::Volume;
use crate::workspace::Workspace;

const FILE_BYTES: usize = 128 << 20;

/// Its files go when it is dropped.
pub(crate) struct Staging {
    workspace: Arc<Workspace>,
    folder: String,
    files: Vec<String>,
    /// Its name in SQL.
    pub relation: String,
}

impl Staging {
    pub fn upload(
        workspace: &Arc<Workspace>,
        columns: &[Staged],
        rows: &mut Rows<'_>,
    ) -> Result<Self, Fault> {
        let Workspace { api, volume, .. } = &**workspace;
        let (folder, relation) = (Volume::new_folder(), no_rows(columns));
        let mut staging =
            Self { workspace: workspace.clone(), folder, files: Vec::new(), relation };
        write_parquet(columns, FILE_BYTES, rows, &mut |file| {
            let name = format!("{}.parquet", staging.files.len());
            volume.upload(api, [&staging.folder, &name], &file)?;
            staging.files.push(name);
            Ok(())
        })?;
        if !staging.files.is_empty() {
            staging.relation = volume.relation(&staging.folder);
            volume.sweep(api);
        }
        Ok(staging)
    }

    /// For when a statement may yet read them: it would take some of the files for all.
    pub fn abandon(&mut self) {
        self.files.clear();
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.files.is_empty() {
            self.workspace.volume.remove(&self.workspace.api, &self.folder, &self.files);
        }
    }
}

fn no_rows(columns: &[Staged]) -> String {
    let column = |(index, staged): (usize, &Staged)| match staged {
        Staged::Int => format!("CAST(NULL AS BIGINT) AS c{index}"),
        Staged::Float => format!("CAST(NULL AS DOUBLE) AS c{index}"),
        Staged::Text => format!("CAST(NULL AS STRING) AS c{index}"),
    };
    format!(
        "(SELECT {} WHERE FALSE)",
        Vec::from_iter(columns.iter().enumerate().map(column)).join(", ")
    )
}
