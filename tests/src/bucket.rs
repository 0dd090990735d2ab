//! A bucket as its readers reach it: on a real SeaweedFS, or for `make test-live` the user's own.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use serde_json::json;

use crate::process::{self, Process};
use crate::{block_on, paths, ports, wait};

pub const LIVE_PATH: &str = "SKIDWAY_LIVE_FILES_PATH";
pub const SECRET_KEY: &str = "seaweed-secret-7f3a";

/// Each key of the config, with object_store's name for it.
const KEYS: [(&str, &str); 7] = [
    ("endpoint", "endpoint"),
    ("region", "region"),
    ("access_key_id", "access_key_id"),
    ("secret_access_key", "secret_access_key"),
    ("credentials", "service_account_path"),
    ("account", "account_name"),
    ("account_key", "account_key"),
];

pub struct Bucket {
    pub path: String,
    keys: Vec<(&'static str, String)>,
    pub server: Option<Process>,
}

impl Bucket {
    /// A prefix under the path that the environment names.
    pub fn live(prefix: &str) -> Result<Self> {
        let value = |key: &str| env::var(format!("SKIDWAY_LIVE_FILES_{}", key.to_uppercase())).ok();
        let keys = KEYS.into_iter().filter_map(|(key, _)| Some((key, value(key)?))).collect();
        let path = format!("{}/{prefix}", env::var(LIVE_PATH)?.trim_end_matches('/'));
        Ok(Self { path, keys, server: None })
    }

    /// The key `reader` may only read and list.
    pub fn on_seaweed(directory: &Path, prefix: &str) -> Result<Self> {
        fs::create_dir_all(directory)?;
        let identity = |name: &str, actions: &[&str]| {
            let keys = json!([{"accessKey": name, "secretKey": SECRET_KEY}]);
            json!({"name": name, "credentials": keys, "actions": actions})
        };
        let identities = [
            identity("writer", &["Read:lake", "Write:lake", "List:lake"]),
            identity("reader", &["Read", "List"]),
        ];
        fs::write(directory.join("keys.json"), json!({"identities": identities}).to_string())?;
        let [s3, filer] = [(); 2].map(|()| ports::pick());
        let others = ["master.port", "volume.port"].map(String::from).into_iter();
        let others =
            others.chain(["master", "volume", "filer", "s3"].map(|it| format!("{it}.port.grpc")));
        let mut weed = process::command(&paths::tool("seaweedfs/bin/weed")?);
        weed.current_dir(directory)
            .args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"])
            .args(["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"])
            .args(["-s3", "-s3.config=keys.json", "-s3.port.iceberg=0"])
            .args([format!("-s3.port={s3}"), format!("-filer.port={filer}")])
            .args(others.map(|flag| format!("-{flag}={}", ports::pick())));
        let server = Process::spawn(weed, directory.join("0-seaweed"))?;
        let keys = [
            ("endpoint", format!("http://127.0.0.1:{s3}")),
            ("access_key_id", "writer".into()),
            ("secret_access_key", SECRET_KEY.into()),
        ];
        let mut bucket =
            Self { path: format!("s3://lake/{prefix}"), keys: keys.into(), server: None };
        let http = reqwest::blocking::Client::builder().no_proxy().build()?;
        wait::until_unless(
            "SeaweedFS has the bucket",
            || server.ensure_alive(),
            || {
                http.post(format!("http://127.0.0.1:{filer}/buckets/lake/")).send()?;
                let (store, _) = bucket.open()?;
                Ok(block_on(store.put(&"ready".into(), vec![0; 4096].into()))?)
            },
        )?;
        bucket.server = Some(server);
        Ok(bucket)
    }

    /// What follows `files:` in the config.
    pub fn config(&self) -> serde_json::Value {
        let mut config = json!({"path": self.path});
        for (key, value) in &self.keys {
            config[key] = if *key == "credentials" { json!({"file": value}) } else { json!(value) };
        }
        config
    }

    /// Downloads all that it has into a folder.
    pub fn download(&self, folder: &Path) -> Result<()> {
        let (store, prefix) = self.open()?;
        for key in keys_under(&*store, &prefix)? {
            let parts = key.prefix_match(&prefix).context("it is outside the prefix")?;
            let path = parts.fold(folder.to_owned(), |path, part| path.join(part.as_ref()));
            fs::create_dir_all(path.parent().context("it has no folder")?)?;
            fs::write(path, block_on(async { store.get(&key).await?.bytes().await })?)?;
        }
        Ok(())
    }

    pub fn empty(&self) -> Result<()> {
        let (store, prefix) = self.open()?;
        keys_under(&*store, &prefix)?.iter().try_for_each(|key| Ok(block_on(store.delete(key))?))
    }

    fn open(&self) -> Result<(Box<dyn ObjectStore>, Key)> {
        #[allow(deprecated, reason = "the product's HTTPS clients use ring too")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let name = |key: &'static str| {
            KEYS.iter().find(|(it, _)| *it == key).map_or(key, |(_, name)| name)
        };
        let own = self.keys.iter().map(|(key, value)| (name(key).to_owned(), value.clone()));
        let is_clouds = |(name, _): &(String, _)| {
            self.keys.iter().all(|(key, _)| *key != "endpoint")
                && ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|cloud| name.starts_with(cloud))
        };
        let options = env::vars().filter(is_clouds).chain(own);
        let options = options.chain([("allow_http".into(), "true".into())]);
        Ok(object_store::parse_url_opts(&self.path.parse()?, options)?)
    }
}

fn keys_under(store: &dyn ObjectStore, prefix: &Key) -> Result<Vec<Key>> {
    Ok(block_on(store.list(Some(prefix)).map_ok(|object| object.location).try_collect())?)
}
