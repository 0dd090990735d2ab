//! Google's resumable upload, which starts a load job once the last byte has arrived.

use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use gcp_bigquery_client::model::job::Job;
use reqwest::blocking::{Body, Response};
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, LOCATION, RANGE};
use skidway_core::Fault;
use skidway_warehouse::ParquetFile;

use crate::api::Api;
use crate::error::is_worth_retrying;
use crate::trouble::Trouble;

const CHUNK_TIMEOUT: Duration = Duration::from_secs(600);

struct Upload<'a> {
    api: &'a Api,
    job: &'a Job,
    file: &'a ParquetFile,
    /// None until the upload has been opened. Whoever has it can write to the upload.
    url: Option<String>,
    /// How many bytes Google has. None after a failure, when it must be asked.
    received: Option<u64>,
}

/// Returns once the job exists.
pub fn send(api: &Api, job: &Job, file: &ParquetFile) -> Result<(), Trouble> {
    let mut upload = Upload { api, job, file, url: None, received: None };
    let (mut retries, mut furthest) = (api.options.retries(), 0);
    loop {
        let trouble = match upload.step() {
            Ok(None) => return Ok(()),
            Ok(Some(received)) if received > furthest => {
                (retries, furthest) = (api.options.retries(), received);
                continue;
            }
            Ok(Some(_)) => continue,
            // The last reply was lost, and the upload that was opened next has the same job id.
            Err(trouble) if trouble.status() == Some(409) => return Ok(()),
            Err(trouble) => trouble,
        };
        upload.received = None;
        // An upload that was refused stays refused, and one that is gone stays gone.
        let is_over = matches!(trouble.status(), Some(400..500));
        let was_open = upload.url.take_if(|_| is_over).is_some();
        let trouble = match trouble {
            Trouble::Refused(refusal)
                if was_open
                    && matches!(refusal.status, 404 | 410)
                    && !refusal.message.contains(": Dataset ") =>
            {
                Trouble::Network("it has lost an upload".to_owned())
            }
            trouble => trouble,
        };
        if !(is_worth_retrying(&trouble) && retries.wait()) {
            return Err(trouble);
        }
    }
}

impl Upload<'_> {
    /// Makes one request. Returns the bytes that Google has, or None if the job has started.
    fn step(&mut self) -> Result<Option<u64>, Trouble> {
        let Some(url) = &self.url else {
            (self.url, self.received) = (Some(self.open()?), Some(0));
            return Ok(self.received);
        };
        let reply = match self.received.filter(|&from| from < self.file.bytes) {
            Some(from) => self.put_chunk(url, from)?,
            None => self.ask_progress(url)?,
        };
        if reply.status().is_success() {
            return Ok(None);
        }
        let received = bytes_received(&reply)?;
        if self.received.replace(received).is_some_and(|before| received <= before) {
            return Err(Trouble::Network("an upload makes no progress".to_owned()));
        }
        Ok(self.received)
    }

    fn open(&self) -> Result<String, Trouble> {
        let reply = self.api.send(|| {
            let request = self.api.transport.http.post(self.api.url(&["upload"], &["jobs"]));
            Ok(request
                .query(&[("uploadType", "resumable")])
                .header("X-Upload-Content-Type", "application/octet-stream")
                .header("X-Upload-Content-Length", self.file.bytes)
                .json(self.job))
        })?;
        let url = reply.headers().get(LOCATION).and_then(|url| url.to_str().ok());
        url.map(str::to_owned).ok_or_else(Trouble::unreadable)
    }

    fn put_chunk(&self, url: &str, from: u64) -> Result<Response, Trouble> {
        let total = self.file.bytes;
        let length = self.api.options.chunk_bytes.clamp(1, total - from);
        self.api.send(|| {
            let mut file = self.file.file.try_clone().map_err(disk_fault)?;
            file.seek(SeekFrom::Start(from)).map_err(disk_fault)?;
            let request = self.api.transport.http.put(url).timeout(CHUNK_TIMEOUT);
            Ok(request
                .header(CONTENT_RANGE, format!("bytes {from}-{}/{total}", from + length - 1))
                .body(Body::sized(file.take(length), length)))
        })
    }

    fn ask_progress(&self, url: &str) -> Result<Response, Trouble> {
        self.api.send(|| {
            let request = self.api.transport.http.put(url).header(CONTENT_LENGTH, 0);
            Ok(request.header(CONTENT_RANGE, format!("bytes */{}", self.file.bytes)))
        })
    }
}

/// From `Range: bytes=0-41`, which is absent while Google has nothing.
fn bytes_received(reply: &Response) -> Result<u64, Trouble> {
    let Some(range) = reply.headers().get(RANGE) else { return Ok(0) };
    let last = range.to_str().ok().and_then(|range| range.rsplit_once('-')?.1.parse::<u64>().ok());
    last.and_then(|last| last.checked_add(1)).ok_or_else(Trouble::unreadable)
}

fn disk_fault(error: std::io::Error) -> Fault {
    Fault::cannot_spill(&error, "the sink")
}
