//! Stand-ins for the cloud warehouses on loopback, and the proxy through which they are used.

mod bigquery;
mod databricks;
mod hold;
mod http;
mod proxy;
mod rowset;
mod snowflake;

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde_json::json;

pub use self::bigquery::tolerate_wide_decimals;
pub use self::hold::Hold;
pub use self::http::{Request, Response};
pub use self::proxy::{Forward, Hook, Proxy};
use crate::destination::{Destination, Kind};
use crate::process::{self, Process};
use crate::{paths, ports, wait};

pub struct Emulator {
    kind: Kind,
    port: u16,
    /// An RSA key that the launcher made for this run.
    private_key: PathBuf,
    http: reqwest::blocking::Client,
    /// Held while a request runs, where the emulator cannot run two.
    turn: Mutex<()>,
    _process: Process,
}

impl Emulator {
    pub fn start(kind: Kind, directory: PathBuf) -> Result<Self> {
        ensure!(kind != Kind::DuckDb, "DuckDB needs no emulator");
        let (directory, port) = (paths::emptied(directory)?, ports::pick());
        let mut command = process::command(&paths::tool(&format!("{}/bin/python", kind.key()))?);
        let tools = paths::checkout().join("tools");
        match kind {
            Kind::Databricks => command.arg("-I").arg(tools.join("emulate_databricks.py")),
            _ => command.arg("-I").arg(tools.join("emulate.py")).arg(kind.key()),
        };
        command.arg(port.to_string()).arg(&directory);
        let process = Process::spawn(command, directory.join("emulator"))?;
        wait::until_unless(
            &format!("the {kind} emulator listens"),
            || process.ensure_alive(),
            || Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?),
        )?;
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(false)
            .redirect(reqwest::redirect::Policy::none())
            // The emulators close a connection after an error or a pause, without saying so.
            .pool_max_idle_per_host(0)
            .timeout(wait::PATIENCE)
            .build()?;
        let private_key = directory.join("key.p8");
        Ok(Self { kind, port, private_key, http, turn: Mutex::default(), _process: process })
    }

    /// A new proxy, and an account that is reached through it. Their files go in `directory`.
    pub fn connect(self: &Arc<Self>, directory: &Path) -> Result<(Proxy, Destination)> {
        fs::create_dir_all(directory)?;
        let proxy = Proxy::start(self.clone(), &directory.join("requests.sql"))?;
        let destination = match self.kind {
            Kind::BigQuery => {
                Destination::bigquery(bigquery::account(&proxy.url, &self.private_key, directory)?)
            }
            Kind::Databricks => {
                Destination::databricks(databricks::account(&proxy.url, directory)?)
            }
            _ => Destination::snowflake(snowflake::account(&proxy.url, &self.private_key)),
        };
        Ok((proxy, destination?))
    }

    /// Answers a request that was written for the real service.
    fn send(&self, request: Request) -> Response {
        let response = match self.kind {
            Kind::BigQuery => bigquery::adapt(self, request),
            Kind::Databricks => self.send_unchanged(request),
            _ => snowflake::adapt(self, request),
        };
        let bad_gateway = |error| Response::new(502, json!({ "message": format!("{error:#}") }));
        response.unwrap_or_else(bad_gateway)
    }

    /// The `Host` header stays the proxy's, so the URLs in a reply lead back through it.
    fn send_unchanged(&self, request: Request) -> Result<Response> {
        let url = format!("http://127.0.0.1:{}{}", self.port, request.path);
        let mut outgoing = self.http.request(request.method.parse()?, url).body(request.body);
        for (name, value) in request.headers {
            outgoing = outgoing.header(name, value);
        }
        let reply = outgoing.send()?;
        let headers = reply.headers().iter();
        let headers = headers.map(|(name, value)| Ok((name.to_string(), value.to_str()?.into())));
        let headers = headers.collect::<Result<_>>()?;
        Ok(Response { status: reply.status().as_u16(), headers, body: reply.bytes()?.into() })
    }
}

/// A change to production SQL, without which an emulator would refuse or misread it.
struct Rewrite {
    pattern: Regex,
    replacement: &'static str,
}

impl Rewrite {
    fn new(pattern: &str, replacement: &'static str) -> Self {
        Self { pattern: Regex::new(pattern).expect("the pattern is valid"), replacement }
    }

    fn apply_all(rewrites: &[Self], request: &mut Request) {
        request.edit_sql(|sql| {
            rewrites.iter().fold(sql.to_owned(), |sql, rewrite| {
                rewrite.pattern.replace_all(&sql, rewrite.replacement).into_owned()
            })
        });
    }
}
