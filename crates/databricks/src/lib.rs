//! The Databricks destination.
//!
//! Rows go as Parquet files to a volume, and a SQL warehouse merges them from there. Every
//! statement is also valid in open-source Spark with Delta, which is what the tests run.

mod api;
mod catalog;
mod check;
mod convert;
mod dialect;
mod history;
mod label;
mod login;
mod refusal;
mod result;
mod retype;
mod session;
mod staging;
mod statement;
#[cfg(test)]
mod tests;
mod volume;
mod workspace;

use std::sync::Arc;

use skidway_core::{Backoff, Fault, Finding};
use skidway_warehouse::{Dialect, Purpose, Session, Terms, Warehouse};

use crate::session::DatabricksSession;
use crate::workspace::Workspace;

pub struct Databricks {
    workspace: Arc<Workspace>,
}

impl Databricks {
    /// Makes no request and reads no secret.
    pub fn new(config: &skidway_config::Databricks, pipeline: &str) -> Result<Self, Fault> {
        Ok(Self { workspace: Arc::new(Workspace::new(config, pipeline, Backoff::TRANSIENT)) })
    }
}

impl Warehouse for Databricks {
    fn dialect(&self) -> Arc<dyn Dialect> {
        self.workspace.dialect.clone()
    }

    fn terms(&self) -> Terms {
        Terms { is_service: true, ..Terms::default() }
    }

    fn connect(&self, purpose: &Purpose) -> Result<Box<dyn Session>, Fault> {
        self.workspace.api.log_in()?;
        Ok(Box::new(DatabricksSession::new(self.workspace.clone(), purpose)))
    }

    fn check(&self, _schemas: &[String]) -> Vec<Finding> {
        check::findings(&self.workspace)
    }
}
