//! From the config to a store. Keys in the config outrank each cloud's own variables.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3};
use object_store::azure::{AzureConfigKey as Azure, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Gcs};
use object_store::local::LocalFileSystem;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use secrecy::ExposeSecret;
use skidway_config::{Cloud, Files, Location, Secret};
use skidway_core::{Class, Fault};

use crate::error::unusable_folder;

/// For one request, which may carry a whole file.
const TIMEOUT: &str = "5m";

/// Reads the secrets, and connects to nothing.
pub fn open(config: &Files) -> Result<Arc<dyn ObjectStore>, Fault> {
    let (cloud, name) = match &config.path {
        Location::Bucket { cloud, name, .. } => (cloud, name),
        Location::Folder(path) => return folder(path),
    };
    // It fails only if that has been done.
    #[allow(deprecated, reason = "every other HTTPS client here uses ring too")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let retry = RetryConfig {
        max_retries: 4,
        retry_timeout: Duration::from_secs(30),
        ..Default::default()
    };
    let is_plain = config.endpoint.as_ref().is_some_and(|it| it.starts_with("http:"));
    let client = [
        (ClientConfigKey::Timeout, Some(TIMEOUT.to_owned())),
        (ClientConfigKey::AllowHttp, is_plain.then(|| "true".to_owned())),
    ];
    macro_rules! build {
        ($builder:ty, $Key:ident, $keys:expr) => {{
            let mut builder = <$builder>::from_env().with_retry(retry);
            for (key, value) in
                $keys.into_iter().chain(client.map(|(key, it)| ($Key::Client(key), it)))
            {
                if let Some(value) = value {
                    builder = builder.with_config(key, value);
                }
            }
            builder.build().map(|store| Arc::new(store) as Arc<dyn ObjectStore>)
        }};
    }
    let (name, endpoint) = (Some(name.clone()), config.endpoint.clone());
    let store = match cloud {
        Cloud::S3 => build!(
            AmazonS3Builder,
            S3,
            [
                (S3::Bucket, name),
                (S3::Endpoint, endpoint),
                (S3::Region, config.region.clone()),
                (S3::AccessKeyId, revealed(&config.access_key_id)?),
                (S3::SecretAccessKey, revealed(&config.secret_access_key)?),
            ]
        ),
        Cloud::Gcs => build!(
            GoogleCloudStorageBuilder,
            Gcs,
            [
                (Gcs::Bucket, name),
                (Gcs::BaseUrl, endpoint),
                (Gcs::ServiceAccountKey, revealed(&config.credentials)?),
            ]
        ),
        Cloud::Azure => build!(
            MicrosoftAzureBuilder,
            Azure,
            [
                (Azure::ContainerName, name),
                (Azure::Endpoint, endpoint),
                (Azure::AccountName, config.account.clone()),
                (Azure::AccessKey, revealed(&config.account_key)?),
            ]
        ),
    };
    // The library's error may quote a key that it cannot parse.
    store.map_err(|_| {
        let cause =
            format!("the credentials for {} are not in a form that can be used", config.path);
        let fix =
            "Use the key exactly as the cloud made it, and unset any variable that gives another.";
        Fault::table("bucket_login", cause, fix)
    })
}

/// Only the last part is created: a missing parent may be a disk that is not mounted.
fn folder(path: &Path) -> Result<Arc<dyn ObjectStore>, Fault> {
    std::fs::create_dir(path)
        .or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
        .map_err(|error| unusable_folder(&path.display(), &error))?;
    let store = LocalFileSystem::new_with_prefix(path);
    Ok(Arc::new(store.map_err(|error| unusable_folder(&path.display(), &error))?.with_fsync(true)))
}

fn revealed(secret: &Option<Secret>) -> Result<Option<String>, Fault> {
    let text = secret.as_ref().map(Secret::reveal).transpose();
    // Never fatal: the next probe reads it again.
    let text = text.map_err(|fault| Fault { class: Class::Table, ..fault })?;
    Ok(text.map(|text| text.expose_secret().trim().to_owned()))
}
