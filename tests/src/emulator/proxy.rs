//! What stands between one Skidway and an emulator. It records requests, and lets a test meddle.

use std::fs::File;
use std::io::{BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Instant;

use anyhow::Result;

use super::Emulator;
use super::http::{Request, Response};
use crate::warehouse::USER_AGENT;

/// Passes a request on: through older hooks, then to the emulator.
pub type Forward<'a> = &'a dyn Fn(Request) -> Response;

type Handler = dyn Fn(Request, Forward) -> Response + Send + Sync;

/// Applies until it is dropped.
#[must_use]
pub struct Hook(#[expect(dead_code, reason = "the proxy holds it weakly")] Arc<Handler>);

pub struct Proxy {
    /// Such as `http://127.0.0.1:12345`.
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    emulator: Arc<Emulator>,
    hooks: Mutex<Vec<Weak<Handler>>>,
    requests: Mutex<Vec<Request>>,
    transcript: Mutex<File>,
    started: Instant,
    is_closed: AtomicBool,
}

impl Proxy {
    /// Writes each request, with its time and any error, to `transcript`.
    pub fn start(emulator: Arc<Emulator>, transcript: &Path) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let shared = Arc::new(Shared {
            emulator,
            hooks: Mutex::default(),
            requests: Mutex::default(),
            transcript: Mutex::new(File::create(transcript)?),
            started: Instant::now(),
            is_closed: AtomicBool::new(false),
        });
        let proxy = Self { url: format!("http://{}", listener.local_addr()?), shared };
        let weak = Arc::downgrade(&proxy.shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let open = weak.upgrade().filter(|it| !it.is_closed.load(Ordering::Relaxed));
                let Some(shared) = open else { break };
                // A client that dies in mid-request is no fault of the proxy's.
                thread::spawn(move || shared.serve(stream).ok());
            }
        });
        Ok(proxy)
    }

    /// Gives each of Skidway's requests to `handler`, which may change it, answer it, or
    /// forward it and change the reply. The harness's own requests skip all hooks.
    pub fn hook(
        &self,
        handler: impl Fn(Request, Forward) -> Response + Send + Sync + 'static,
    ) -> Hook {
        let handler: Arc<Handler> = Arc::new(handler);
        self.shared.hooks.lock().unwrap().push(Arc::downgrade(&handler));
        Hook(handler)
    }

    /// Answers the matching requests itself, so that the emulator never sees them.
    pub fn answer(
        &self,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
        response: Response,
    ) -> Hook {
        self.hook(move |request, forward| match matches(&request) {
            true => response.clone(),
            false => forward(request),
        })
    }

    /// Skidway's requests so far, as it sent them, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn statements(&self) -> Vec<String> {
        self.shared.requests.lock().unwrap().iter().filter_map(Request::sql).collect()
    }

    /// How many of Skidway's requests match, such as `proxy.count(Request::is_upload)`.
    pub fn count(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.shared.requests.lock().unwrap().iter().filter(|request| matches(request)).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::Relaxed);
        // Wakes the listener, so that it ends.
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> Result<()> {
        let request = Request::read(&mut BufReader::new(&stream))?;
        if request.header("user-agent") == Some(USER_AGENT) {
            return self.emulator.send(request).write(&mut stream);
        }
        self.requests.lock().unwrap().push(request.clone());
        let arrived = self.started.elapsed();
        let what = request.sql().unwrap_or_else(|| format!("{} {}", request.method, request.path));
        let hooks: Vec<_> = self.hooks.lock().unwrap().iter().filter_map(Weak::upgrade).collect();
        let response = self.pass(request, &hooks);

        let took = self.started.elapsed() - arrived;
        let mut entry = format!("-- at {arrived:.2?}, {} in {took:.0?}\n{what}\n", response.status);
        if let Some(error) = error_message(&response) {
            entry += &format!("-- failed: {error:.1000}\n");
        }
        self.transcript.lock().unwrap().write_all(entry.as_bytes())?;
        response.write(&mut stream)
    }

    fn pass(&self, request: Request, hooks: &[Arc<Handler>]) -> Response {
        match hooks.split_last() {
            Some((newest, older)) => newest(request, &|request| self.pass(request, older)),
            None => self.emulator.send(request),
        }
    }
}

fn error_message(response: &Response) -> Option<String> {
    let body = response.json();
    let places =
        ["/error/message", "/status/errorResult/message", "/status/error/message", "/message"];
    places.iter().find_map(|at| body.pointer(at)?.as_str()).map(str::to_owned)
}
