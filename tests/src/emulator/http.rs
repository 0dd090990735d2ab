//! HTTP messages, held whole in memory so that a test can change them.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use serde_json::Value;

/// Names are in lower case.
pub type Headers = Vec<(String, String)>;

/// These describe one connection or one encoding of the body, so they are not passed on.
const FRAMING: [&str; 5] =
    ["accept-encoding", "connection", "content-encoding", "content-length", "transfer-encoding"];

/// Where the SQL is in BigQuery's jobs.insert and jobs.query, Snowflake's query-request, and
/// Databricks' statements.
const SQL_POINTERS: [&str; 4] = ["/configuration/query/query", "/query", "/sqlText", "/statement"];

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query string.
    pub path: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub(crate) fn read(stream: &mut impl BufRead) -> Result<Self> {
        let first = read_line(stream)?;
        let mut words = first.split(' ').map(str::to_owned);
        let (method, path) = words.next().zip(words.next()).context("no request line")?;
        let mut request = Self { method, path, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = read_line(stream)?.split_once(':') {
            request.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        request.body = match request.header("transfer-encoding") {
            Some(_) => read_chunks(stream)?,
            None => read_bytes(stream, request.header("content-length").unwrap_or("0").parse()?)?,
        };
        if request.header("content-encoding") == Some("gzip") {
            let compressed = std::mem::take(&mut request.body);
            GzDecoder::new(compressed.as_slice()).read_to_end(&mut request.body)?;
        }
        request.headers.retain(|(name, _)| !FRAMING.contains(&name.as_str()));
        Ok(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The body, or `null` if that is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The statement that this request runs, if any.
    pub fn sql(&self) -> Option<String> {
        let body = self.json();
        SQL_POINTERS.iter().find_map(|at| body.pointer(at)?.as_str()).map(str::to_owned)
    }

    /// Whether this request runs a statement that holds every phrase, in any case.
    pub fn runs(&self, phrases: &[&str]) -> bool {
        let sql = self.sql().map(|sql| sql.to_lowercase());
        sql.is_some_and(|sql| phrases.iter().all(|phrase| sql.contains(&phrase.to_lowercase())))
    }

    /// Changes the statement, if there is one.
    pub fn edit_sql(&mut self, edit: impl FnOnce(&str) -> String) {
        let mut body = self.json();
        let at = SQL_POINTERS.iter().find(|at| body.pointer(at).is_some_and(Value::is_string));
        if let Some(Value::String(sql)) = at.and_then(|at| body.pointer_mut(at)) {
            *sql = edit(sql);
            self.body = body.to_string().into();
        }
    }

    /// Whether this request carries a file: for a BigQuery load job, or to a stage or a volume.
    pub fn is_upload(&self) -> bool {
        self.method == "PUT" || self.path.contains("uploadType=multipart")
    }
}

impl Response {
    pub fn new(status: u16, body: Value) -> Self {
        let headers = vec![("content-type".to_owned(), "application/json".to_owned())];
        Self { status, headers, body: body.to_string().into() }
    }

    /// The body, or `null` if that is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Changes the body, if it is JSON.
    pub fn edit_json(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        if let Ok(mut body) = serde_json::from_slice(&self.body) {
            edit(&mut body);
            self.body = body.to_string().into();
        }
        self
    }

    /// Replaces text in the body.
    pub fn replace(mut self, from: &str, to: &str) -> Self {
        if let Ok(text) = str::from_utf8(&self.body) {
            self.body = text.replace(from, to).into();
        }
        self
    }

    pub(crate) fn write(&self, stream: &mut impl Write) -> Result<()> {
        let mut head = format!("HTTP/1.1 {} \r\n", self.status);
        for (name, value) in &self.headers {
            if !FRAMING.contains(&name.as_str()) {
                head += &format!("{name}: {value}\r\n");
            }
        }
        head += &format!("connection: close\r\ncontent-length: {}\r\n\r\n", self.body.len());
        Ok(stream.write_all(&[head.as_bytes(), &self.body].concat())?)
    }
}

fn read_line(stream: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    Ok(line.strip_suffix("\r\n").context("the client hung up")?.to_owned())
}

fn read_bytes(stream: &mut impl Read, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_chunks(stream: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let length = usize::from_str_radix(&read_line(stream)?, 16)?;
        body.extend(read_bytes(stream, length)?);
        read_line(stream)?;
        if length == 0 {
            return Ok(body);
        }
    }
}
