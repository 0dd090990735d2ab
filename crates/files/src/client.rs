use std::sync::{Arc, Mutex, PoisonError};

use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};
use skidway_config::Location;
use skidway_core::Fault;
use skidway_warehouse::{Bucket, Packing};
use tokio::runtime::{Builder, Runtime};

use crate::{error, login};

pub struct Files {
    config: skidway_config::Files,
    runtime: Runtime,
    /// None after an error, so that the next call reads the secrets again.
    store: Mutex<Option<Arc<dyn ObjectStore>>>,
}

impl Files {
    /// Connects to nothing, and reads no secret.
    pub fn new(config: &skidway_config::Files) -> Result<Self, Fault> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| {
            Fault::fatal("internal", format!("cannot start a thread: {error}"), "Raise the limit.")
        })?;
        Ok(Self { config: config.clone(), runtime, store: Mutex::default() })
    }

    pub(crate) fn delete(&self, path: &str) -> Result<(), Fault> {
        self.call("delete", path, async |store, path| store.delete(path).await)
    }

    fn call<T>(
        &self,
        action: &str,
        path: &str,
        request: impl AsyncFnOnce(&dyn ObjectStore, &Path) -> Result<T, Error>,
    ) -> Result<T, Fault> {
        let slot = || self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let store = match &mut *slot() {
            Some(store) => Arc::clone(store),
            empty => Arc::clone(empty.insert(login::open(&self.config)?)),
        };
        let prefix = match &self.config.path {
            Location::Bucket { prefix, .. } => prefix,
            Location::Folder(_) => "",
        };
        // Parsing refuses `..`, so no path leaves the prefix.
        let whole = Path::parse(format!("{prefix}/{path}"));
        self.runtime.block_on(async { request(&*store, &whole?).await }).map_err(|error| {
            *slot() = None;
            error::fault(&self.config.path, action, path, &error)
        })
    }
}

impl Bucket for Files {
    fn packing(&self) -> Packing {
        Packing { file_bytes: self.config.max_file_size, deflates: self.config.deflates() }
    }

    fn get(&self, path: &str) -> Result<Option<Vec<u8>>, Fault> {
        self.call("read", path, async |store, path| match store.get(path).await {
            Err(Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?.bytes().await?.into())),
        })
    }

    fn put(&self, path: &str, content: Vec<u8>) -> Result<(), Fault> {
        self.call("write", path, async |store, path| {
            store.put(path, content.into()).await.map(drop)
        })
    }

    fn put_new(&self, path: &str, content: Vec<u8>) -> Result<(), Fault> {
        self.call("write", path, async |store, path| {
            match store.put_opts(path, content.into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => Ok(()),
                result => result.map(drop),
            }
        })
    }

    fn children(&self, folder: &str) -> Result<Vec<String>, Fault> {
        self.call("list", folder, async |store, path| {
            let listed = store.list_with_delimiter(Some(path)).await?;
            let files = listed.objects.iter().map(|object| &object.location);
            let paths = files.chain(&listed.common_prefixes).filter(|&child| child != path);
            Ok(paths.filter_map(Path::filename).map(str::to_owned).collect())
        })
    }
}
