//! A workspace on loopback, which notes each request and answers as a test tells it to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::Client;
use serde_json::{Value, json};
use skidway_core::{Backoff, Fault};
use skidway_warehouse::{Cell, PhysicalName, Purpose, Session, Staged, Warehouse};

use crate::Databricks;
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub url: Url,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    pub json: Value,
    /// How many had the same method and path before it.
    pub repeats: usize,
}

impl Request {
    /// Without its label. Empty if it is no statement.
    pub fn sql(&self) -> &str {
        self.text().split_once("*/ ").unwrap_or_default().1
    }

    pub fn text(&self) -> &str {
        self.json["statement"].as_str().unwrap_or_default()
    }

    pub fn is(&self, method: &str, part_of_path: &str) -> bool {
        self.method == method && self.url.path().contains(part_of_path)
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
    }
}

pub type Reply = (u16, Value);

pub struct Mock {
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// Where `answer` gives None, a statement succeeds, and anything else gets an empty object.
    pub fn start(mut answer: impl FnMut(&Request) -> Option<Reply> + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let mock = Self { server: server.clone(), requests: Arc::default() };
        let (requests, base) = (mock.requests.clone(), mock.url());
        std::thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let mut body = Vec::new();
                incoming.as_reader().read_to_end(&mut body).unwrap();
                let method = incoming.method().to_string();
                let url = Url::parse(&format!("{base}{}", incoming.url())).unwrap();
                let header = |it: &tiny_http::Header| {
                    (it.field.to_string().to_lowercase(), it.value.to_string())
                };
                let mut requests = requests.lock().unwrap();
                let is_same = |it: &&Request| it.method == method && it.url.path() == url.path();
                let request = Request {
                    repeats: requests.iter().filter(is_same).count(),
                    headers: incoming.headers().iter().map(header).collect(),
                    json: serde_json::from_slice(&body).unwrap_or_default(),
                    method,
                    url,
                    body,
                };
                let usual =
                    if request.sql().is_empty() { (200, json!({})) } else { rows(json!([])) };
                let (status, body) = answer(&request).unwrap_or(usual);
                requests.push(request);
                let response = tiny_http::Response::from_string(body.to_string());
                incoming.respond(response.with_status_code(status)).unwrap();
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// `settings` replace the usual ones.
    pub fn warehouse(&self, settings: Value) -> Databricks {
        let mut config = json!({"host": self.url(), "warehouse": "w1", "catalog": "Raw", "token": "dapi-secret"});
        config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        config.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let config = serde_saphyr::from_str(&config.to_string()).unwrap();
        let at_once = Backoff::new(Duration::ZERO, Duration::ZERO);
        let workspace = Workspace::new(&config, "shop", at_once);
        // Reading the system's certificates would be most of a test's time.
        let client = Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap();
        workspace.api.client.set(Ok(client)).unwrap();
        Databricks { workspace: Arc::new(workspace) }
    }

    pub fn session(&self) -> Box<dyn Session> {
        self.warehouse(json!({})).connect(&purpose()).unwrap()
    }

    pub fn requests(&self, method: &str, part_of_path: &str) -> Vec<Request> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|it| it.is(method, part_of_path)).cloned().collect()
    }

    pub fn statements(&self) -> Vec<String> {
        let posts = self.requests("POST", "/statements");
        posts.iter().map(|it| it.sql().to_owned()).filter(|sql| !sql.is_empty()).collect()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

pub fn purpose() -> Purpose {
    Purpose { key: "00ff".into(), name: "shop.it's */ é".into() }
}

pub fn orders() -> PhysicalName {
    PhysicalName { schema: "shop".into(), table: "orders".into() }
}

pub fn in_state(state: &str) -> Reply {
    (200, json!({"statement_id": "s1", "status": {"state": state}}))
}

pub fn succeeded(manifest: Value, result: Value) -> Reply {
    let (status, mut body) = in_state("SUCCEEDED");
    (body["manifest"], body["result"]) = (manifest, result);
    (status, body)
}

pub fn rows(rows: Value) -> Reply {
    let count = rows.as_array().unwrap().len();
    succeeded(json!({"total_row_count": count}), json!({"data_array": rows}))
}

pub fn failed(code: &str, message: &str) -> Reply {
    let (status, mut body) = in_state("FAILED");
    body["status"]["error"] = json!({"error_code": code, "message": message});
    (status, body)
}

pub fn refused(status: u16, code: &str) -> Reply {
    (status, json!({"error_code": code, "message": "it quotes 4111-1111"}))
}

/// A table as Unity Catalog describes it.
pub fn table(columns: Value) -> Reply {
    (200, json!({"name": "orders", "table_type": "MANAGED", "table_id": "1", "columns": columns}))
}

pub fn stage_one_row(session: &mut dyn Session) -> Result<String, Fault> {
    session.stage(&[Staged::Int], &mut |write| write(&[Cell::Int(7)]))
}

pub fn insert(session: &mut dyn Session) -> Result<(), Fault> {
    session.execute(&["INSERT INTO `raw`.`shop`.`orders` (`id`) VALUES (1)".to_owned()])
}
