//! Fields of records: filtering by them, keeping some, and making keys, timestamps and headers.

mod choices;
mod condition;
mod field;
mod grammar;
mod key_partition;
mod labeller;
mod lexer;
pub(crate) mod lookup;
pub(crate) mod number;
pub(crate) mod projection;
mod shaper;
pub(crate) mod timestamp;
mod upsert;
mod value;

use sluicebox_record::Cause;

pub use condition::Condition;
pub use field::Field;
pub use key_partition::KeyPartition;
pub use shaper::{ShapeOptions, Shaper};
pub use upsert::Upsert;

use crate::json::cursor::SyntaxError;

/// Why a record is rejected.
pub(crate) struct Fault {
    pub(crate) cause: Cause,
    pub(crate) message: String,
}

impl Fault {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }

    pub(crate) fn bad_field(message: String) -> Self {
        Self { cause: Cause::BadField, message }
    }

    /// `reader` is the field or setting that looked inside the record.
    #[cold]
    pub(crate) fn not_json(reader: &str, error: SyntaxError) -> Self {
        let message = format!(
            "{reader} needs JSON, and this record is not ({error}); correct it, or set `format` or `decode`"
        );
        Self { cause: error.cause(), message }
    }
}
