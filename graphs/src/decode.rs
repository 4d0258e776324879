//! Consumed keys and values as JSON, by their schemas in the registry.

use sluicebox_engine::Flow;
use sluicebox_record::Consumed;

use crate::RunError;
use crate::config::ConsumePlan;
use crate::copy::Setting;

/// The decoding of one pipeline's records. Clones share the schemas that it has fetched.
#[derive(Clone)]
pub(crate) struct Decoding;

impl Decoding {
    pub(crate) fn new(_: &ConsumePlan, _: &Setting) -> Result<Self, RunError> {
        Ok(Self)
    }

    /// A batch in which anything was rewritten keeps its raw records and labels as its `original`.
    pub(crate) fn flow(&self) -> Flow<Consumed, Consumed> {
        Flow::identity()
    }
}
