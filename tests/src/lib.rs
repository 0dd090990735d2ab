//! Runs the `skidway` binary against real MySQL and Kafka on loopback, and judges what arrives.
//!
//! Nothing here imports the product's crates, so a mistake there cannot hide itself.

pub mod api;
pub mod bucket;
pub mod certificates;
pub mod destination;
pub mod emulator;
pub mod iam_login;
pub mod kafka;
pub mod live;
pub mod mysql;
pub mod oracle;
pub mod paths;
pub mod pipeline;
pub mod ports;
pub mod process;
pub mod proxy;
pub mod records;
pub mod registry;
pub mod responder;
mod settings;
pub mod versions;
pub mod wait;
pub mod warehouse;
pub mod writer;

use std::sync::LazyLock;

/// Runs a driver's future from the harness, which is otherwise synchronous.
pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("the runtime starts")
    });
    RUNTIME.block_on(future)
}
