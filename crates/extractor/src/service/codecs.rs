use std::collections::HashMap;
use std::sync::Arc;

use skidway_core::{Fault, Origin, TableName};
use skidway_envelope::{Encoder, SchemaIds, Schemas};
use skidway_kafka::Link;
use skidway_mysql::{Source, Transcoder};

use crate::Form;

/// Turns one table's row bytes into records.
pub(super) struct Codec {
    form: Arc<Form>,
    pub transcoder: Transcoder,
    pub encoder: Arc<Encoder>,
}

/// Each table's codec, made on first use and again when its form changes.
pub(super) struct Codecs<'a> {
    pub pipeline: &'a str,
    pub source: &'a str,
    pub mysql: &'a Source,
    pub known: HashMap<TableName, Codec>,
}

impl Codecs<'_> {
    pub fn current(&mut self, name: &TableName, form: &Arc<Form>) -> Option<&mut Codec> {
        self.known.get_mut(name).filter(|codec| Arc::ptr_eq(&codec.form, form))
    }

    pub async fn make(
        &mut self,
        name: &TableName,
        form: &Arc<Form>,
        link: &mut Link,
    ) -> Result<&mut Codec, Fault> {
        let schemas = Schemas::new(&form.target, &form.layout);
        let ids = SchemaIds {
            key: link.schema_id(&schemas.key)?,
            value: link.schema_id(&schemas.value)?,
        };
        let origin = Origin { source: self.source.to_owned(), name: name.clone() };
        let encoder = Encoder::new(
            self.pipeline,
            origin,
            Arc::clone(&form.layout),
            &schemas.schema_key(form.shape),
            ids,
        );
        let transcoder =
            Transcoder::new(Arc::clone(&form.model), self.mysql.charsets(&form.model).await?);
        let codec = Codec { form: Arc::clone(form), transcoder, encoder: Arc::new(encoder) };
        Ok(self.known.entry(name.clone()).insert_entry(codec).into_mut())
    }
}
