//! Printing topics up to their present end.

use sluicebox_engine::{Completion, RunnableGraph};

use crate::RunError;
use crate::config::ConsumePlan;
use crate::copy::Setting;

pub(super) async fn print(
    _: &ConsumePlan,
    _envelope: bool,
    _: &Setting,
) -> Result<RunnableGraph<Completion<()>>, RunError> {
    todo!()
}
