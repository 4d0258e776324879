//! Records that are cut from bytes of any kind.

use crate::LengthPrefix;
use crate::reader::{Limit, Records};

pub(crate) fn whole(_: Limit) -> Records {
    todo!()
}

pub(crate) fn delimited(_: &[u8], _: Limit) -> Records {
    todo!()
}

pub(crate) fn length_prefixed(_: LengthPrefix, _: Limit) -> Records {
    todo!()
}
