//! `sluicebox check`.

use std::fmt::Write;

use sluicebox_graphs::{Check, Observation, Verdict};

use crate::file::PipelineFile;
use crate::{Failure, print, runtime};

pub(crate) const EXAMPLES: &str = "Examples:
  sluicebox check pipeline.toml
  sluicebox check pipeline.toml --offline

Exit status: 0 no probe failed; 1 a probe failed; 2 the file is wrong.";

pub(crate) fn check(file: &PipelineFile, offline: bool) -> Result<(), Failure> {
    let config = file.config()?;
    let check = Check::new(&config);
    print(format!("{} is valid.\n{}", file.path.display(), permissions(&check)).as_bytes())?;
    if offline {
        return Ok(());
    }
    let pipelines = runtime::block_on(async { Ok(check.probe().await) })?;
    let mut text = String::new();
    for (name, observations) in &pipelines {
        let _ = writeln!(text, "\nPipeline `{name}`:");
        text.extend(observations.iter().map(line));
    }
    let all = || pipelines.iter().flat_map(|(_, observations)| observations);
    let [good, warnings, failed, skipped] =
        [Verdict::Good, Verdict::Warning, Verdict::Failed, Verdict::NotProbed]
            .map(|verdict| all().filter(|observation| observation.verdict == verdict).count());
    let _ = writeln!(text, "\n{good} ok, {warnings} to look at, {failed} failed, {skipped} not probed.");
    print(text.as_bytes())?;
    if failed > 0 {
        Err(Failure::Other(format!("{} is not ready to run", file.path.display())))
    } else {
        Ok(())
    }
}

fn line(Observation { verdict, subject, detail, fix }: &Observation) -> String {
    let label = match verdict {
        Verdict::Good => "ok",
        Verdict::Warning => "warning",
        Verdict::Failed => "FAILED",
        Verdict::NotProbed => "not probed",
    };
    let fix = fix.as_ref().map(|fix| format!("  {:10}  fix: {fix}\n", "")).unwrap_or_default();
    // Servers' words are in it.
    let observation = format!("{subject}: {detail}").replace(char::is_control, " ");
    format!("  {label:10}  {observation}\n{fix}")
}

fn permissions(check: &Check<'_>) -> String {
    let mut text = String::new();
    for (whose, policy) in check.policies() {
        let _ =
            writeln!(text, "\nThe least IAM policy for {whose} (fill in any word in capitals):\n{policy:#}");
    }
    let commands = check.acls();
    if !commands.is_empty() {
        let _ = writeln!(
            text,
            "\nThe least ACLs, if Kafka has an authorizer (fill in NAME):\n{}",
            commands.join("\n")
        );
    }
    text
}
