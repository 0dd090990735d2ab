use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStreamRequest, Conn, OptsBuilder};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use skidway_config::Config;
use skidway_core::{Origin, Position, SortKey, TableName};
use skidway_envelope::{Encoder, Records, SchemaIds, Stamp};
use skidway_mysql::{Event, Source, Transcoder};

use crate::Result;

const ROUNDS: usize = 5;

/// Part of a binlog file. With no file, it stands for the table's rows.
pub struct Span {
    pub file: String,
    pub offsets: [u64; 2],
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// Takes the events or rows from the driver, and does nothing with them.
pub fn receive(config: &Config, Span { file, offsets: [start, end] }: &Span) -> Result<()> {
    let mysql = &config.sources["main"].mysql;
    let options = OptsBuilder::default()
        .ip_or_hostname(&mysql.host)
        .tcp_port(mysql.port)
        .prefer_socket(false)
        .user(Some(&mysql.user))
        .pass(Some(mysql.password.reveal()?.expose_secret()));
    block_on(async {
        let mut conn = Conn::new(options).await?;
        if file.is_empty() {
            let rows = conn.exec_iter("SELECT * FROM shop.orders", ()).await?;
            return Ok(rows.for_each_and_drop(drop).await?);
        }
        let request = BinlogStreamRequest::new(7).with_filename(file.as_bytes()).with_pos(*start);
        let mut events = conn.get_binlog_stream(request).await?;
        while u64::from(events.next().await.ok_or("the stream ended")??.header().log_pos()) < *end {
        }
        Ok(())
    })
}

/// From row events in memory to finished records, on one thread.
pub fn transcode(config: &Config, Span { offsets: [start, end], .. }: &Span) -> Result<Value> {
    let (source, name) =
        (Source::new(&config.sources["main"].mysql), TableName::new("shop", "orders"));
    let (model, charsets, events) = block_on(async {
        let model = source.describe(&name).await?.model.ok_or("there is no such table")?;
        let mut from = source.head().await?.bookmark;
        from.position.offset = *start;
        let (mut binlog, mut events) = (source.stream(&from).await?, Vec::new());
        loop {
            binlog.ready().await?;
            match binlog.event() {
                Event::Rows(rows) => events.push(rows.hold()),
                Event::Boundary(commit) if commit.next.offset >= *end => break,
                _ => {}
            }
        }
        let charsets = source.charsets(&model).await?;
        Ok((model, charsets, events))
    })?;
    let (origin, ids) = (Origin { source: "main".into(), name }, SchemaIds { key: 1, value: 2 });
    let encoder = Encoder::new("bench", origin, Arc::new(model.layout()), &"0".repeat(40), ids);
    let (mut transcoder, file) = (Transcoder::new(Arc::new(model), charsets), "binlog.000001");
    let sort_key = SortKey([1 << 40, 1, *start, 1 << 40]);
    let mut stamp =
        Stamp { sort_key, read_time: 1 << 40, source_time: 1 << 40, log_file: Some(file) };
    let (mut seconds, mut rows) = (Vec::new(), 0);
    for _ in 0..ROUNDS {
        let started = Instant::now();
        for event in &events {
            let (event, mut records) =
                (event.release(Position::default(), file, 0), Records::default());
            transcoder.transcode_by_key(&event, |change| {
                encoder.change(change, &mut stamp, &mut records)
            })?;
            rows += black_box(records).batch.len();
        }
        seconds.push(started.elapsed().as_secs_f64());
    }
    Ok(json!({"seconds": seconds, "rows": rows / ROUNDS, "bytes": end - start}))
}
