//! What the libraries cost with no Skidway round them, and what the transcoder costs with no I/O.
//!
//! Usage: `probe CONFIG REQUEST`, where the request is JSON. It prints JSON.

mod kafka;
mod mysql;

use std::time::Instant;

use serde_json::{Value, json};
use skidway_config::Config;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result<()> {
    let [_, config, request] = &Vec::from_iter(std::env::args())[..] else {
        return Err("`make bench` runs this".into());
    };
    let config = Config::load(config.as_ref()).map_err(|error| format!("{error:?}"))?;
    let request: Value = serde_json::from_str(request)?;
    let text = |key: &str| request[key].as_str().unwrap_or_default();
    let span = mysql::Span {
        file: text("file").to_owned(),
        offsets: ["start", "end"].map(|key| request[key].as_u64().unwrap_or_default()),
    };
    let answer = match text("probe") {
        "count" => kafka::count(&config, text("topic"))?,
        "latency" => kafka::latency(&config, text("topic"), request["records"].as_u64())?,
        "transcode" => mysql::transcode(&config, &span)?,
        "floor" => floor(&config, ["topic", "into", "codec"].map(text), &span)?,
        other => return Err(format!("there is no probe {other}").into()),
    };
    println!("{answer}");
    Ok(())
}

/// Receives a load's rows and drops them, while another thread produces its finished records.
fn floor(config: &Config, [topic, into, codec]: [&str; 3], span: &mysql::Span) -> Result<Value> {
    let (records, producer) =
        (kafka::records(config, topic)?, kafka::producer(config, into, codec)?);
    let (started, cpu) = (Instant::now(), cpu_seconds()?);
    std::thread::scope(|scope| {
        let receiver = scope.spawn(|| mysql::receive(config, span));
        kafka::produce(&producer, into, &records)?;
        receiver.join().map_err(|_| "the receiver panicked")?
    })?;
    Ok(json!({"seconds": started.elapsed().as_secs_f64(), "cpu_seconds": cpu_seconds()? - cpu}))
}

/// User plus system time.
fn cpu_seconds() -> Result<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let times = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
    Ok(times.map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / TICKS_A_SECOND)
}
