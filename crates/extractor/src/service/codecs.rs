use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skidway_core::{Address, Fault, Origin, TableName};
use skidway_envelope::{Encoder, SchemaIds, Schemas};
use skidway_kafka::Link;
use skidway_mysql::{Source, Transcoder};

use crate::{Extractor, Form};

/// So that memory does not grow with tenants. Making an encoder again takes no I/O.
const MOST_ENCODERS: usize = 4096;

/// What turns each table's row bytes into records, made on first use and again when its form changes.
pub(super) struct Codecs<'a> {
    pipeline: &'a str,
    source: &'a str,
    mysql: &'a Source,
    /// For the tables that the stream has changed of late.
    tables: FxHashMap<TableName, Own>,
    shared: Vec<Shared>,
    /// By the addresses of a form's model, layout and route, which the machine keeps for good.
    indexes: HashMap<[usize; 3], usize>,
}

struct Own {
    form: Arc<Form>,
    encoder: Box<Encoder>,
    shared: usize,
}

/// The part that is the same for tenants.
struct Shared {
    transcoder: Transcoder,
    schemas: Schemas,
    ids: SchemaIds,
}

impl<'a> Codecs<'a> {
    pub fn new(pipeline: &'a str, source: &'a str, mysql: &'a Source) -> Self {
        let (tables, shared, indexes) = Default::default();
        Self { pipeline, source, mysql, tables, shared, indexes }
    }

    pub fn current(
        &mut self,
        name: &TableName,
        form: &Arc<Form>,
    ) -> Option<(&mut Transcoder, &Encoder)> {
        let own = self.tables.get(name).filter(|own| Arc::ptr_eq(&own.form, form))?;
        Some((&mut self.shared[own.shared].transcoder, &own.encoder))
    }

    pub async fn make(
        &mut self,
        name: &TableName,
        form: &Arc<Form>,
        machine: &Extractor,
        link: &mut Link,
    ) -> Result<(&mut Transcoder, &Encoder), Fault> {
        let shared = self.share(name, form, machine, link).await?;
        let own = Own {
            form: Arc::clone(form),
            encoder: Box::new(self.encoder_from(shared, name, form)),
            shared,
        };
        if self.tables.len() >= MOST_ENCODERS {
            self.tables.clear();
        }
        let own = self.tables.entry(name.clone()).insert_entry(own).into_mut();
        Ok((&mut self.shared[shared].transcoder, &own.encoder))
    }

    /// For one read of a copy.
    pub async fn encoder(
        &mut self,
        name: &TableName,
        form: &Form,
        machine: &Extractor,
        link: &mut Link,
    ) -> Result<Encoder, Fault> {
        let shared = self.share(name, form, machine, link).await?;
        Ok(self.encoder_from(shared, name, form))
    }

    fn encoder_from(&self, shared: usize, name: &TableName, form: &Form) -> Encoder {
        let Shared { schemas, ids, .. } = &self.shared[shared];
        let origin = Origin { source: self.source.to_owned(), name: name.clone() };
        Encoder::new(
            self.pipeline,
            origin,
            Arc::clone(&form.layout),
            &schemas.schema_key(form.shape),
            *ids,
        )
    }

    async fn share(
        &mut self,
        name: &TableName,
        form: &Form,
        machine: &Extractor,
        link: &mut Link,
    ) -> Result<usize, Fault> {
        let Form { model, layout, route, .. } = form;
        let key =
            [Arc::as_ptr(model).addr(), Arc::as_ptr(layout).addr(), Arc::as_ptr(route).addr()];
        if let Some(&index) = self.indexes.get(&key) {
            return Ok(index);
        }
        let placement = route.placement_of(name);
        let unopened = || link.cluster.topics.data(&placement).remove(0).into();
        let address = machine.address_of(&placement).unwrap_or_else(unopened);
        let (topic, schemas) =
            (Address::parse(&address).topic, Schemas::new(&route.target, layout));
        let ids = SchemaIds {
            key: link.schema_id(&format!("{topic}-key"), &schemas.key)?,
            value: link.schema_id(&format!("{topic}-value"), &schemas.value)?,
        };
        let transcoder = Transcoder::new(Arc::clone(model), self.mysql.charsets(model).await?);
        self.shared.push(Shared { transcoder, schemas, ids });
        Ok(*self.indexes.entry(key).or_insert(self.shared.len() - 1))
    }
}
