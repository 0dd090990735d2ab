//! The volume that holds staged files, through the Files API.

use std::io::Seek;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use reqwest::blocking::Body;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use skidway_core::{DAY, Fault, Millis, now};
use skidway_warehouse::ParquetFile;

use crate::api::{Answer, Api, segment};
use crate::dialect::quote;
use crate::{catalog, refusal};

const UPLOAD_TIMEOUT: Duration = Duration::from_mins(15);
/// By default Databricks ends a statement after two days, so nothing reads an older folder.
const ABANDONED_AFTER: Millis = 3 * DAY;
const FOLDER_PREFIX: &str = "skidway-";

pub(crate) struct Volume {
    /// Its catalog, its schema and its own.
    names: [String; 3],
    swept_at: AtomicU64,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
}

impl Volume {
    pub fn new(catalog: &str, schema: &str, name: &str) -> Self {
        Self { names: [catalog, schema, name].map(str::to_owned), swept_at: AtomicU64::new(0) }
    }

    pub fn new_folder() -> String {
        format!("{FOLDER_PREFIX}{}-{:016x}", now(), fastrand::u64(..))
    }

    /// A folder's files as a table.
    pub fn relation(&self, folder: &str) -> String {
        format!("parquet.{}", quote(&format!("/Volumes/{}/{folder}/", self.names.join("/"))))
    }

    /// Creates the volume if it is missing.
    pub fn upload(&self, api: &Api, place: [&str; 2], file: &ParquetFile) -> Result<(), Fault> {
        let put = || {
            api.send(Method::PUT, &self.url("files", &place), &|request| {
                let reopened = file.file.try_clone().and_then(|mut it| it.rewind().map(|()| it));
                let content = reopened.map_err(|error| Fault::cannot_spill(&error, "the sink"))?;
                Ok(request
                    .query(&[("overwrite", "true")])
                    .header(CONTENT_TYPE, "application/octet-stream")
                    .timeout(UPLOAD_TIMEOUT)
                    .body(Body::sized(content, file.bytes)))
            })
        };
        let mut answer = put()?;
        if answer.status == StatusCode::NOT_FOUND {
            self.create(api)?;
            answer = put()?;
        }
        if answer.status.is_success() { Ok(()) } else { Err(self.refusal(&answer)) }
    }

    /// What cannot be removed now is left for [`Self::sweep`].
    pub fn remove(&self, api: &Api, folder: &str, files: &[String]) {
        if files.iter().all(|file| api.try_delete(&self.url("files", &[folder, file]))) {
            api.try_delete(&self.url("directories", &[folder]));
        }
    }

    /// Once a day, removes what killed sinks have left. No load depends on that.
    pub fn sweep(&self, api: &Api) {
        let now = now();
        let is_due = |last: Millis| (last + DAY < now).then_some(now);
        if self.swept_at.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_due).is_err() {
            return;
        }
        let is_abandoned = |folder: &String| {
            let time = folder.strip_prefix(FOLDER_PREFIX).and_then(|rest| rest.split_once('-'));
            let time = time.and_then(|(time, _)| time.parse::<Millis>().ok());
            time.is_some_and(|time| time < now.saturating_sub(ABANDONED_AFTER))
        };
        for folder in self.entries(api, &[]).into_iter().filter(is_abandoned) {
            self.remove(api, &folder, &self.entries(api, &[&folder]));
        }
    }

    fn entries(&self, api: &Api, folder: &[&str]) -> Vec<String> {
        let listed = api.list::<Entry>(&self.url("directories", folder), &[], "contents");
        listed.into_iter().flatten().flatten().map(|entry| entry.name).collect()
    }

    fn create(&self, api: &Api) -> Result<(), Fault> {
        let [catalog, schema, name] = &self.names;
        let volume = json!({
            "catalog_name": catalog, "schema_name": schema, "name": name, "volume_type": "MANAGED",
        });
        let path = format!("{}/volumes", catalog::PATH);
        let answer = api.send(Method::POST, &path, &|request| Ok(request.json(&volume)))?;
        // Another load may have been quicker.
        match answer.status.is_success() || answer.mentions("already_exists") {
            true => Ok(()),
            false => Err(self.refusal(&answer)),
        }
    }

    fn refusal(&self, answer: &Answer) -> Fault {
        let [catalog, schema, name] = self.names.each_ref().map(|name| quote(name));
        let grant = format!(
            "Run: GRANT USE SCHEMA, CREATE VOLUME, READ VOLUME, WRITE VOLUME ON SCHEMA {catalog}.{schema} TO `<principal>`;"
        );
        refusal::of_request(answer, &format!("the volume {catalog}.{schema}.{name}"), &grant)
    }

    fn url(&self, resource: &str, below: &[&str]) -> String {
        let names = self.names.iter().map(String::as_str).chain(below.iter().copied());
        format!("/api/2.0/fs/{resource}/Volumes/{}", Vec::from_iter(names.map(segment)).join("/"))
    }
}
