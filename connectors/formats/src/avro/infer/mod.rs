//! A schema that follows the records, for those that come with none.

pub(super) mod file;
mod shape;
mod text;

use shape::Shape;

use super::encode::mismatch::utf8;
use super::schema::Origin;
use super::{AvroSchema, InvalidSchema, Mismatch};

/// Keys that are data, such as ids, would make a schema grow without end.
const MOST_FIELDS: usize = 2000;

/// The narrowest schema that holds some JSON objects. Every field may be null, which is its default.
///
/// Widening only adds fields and types, or makes a long a double, so a wider schema reads all that a
/// narrower one wrote. A number that neither a long nor a double holds is a string of its digits.
///
/// ```
/// use sluicebox_formats::InferredSchema;
/// let mut schema = InferredSchema::of(br#"{"price": 3}"#)?;
/// assert!(schema.widen(&InferredSchema::of(br#"{"price": 3.5, "first name": "Ada"}"#)?)?);
/// assert!(schema.text().contains(r#"["null","double"]"#));
/// assert_eq!(InferredSchema::parse(&schema.text()), Some(schema));
/// # Ok::<(), sluicebox_formats::Mismatch>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InferredSchema(shape::Fields);

impl InferredSchema {
    /// The schema of one record.
    pub fn of(record: &[u8]) -> Result<Self, Mismatch> {
        utf8(record)?;
        let fields = Shape::of(record)?.object;
        fields.map(Self).ok_or_else(|| Mismatch::new("is no JSON object, so no schema is inferred for it"))
    }

    /// The schema that [`text`](Self::text) wrote, unless `text` is anybody else's or was edited.
    pub fn parse(text: &str) -> Option<Self> {
        text::parse(text).map(Self)
    }

    /// Makes room for `other`'s records too, and tells whether that took any change. A failure
    /// changes nothing.
    pub fn widen(&mut self, other: &Self) -> Result<bool, Mismatch> {
        let more = other.0.count_beyond(Some(&self.0));
        if more > 0 && self.0.count_beyond(None) + more > MOST_FIELDS {
            return Err(too_many_fields());
        }
        Ok(self.0.widen(&other.0))
    }

    /// As Avro's JSON, with a property that marks it as inferred.
    pub fn text(&self) -> String {
        text::write(&self.0)
    }

    /// The schema to encode with. It converts no strings: a value of a new type is a reason to widen.
    pub fn compile(&self) -> Result<AvroSchema, InvalidSchema> {
        let mut schema = AvroSchema::parse(&self.text(), &[])?;
        schema.origin = Origin::Inferred;
        Ok(schema)
    }
}

fn too_many_fields() -> Mismatch {
    Mismatch::new(format!(
        "would take an inferred schema past {MOST_FIELDS} fields; set `schema`, with a map"
    ))
}
