//! Calls to BigQuery's REST API, with a token and with retries.
//!
//! The typed client makes the calls that its models cover. The rest are plain, where a model would
//! drop a field that is written back, or fail on a column type that it does not know.

use std::sync::Arc;
use std::time::Duration;

use gcp_bigquery_client::Client;
use gcp_bigquery_client::client_builder::ClientBuilder;
use gcp_bigquery_client::error::BQError;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::redirect::Policy;
use reqwest::{Method, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use skidway_core::Fault;
use tokio::runtime::{Handle, Runtime};

use crate::auth::Tokens;
use crate::error::{self, Caller};
use crate::options::Options;
use crate::tables::Descriptions;
use crate::trouble::Trouble;

const GOOGLE: &str = "https://bigquery.googleapis.com";
const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Google compresses a reply only for an agent that names gzip.
const USER_AGENT: &str = concat!("skidway/", env!("CARGO_PKG_VERSION"), " (gzip)");

pub struct Api {
    pub project: String,
    pub location: String,
    pub options: Options,
    pub descriptions: Descriptions,
    pub transport: Transport,
    client: Client,
    endpoint: Url,
    tokens: Tokens,
}

pub struct Transport {
    pub http: reqwest::blocking::Client,
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Api {
    pub fn new(config: &skidway_config::Bigquery, options: &Options) -> Result<Self, Fault> {
        let endpoint = endpoint(config)?;
        let tokens = Tokens::new(config, &options.environment);
        let (transport, client) = start_clients(&endpoint, &tokens).map_err(|error| {
            Fault::table(
                "warehouse_error",
                format!("cannot start an HTTP client: {error}"),
                "Check the system's CA certificates, and its limits on threads and open files.",
            )
        })?;
        Ok(Self {
            project: config.project.clone(),
            location: config.location.clone(),
            options: options.clone(),
            client,
            descriptions: Descriptions::default(),
            transport,
            endpoint,
            tokens,
        })
    }

    pub fn log_in(&self) -> Result<(), Fault> {
        self.retrying(|| self.tokens.fresh(&self.transport.http).map(drop))
            .map_err(|trouble| self.fault(trouble))
    }

    /// A call of the typed client, made once.
    pub fn typed_once<T>(
        &self,
        call: impl AsyncFn(&Client) -> Result<T, BQError>,
    ) -> Result<T, Trouble> {
        self.with_token(|_| Ok(self.transport.block_on(call(&self.client))?))
    }

    /// A call of the typed client that does no harm if it is repeated.
    pub fn typed<T>(
        &self,
        call: impl AsyncFn(&Client) -> Result<T, BQError>,
    ) -> Result<T, Trouble> {
        self.retrying(|| self.typed_once(&call))
    }

    pub fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T, Trouble> {
        self.plain(Method::GET, path, |request| request.query(query))
    }

    /// Google refuses a POST with no length, which is how the typed client sends an empty one.
    pub fn post(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value, Trouble> {
        self.plain(Method::POST, path, |request| request.query(query).header("Content-Length", 0))
    }

    pub fn patch<T: DeserializeOwned>(&self, path: &[&str], body: &Value) -> Result<T, Trouble> {
        self.plain(Method::PATCH, path, |request| request.json(body))
    }

    fn plain<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Trouble> {
        let url = self.url(&[], path);
        let request = || Ok(complete(self.transport.http.request(method.clone(), url.clone())));
        self.retrying(|| Ok(self.send(request)?.json()?))
    }

    /// One attempt. A 308 is an upload's "go on", and so is no trouble.
    pub fn send(
        &self,
        request: impl Fn() -> Result<RequestBuilder, Trouble>,
    ) -> Result<Response, Trouble> {
        self.with_token(|token| {
            let reply = match token {
                Some(token) => request()?.bearer_auth(token.expose_secret()).send()?,
                None => request()?.send()?,
            };
            match reply.status().as_u16() {
                200..300 | 308 => Ok(reply),
                status => Err(Trouble::of_reply(status, &reply.bytes()?)),
            }
        })
    }

    /// `path` is below the project. Each of its parts is escaped.
    pub fn url(&self, prefix: &[&str], path: &[&str]) -> Url {
        let project = ["bigquery", "v2", "projects", &self.project];
        join(&self.endpoint, prefix.iter().chain(&project).chain(path).copied())
    }

    pub fn retrying<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T, Trouble>,
    ) -> Result<T, Trouble> {
        let mut retries = self.options.retries();
        loop {
            match attempt() {
                Err(trouble) if error::is_worth_retrying(&trouble) && retries.wait() => {}
                outcome => return outcome,
            }
        }
    }

    /// A token can be revoked before it expires, so a 401 earns one more try with a new one.
    fn with_token<T>(
        &self,
        call: impl Fn(Option<&SecretString>) -> Result<T, Trouble>,
    ) -> Result<T, Trouble> {
        let token = self.tokens.fresh(&self.transport.http)?;
        match (call(token.as_ref()), token) {
            (Err(trouble), Some(token)) if trouble.status() == Some(401) => {
                self.tokens.forget(&token);
                call(self.tokens.fresh(&self.transport.http)?.as_ref())
            }
            (outcome, _) => outcome,
        }
    }

    pub fn fault(&self, trouble: Trouble) -> Fault {
        if let Trouble::Refused(refusal) = &trouble
            && let Some(dataset) = error::missing_dataset(refusal)
            && let Ok(found) =
                self.typed_once(async |client| client.dataset().get(&self.project, dataset).await)
            && let Some(location) = found.location
            && !location.eq_ignore_ascii_case(&self.location)
        {
            return error::wrong_location(dataset, &location, &self.location);
        }
        let (project, location) = (&self.project, &self.location);
        error::fault(trouble, &Caller { project, location, member: self.tokens.member() })
    }
}

impl Transport {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.handle.block_on(future)
    }
}

impl Drop for Transport {
    /// Dropping a runtime the usual way panics inside another.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub fn endpoint(config: &skidway_config::Bigquery) -> Result<Url, Fault> {
    Url::parse(config.endpoint.as_deref().unwrap_or(GOOGLE)).map_err(|error| {
        let fix = "Write https://host or http://host:port.";
        Fault::fatal("warehouse_error", format!("BigQuery's `endpoint` is no URL: {error}"), fix)
    })
}

/// None where BigQuery has no such thing. A 404 from anything else stays an error.
pub fn if_found<T>(outcome: Result<T, Trouble>) -> Result<Option<T>, Trouble> {
    match outcome {
        Err(Trouble::Refused(refusal)) if refusal.reason == "notFound" => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn start_clients(
    endpoint: &Url,
    tokens: &Tokens,
) -> Result<(Transport, Client), Box<dyn std::error::Error>> {
    let builder = || {
        let builder = reqwest::Client::builder().user_agent(USER_AGENT).redirect(Policy::none());
        builder.connect_timeout(CONNECT_TIMEOUT)
    };
    let http = reqwest::blocking::ClientBuilder::from(builder()).timeout(TIMEOUT).build()?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("bigquery")
        .enable_all()
        .build()?;
    let transport = Transport { http, handle: runtime.handle().clone(), runtime: Some(runtime) };
    let client = transport.block_on(
        ClientBuilder::new()
            .with_v2_base_url(join(endpoint, ["bigquery", "v2"]).into())
            .with_client(builder().timeout(TIMEOUT).build()?)
            .build_from_authenticator(Arc::new(tokens.current())),
    )?;
    Ok((transport, client))
}

fn join<'a>(base: &Url, parts: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(parts);
    }
    url
}
