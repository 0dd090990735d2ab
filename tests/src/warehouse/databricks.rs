//! Just enough of Databricks' REST API to run a statement.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::{Answer, Field, elements, http_client, json_reply};
use crate::destination::Kind;

#[derive(Clone)]
pub struct Account {
    /// With its scheme.
    pub host: String,
    pub warehouse: String,
    pub catalog: String,
    pub login: Login,
    pub location: Option<String>,
}

/// A secret is the name of a file that holds it.
#[derive(Clone)]
pub enum Login {
    Token(PathBuf),
    OAuth { client_id: String, client_secret: PathBuf },
}

impl Account {
    pub fn config(&self, home: &str) -> Value {
        let mut config = json!({
            "host": self.host,
            "warehouse": self.warehouse,
            "catalog": self.catalog,
            "schema": home,
            "location": self.location,
        });
        match &self.login {
            Login::Token(token) => config["token"] = json!({ "file": token }),
            Login::OAuth { client_id, client_secret } => {
                config["client_id"] = json!(client_id);
                config["client_secret"] = json!({ "file": client_secret });
            }
        }
        config
    }
}

pub struct Client {
    pub account: Account,
    http: reqwest::blocking::Client,
}

impl Client {
    pub fn new(account: Account) -> Result<Self> {
        Ok(Self { http: http_client(Some(&account.host))?, account })
    }

    /// What Unity Catalog says of a table.
    pub fn table(&self, schema: &str, table: &str) -> Result<Value> {
        let name = format!("{}.{schema}.{table}", self.account.catalog);
        json_reply(
            Kind::Databricks,
            self.http
                .get(self.url(&format!("2.1/unity-catalog/tables/{name}")))
                .bearer_auth(self.token()?),
        )
    }

    pub(super) fn query(&self, sql: &str) -> Result<Answer> {
        let token = self.token()?;
        let send =
            |request: RequestBuilder| json_reply(Kind::Databricks, request.bearer_auth(&token));
        let body = json!({
            "warehouse_id": self.account.warehouse, "statement": sql, "wait_timeout": "50s",
        });
        let mut reply = send(self.http.post(self.url("2.0/sql/statements")).json(&body))?;
        let id = reply["statement_id"].as_str().context("the statement has no id")?;
        let url = self.url(&format!("2.0/sql/statements/{id}"));
        while ["PENDING", "RUNNING"].iter().any(|state| reply["status"]["state"] == *state) {
            thread::sleep(Duration::from_millis(200));
            reply = send(self.http.get(&url))?;
        }
        let status = &reply["status"];
        ensure!(status["state"] == "SUCCEEDED", "Databricks answered {:.600}", status.to_string());

        let (mut rows, mut chunk) = (Vec::new(), reply["result"].take());
        loop {
            let text = |cell: &Value| cell.as_str().map(str::to_owned);
            rows.extend(
                elements(&chunk["data_array"]).map(|row| elements(row).map(text).collect()),
            );
            let Some(index) = chunk["next_chunk_index"].as_u64() else { break };
            chunk = send(self.http.get(format!("{url}/result/chunks/{index}")))?;
        }
        let field = |column: &Value| Field {
            name: column["name"].as_str().unwrap_or_default().to_owned(),
            data_type: column["type_text"].as_str().unwrap_or_default().to_uppercase(),
        };
        let fields = elements(&reply["manifest"]["schema"]["columns"]).map(field).collect();
        Ok(Answer { fields, rows })
    }

    fn token(&self) -> Result<String> {
        let read = |path: &Path| {
            let text = fs::read_to_string(path);
            text.map(|it| it.trim().to_owned())
                .with_context(|| format!("reading {}", path.display()))
        };
        let (id, secret) = match &self.account.login {
            Login::Token(token) => return read(token),
            Login::OAuth { client_id, client_secret } => (client_id, read(client_secret)?),
        };
        let request = self.http.post(format!("{}/oidc/v1/token", self.account.host));
        let form = [("grant_type", "client_credentials"), ("scope", "all-apis")];
        let grant = json_reply(Kind::Databricks, request.basic_auth(id, Some(secret)).form(&form))?;
        Ok(grant["access_token"].as_str().context("the reply has no token")?.to_owned())
    }

    fn url(&self, path: &str) -> String {
        format!("{}/api/{path}", self.account.host)
    }
}
