//! Parquet.

use crate::reader::{Limit, Records};

pub(crate) fn reader(_: Limit) -> Records {
    todo!()
}
