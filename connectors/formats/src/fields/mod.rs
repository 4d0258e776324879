//! Fields of records: filtering by them, keeping some, and making keys, timestamps and headers.

mod condition;
mod field;
mod grammar;
mod labeller;
mod lexer;
mod lookup;
pub(crate) mod number;
mod projection;
mod shaper;
mod timestamp;
mod value;

use sluicebox_record::Cause;

pub use condition::Condition;
pub use field::Field;
pub use shaper::{ShapeOptions, Shaper};

use crate::json::cursor::SyntaxError;

/// Why a record is rejected.
struct Fault {
    cause: Cause,
    message: String,
}

impl Fault {
    fn bad_field(message: String) -> Self {
        Self { cause: Cause::BadField, message }
    }

    /// `reader` is the field or setting that looked inside the record.
    #[cold]
    fn not_json(reader: &str, error: SyntaxError) -> Self {
        let message =
            format!("{reader} needs JSON, and this record is not ({error}); correct it, or set `format`");
        Self { cause: error.cause(), message }
    }
}
