//! A query's rows: all of them, or a fault.

use std::collections::BTreeMap;

use serde::Deserialize;
use skidway_core::Fault;

use crate::api::{Answer, Api};
use crate::catalog::ColumnInfo;
use crate::refusal::unreadable;
use crate::statement::{self, Reply};

pub(crate) type Row = Vec<Option<String>>;

#[derive(Deserialize)]
pub(crate) struct Manifest {
    schema: Option<Schema>,
    total_row_count: Option<usize>,
    truncated: Option<bool>,
}

#[derive(Default, Deserialize)]
struct Schema {
    #[serde(default)]
    columns: Vec<ColumnInfo>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Chunk {
    data_array: Option<Vec<Row>>,
    external_links: Option<Vec<Link>>,
    next_chunk_index: Option<u64>,
}

#[derive(Deserialize)]
struct Link {
    external_link: String,
    http_headers: Option<BTreeMap<String, String>>,
    next_chunk_index: Option<u64>,
}

pub(crate) fn columns(reply: Reply) -> Result<Vec<ColumnInfo>, Fault> {
    let schema = reply.manifest.ok_or_else(statement::lost)?.schema;
    Ok(schema.ok_or_else(|| unreadable("a result's columns"))?.columns)
}

pub(crate) fn rows(api: &Api, reply: Reply) -> Result<Vec<Row>, Fault> {
    let manifest = reply.manifest.ok_or_else(statement::lost)?;
    let total = manifest.total_row_count.filter(|_| manifest.truncated != Some(true));
    let total = total.ok_or_else(|| unreadable("the whole of a result"))?;
    let (mut rows, mut chunk) = (Vec::new(), reply.result.unwrap_or_default());
    loop {
        let mut next = chunk.next_chunk_index;
        rows.extend(chunk.data_array.into_iter().flatten());
        for link in chunk.external_links.into_iter().flatten() {
            rows.extend(download(api, &link)?);
            next = link.next_chunk_index.or(next);
        }
        let Some(index) = next.filter(|_| rows.len() < total) else { break };
        let path = format!("{}/result/chunks/{index}", statement::path_of(&reply.statement_id));
        chunk = found(api.get(&path, &[])?)?.json("a part of a result")?;
    }
    if rows.len() == total { Ok(rows) } else { Err(unreadable("the whole of a result")) }
}

fn download(api: &Api, link: &Link) -> Result<Vec<Row>, Fault> {
    let answer = api.download(&link.external_link, &|request| {
        let headers = link.http_headers.iter().flatten();
        Ok(headers.fold(request, |request, (name, value)| request.header(name, value)))
    })?;
    found(answer)?.json("a part of a result")
}

/// Results and their links expire.
fn found(answer: Answer) -> Result<Answer, Fault> {
    if answer.status.is_success() { Ok(answer) } else { Err(statement::lost()) }
}
