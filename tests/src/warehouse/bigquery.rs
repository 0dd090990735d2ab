//! Just enough of BigQuery's REST API to run a statement with a service-account key.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use reqwest::StatusCode;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::{Answer, Field, elements, http_client, json_reply, jwt};
use crate::destination::Kind;

const SERVICE: &str = "https://bigquery.googleapis.com";

pub struct Account {
    pub project: String,
    pub location: String,
    /// A service-account key file.
    pub credentials: PathBuf,
    pub endpoint: Option<String>,
}

impl Account {
    pub fn config(&self, home: &str) -> Value {
        json!({
            "project": self.project,
            "location": self.location,
            "credentials": { "file": self.credentials },
            "endpoint": self.endpoint,
            "dataset": home,
        })
    }
}

/// For one test: its token, which lasts an hour, is never renewed.
pub struct Client {
    pub account: Account,
    http: reqwest::blocking::Client,
    token: OnceLock<String>,
}

impl Client {
    pub fn new(account: Account) -> Result<Self> {
        let http = http_client(account.endpoint.as_deref())?;
        Ok(Self { account, http, token: OnceLock::new() })
    }

    pub(super) fn query(&self, sql: &str) -> Result<Answer> {
        let location = self.account.location.as_str();
        let request = json!({ "query": sql, "useLegacySql": false, "location": location });
        let mut page = self.send(self.http.post(self.url("queries")).json(&request))?;
        let mut answer = Answer::default();
        loop {
            answer.rows.extend(elements(&page["rows"]).map(|row| {
                elements(&row["f"]).map(|cell| cell["v"].as_str().map(str::to_owned)).collect()
            }));
            let next = page["pageToken"].as_str();
            if page["jobComplete"] == true && next.is_none() {
                answer.fields = elements(&page["schema"]["fields"]).map(field).collect();
                return Ok(answer);
            }
            let job = page["jobReference"]["jobId"].as_str().context("the reply names no job")?;
            let request = self.http.get(self.url(&format!("queries/{job}")));
            page =
                self.send(request.query(&[("location", Some(location)), ("pageToken", next)]))?;
        }
    }

    /// The table's resource, with its description, partitioning and clustering.
    pub fn table(&self, dataset: &str, table: &str) -> Result<Value> {
        self.send(self.http.get(self.url(&format!("datasets/{dataset}/tables/{table}"))))
    }

    pub(super) fn delete_dataset(&self, dataset: &str) -> Result<()> {
        let url = self.url(&format!("datasets/{dataset}?deleteContents=true"));
        let status = self.http.delete(url).bearer_auth(self.token()?).send()?.status();
        let is_gone = status.is_success() || status == StatusCode::NOT_FOUND;
        ensure!(is_gone, "deleting the dataset {dataset} gave {status}");
        Ok(())
    }

    fn url(&self, path: &str) -> String {
        let endpoint = self.account.endpoint.as_deref().unwrap_or(SERVICE);
        format!("{endpoint}/bigquery/v2/projects/{}/{path}", self.account.project)
    }

    fn send(&self, request: RequestBuilder) -> Result<Value> {
        json_reply(Kind::BigQuery, request.bearer_auth(self.token()?))
    }

    fn token(&self) -> Result<&str> {
        if let Some(token) = self.token.get() {
            return Ok(token);
        }
        let path = &self.account.credentials;
        let key = fs::read(path).with_context(|| format!("reading {}", path.display()))?;
        let key: Value = serde_json::from_slice(&key)?;
        let text = |name: &str| key[name].as_str().with_context(|| format!("no {name} in the key"));
        let assertion = jwt::Key::from_pem(text("private_key")?)?.sign(json!({
            "iss": text("client_email")?,
            "aud": text("token_uri")?,
            "scope": "https://www.googleapis.com/auth/bigquery",
        }))?;
        let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
        let form = [("grant_type", grant), ("assertion", &assertion)];
        let reply = json_reply(Kind::BigQuery, self.http.post(text("token_uri")?).form(&form))?;
        let token = reply["access_token"].as_str().context("the reply has no access token")?;
        Ok(self.token.get_or_init(|| token.to_owned()))
    }
}

/// The API still reports three types by their legacy names.
fn field(field: &Value) -> Field {
    let data_type = match field["type"].as_str().unwrap_or_default() {
        "INTEGER" => "INT64",
        "FLOAT" => "FLOAT64",
        "BOOLEAN" => "BOOL",
        other => other,
    };
    let name = field["name"].as_str().unwrap_or_default();
    Field { name: name.to_owned(), data_type: data_type.to_owned() }
}
