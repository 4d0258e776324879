//! Avro.

use crate::reader::{Limit, Records};

pub(crate) fn reader(_: Limit, _keep_original: bool) -> Records {
    todo!()
}
