//! What all of a destination's sessions share.

use std::sync::Arc;

use skidway_config::Databricks as Config;
use skidway_core::Backoff;

use crate::api::Api;
use crate::dialect::DatabricksDialect;
use crate::history::Unsettled;
use crate::volume::Volume;

pub(crate) struct Workspace {
    pub api: Api,
    pub dialect: Arc<DatabricksDialect>,
    pub volume: Volume,
    pub warehouse_id: String,
    pub pipeline: String,
    pub unsettled: Unsettled,
}

impl Workspace {
    pub fn new(config: &Config, pipeline: &str, backoff: Backoff) -> Self {
        let dialect = DatabricksDialect {
            catalog: config.catalog.to_lowercase(),
            home: config.schema.to_lowercase(),
            location: config.location.as_ref().map(|url| url.trim_end_matches('/').to_owned()),
        };
        Self {
            api: Api::new(config, backoff),
            volume: Volume::new(&dialect.catalog, &dialect.home, &config.volume.to_lowercase()),
            dialect: Arc::new(dialect),
            warehouse_id: config.warehouse_id().to_owned(),
            pipeline: pipeline.to_owned(),
            unsettled: Unsettled::default(),
        }
    }
}
