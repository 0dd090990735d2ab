//! Requests to the workspace, which are sent again while that is safe and their failure may pass.

use std::sync::OnceLock;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use skidway_config::Databricks as Config;
use skidway_core::{Backoff, Class, Fault, root_cause};
use skidway_warehouse::{Patience, steady_cause};

use crate::login::Login;
use crate::refusal::{self, unreachable, unreadable};

const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Completes a request. It is called for each try.
pub(crate) type Fill<'a> = &'a dyn Fn(RequestBuilder) -> Result<RequestBuilder, Fault>;

pub(crate) struct Api {
    url: String,
    /// The config allows that on loopback only.
    is_unencrypted: bool,
    login: Login,
    /// Made on first use, as it starts a thread and reads the system's certificates.
    pub client: OnceLock<Result<Client, Fault>>,
    backoff: Backoff,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    body: Vec<u8>,
}

/// Why a request got no answer that counts.
enum Trouble {
    NotTaken(String),
    MayHaveRun(String),
}

impl Api {
    pub fn new(config: &Config, backoff: Backoff) -> Self {
        Self {
            url: config.url(),
            is_unencrypted: config.url().starts_with("http://"),
            login: Login::new(config),
            client: OnceLock::new(),
            backoff,
        }
    }

    pub fn patience(&self) -> Patience {
        Patience::new(self.backoff.clone())
    }

    pub fn log_in(&self) -> Result<(), Fault> {
        self.request(Method::GET, "/").map(drop)
    }

    pub fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Answer, Fault> {
        self.send(Method::GET, path, &|request| Ok(request.query(query)))
    }

    /// Every item of a listing, which each page has under `key`. Otherwise the refusal.
    pub fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        key: &str,
    ) -> Result<Result<Vec<T>, Answer>, Fault> {
        let (mut items, mut token) = (Vec::new(), None::<String>);
        loop {
            let next = token.as_deref().map(|token| ("page_token", token));
            let answer = self.get(path, &[query, next.as_slice()].concat())?;
            if !answer.status.is_success() {
                return Ok(Err(answer));
            }
            let mut page: serde_json::Map<String, Value> = answer.json("a listing")?;
            let found: Option<Vec<T>> =
                serde_json::from_value(page.remove(key).unwrap_or_default())
                    .map_err(|_| unreadable("a listing"))?;
            items.extend(found.into_iter().flatten());
            // An empty page need not be the last.
            match page.remove("next_page_token") {
                Some(Value::String(next)) if !next.is_empty() => token = Some(next),
                _ => return Ok(Ok(items)),
            }
        }
    }

    /// For a request that does no harm if it arrives twice.
    pub fn send(&self, method: Method, path: &str, fill: Fill<'_>) -> Result<Answer, Fault> {
        self.deliver(&method, path, fill, true)?.map_err(|trouble| unreachable(&trouble))
    }

    /// For one that must not arrive twice. None if it may have arrived, and its reply is lost.
    pub fn send_once(&self, path: &str, body: &Value) -> Result<Option<Answer>, Fault> {
        Ok(self.deliver(&Method::POST, path, &|request| Ok(request.json(body)), false)?.ok())
    }

    /// For tidying up: one short try. Whether it succeeded.
    pub fn try_delete(&self, path: &str) -> bool {
        let request = self.request(Method::DELETE, path).map(|it| it.timeout(CONNECT_TIMEOUT));
        let reply = request.ok().and_then(|request| request.send().ok());
        reply.is_some_and(|it| it.status().is_success() || it.status() == StatusCode::NOT_FOUND)
    }

    /// From cloud storage, which must not be shown the token.
    pub fn download(&self, url: &str, fill: Fill<'_>) -> Result<Answer, Fault> {
        if !url.starts_with("https://") && !url.starts_with(&format!("{}/", self.url)) {
            return Err(unreadable("a link to a result"));
        }
        let mut patience = self.patience();
        loop {
            match attempt(fill(self.client()?.get(url))?) {
                Ok(answer) => return Ok(answer),
                Err(_) if patience.wait() => {}
                Err(Trouble::NotTaken(trouble) | Trouble::MayHaveRun(trouble)) => {
                    return Err(unreachable(&format!("its storage, for a result: {trouble}")));
                }
            }
        }
    }

    /// The inner error is the trouble of a request that may have run, and may not be repeated.
    fn deliver(
        &self,
        method: &Method,
        path: &str,
        fill: Fill<'_>,
        may_repeat: bool,
    ) -> Result<Result<Answer, String>, Fault> {
        let (mut patience, mut has_renewed) = (self.patience(), false);
        loop {
            let request = match self.request(method.clone(), path) {
                Err(fault) if fault.class == Class::Transient && patience.wait() => continue,
                request => fill(request?)?,
            };
            let trouble = match attempt(request) {
                Ok(answer) if refusal::is_of_login(&answer) => {
                    if !std::mem::replace(&mut has_renewed, true) && self.login.forget_token() {
                        continue;
                    }
                    let cause = format!("Databricks refused the login ({})", answer.reason());
                    return Err(self.login.refused(&cause));
                }
                Ok(answer) => return Ok(Ok(answer)),
                Err(Trouble::MayHaveRun(trouble)) if !may_repeat => return Ok(Err(trouble)),
                Err(Trouble::NotTaken(trouble) | Trouble::MayHaveRun(trouble)) => trouble,
            };
            if !patience.wait() {
                return Err(unreachable(&trouble));
            }
        }
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Fault> {
        let client = self.client()?;
        let token = self.login.token(client)?;
        Ok(client.request(method, format!("{}{path}", self.url)).bearer_auth(token.expose_secret()))
    }

    fn client(&self) -> Result<&Client, Fault> {
        let build = || {
            let mut builder = Client::builder()
                .user_agent(concat!("Skidway/", env!("CARGO_PKG_VERSION")))
                .redirect(Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(REPLY_TIMEOUT);
            // A proxy would be sent the token in the clear.
            if self.is_unencrypted {
                builder = builder.no_proxy();
            }
            builder.build().map_err(|error| unreachable(&root_cause(&error)))
        };
        self.client.get_or_init(build).as_ref().map_err(Fault::clone)
    }
}

fn attempt(request: RequestBuilder) -> Result<Answer, Trouble> {
    let http = |status: StatusCode| format!("HTTP {}", status.as_u16());
    match request.send().and_then(|reply| Ok((reply.status(), reply.bytes()?))) {
        Ok((status @ StatusCode::TOO_MANY_REQUESTS, _)) => Err(Trouble::NotTaken(http(status))),
        Ok((status, _)) if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
            Err(Trouble::MayHaveRun(http(status)))
        }
        Ok((status, body)) => Ok(Answer { status, body: body.into() }),
        Err(error) if error.is_connect() || error.is_builder() => {
            Err(Trouble::NotTaken(steady_cause(&error.without_url())))
        }
        Err(error) if error.is_timeout() => Err(Trouble::MayHaveRun("no answer in time".into())),
        // The error's own text has the URL, which may be signed.
        Err(_) => Err(Trouble::MayHaveRun("the connection broke".into())),
    }
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self, what: &str) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(|_| unreadable(what))
    }

    /// It may quote SQL, so it is only ever searched.
    pub fn mentions(&self, phrase: &str) -> bool {
        String::from_utf8_lossy(&self.body).to_lowercase().contains(phrase)
    }

    /// The status, and the error's code if it has one.
    pub fn reason(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let code = body["error_code"].as_str().filter(|code| refusal::is_code(code));
        format!("HTTP {} {}", self.status.as_u16(), code.unwrap_or_default()).trim_end().to_owned()
    }
}

/// Text as one segment of a URL's path.
pub(crate) fn segment(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
