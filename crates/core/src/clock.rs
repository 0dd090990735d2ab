use std::time::{SystemTime, UNIX_EPOCH};

/// Milliseconds since 1970. State machines are handed the time; only the loops read it.
pub type Millis = u64;

pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as Millis)
}
