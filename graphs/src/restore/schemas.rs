//! Giving a backup's schemas to the new registry, and its records their new ids.

use std::collections::HashMap;

use sluicebox_formats::split_wire;
use sluicebox_record::{LabelsBuilder, RecordBatch};
use sluicebox_schema_registry::{Refusal, Registry, Schema};

use crate::RunError;
use crate::backup::{Definition, Side, StoredSchema};

/// The ids that differ from the old registry's.
#[derive(Debug, Default)]
pub(super) struct Ids {
    keys: HashMap<u32, u32>,
    values: HashMap<u32, u32>,
}

impl Ids {
    /// Subjects that are named after the `old` topic are named after the `new` one.
    pub(super) async fn register(
        registry: &Registry,
        mut schemas: Vec<StoredSchema>,
        [old, new]: [&str; 2],
    ) -> Result<Self, RunError> {
        // A subject's rules may allow its versions only in their old order.
        schemas.sort_by_key(|schema| (schema.definition.subject_version, schema.id));
        let mut ids = Self::default();
        for StoredSchema { id, side, definition, referenced, .. } in &schemas {
            let is_topics = definition.subject == side.subject(old);
            let subject = if is_topics { side.subject(new) } else { definition.subject.clone() };
            let new_id = register(registry, &subject, definition, referenced).await.map_err(|refusal| {
                RunError::Input(format!("cannot restore schema {id} as subject `{subject}`: {refusal}"))
            })?;
            let ids = if *side == Side::Key { &mut ids.keys } else { &mut ids.values };
            ids.extend((new_id != *id).then_some((*id, new_id)));
        }
        Ok(ids)
    }

    /// For values that are encoded anew, and so have their new ids already.
    pub(super) fn for_keys_only(self) -> Self {
        Self { values: HashMap::new(), ..self }
    }

    pub(super) fn apply(&self, mut batch: RecordBatch) -> RecordBatch {
        if !self.values.is_empty() {
            batch = batch.rewrite(|value, output| {
                append(&self.values, value, output);
                true
            });
        }
        let Some(labels) = batch.labels().filter(|_| !self.keys.is_empty()) else { return batch };
        let (mut mapped, mut key) = (LabelsBuilder::with_capacity(batch.len()), Vec::new());
        for label in labels.iter() {
            key.clear();
            let has_key = label.key().map(|old| append(&self.keys, old, &mut key));
            mapped.push_copy(label, has_key.map(|()| &key[..]));
        }
        batch.with_labels(mapped.finish())
    }
}

fn append(ids: &HashMap<u32, u32>, bytes: &[u8], output: &mut Vec<u8>) {
    let mapped = split_wire(bytes).and_then(|(id, datum)| Some((ids.get(&id)?, datum)));
    let Some((id, datum)) = mapped else { return output.extend_from_slice(bytes) };
    output.push(0);
    output.extend(id.to_be_bytes());
    output.extend_from_slice(datum);
}

/// Registers what a schema refers to, each after its own references, and then the schema.
async fn register(
    registry: &Registry,
    subject: &str,
    definition: &Definition,
    referenced: &[Definition],
) -> Result<u32, Refusal> {
    let (mut waiting, mut versions) = (Vec::from_iter(referenced), Versions::new());
    while let Some((at, schema)) =
        waiting.iter().enumerate().find_map(|(at, it)| Some((at, renumbered(it, &versions)?)))
    {
        let Definition { subject, subject_version, .. } = waiting.remove(at);
        let id = registry.add(subject, &schema).await?;
        versions.insert((subject, *subject_version), registry.version_of(subject, id).await?);
    }
    let incomplete = || Refusal::Invalid("the backup lacks a schema that it refers to".into());
    registry.add(subject, &renumbered(definition, &versions).ok_or_else(incomplete)?).await
}

/// The new number of each old version of a subject.
type Versions<'a> = HashMap<(&'a str, Option<u32>), u32>;

fn renumbered(definition: &Definition, versions: &Versions<'_>) -> Option<Schema> {
    let mut schema = definition.schema();
    for reference in &mut schema.references {
        reference.version = *versions.get(&(reference.subject.as_str(), Some(reference.version)))?;
    }
    Some(schema)
}
