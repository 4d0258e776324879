//! Probing a database.

use sluicebox_postgres::{Remedy, Settings, inspect};

use super::Observation;

pub(super) async fn table(settings: &Settings) -> Vec<Observation> {
    let server = &settings.server;
    match inspect(settings).await.map_err(|error| error.remedy()) {
        Ok(found) => {
            let warnings = found.warnings.iter().map(|it| Observation::warning(server, &it.problem, &it.fix));
            [Observation::good(server, &found.summary)].into_iter().chain(warnings).collect()
        }
        Err(Remedy { problem, fix }) => vec![Observation::failed(server, problem, fix)],
    }
}
