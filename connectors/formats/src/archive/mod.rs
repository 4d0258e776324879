//! The members of zip and tar archives.

use sluicebox_record::Rejection;

use crate::object::Object;
use crate::reader::Records;

pub(crate) fn zip(_: Object) -> Result<Records, Rejection> {
    todo!()
}

pub(crate) fn tar(_: Object) -> Result<Records, Rejection> {
    todo!()
}
