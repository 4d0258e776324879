//! A status as lines for a terminal.

use std::cmp::Reverse;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, HumanDuration};
use sluicebox_graphs::report::{Activity, Edge, Logged, Picture, PipelineStatus, Status};

const MOST_ROWS: usize = 10;

pub(super) fn describe(status: &Status) -> String {
    let mut lines = vec![headline(status)];
    for pipeline in &status.pipelines {
        lines.push(String::new());
        overview(pipeline, &mut lines);
        if let Some(activity) = pipeline.activity.as_ref().filter(|it| !it.outer.stages.is_empty()) {
            lines.push(row("  STAGE", "IN", "OUT", ""));
            stages(&activity.outer, activity, "  ", &mut lines);
        }
        work(pipeline, &mut lines);
    }
    if !status.errors.is_empty() {
        lines.extend([String::new(), "Recent errors".into()]);
        lines.extend(status.errors.iter().take(MOST_ROWS).map(logged));
    }
    lines.iter().map(|line| printable(line.trim_end()) + "\n").collect()
}

/// Escapes whatever a terminal would obey or hide.
pub(super) fn printable(text: &str) -> String {
    let escape =
        |c: char| if matches!(c, '\\' | '"' | '\'') { c.into() } else { c.escape_debug().to_string() };
    text.chars().map(escape).collect()
}

fn headline(Status { version, ready, time, started, process, .. }: &Status) -> String {
    let (state, up) = (if *ready { "ready" } else { "NOT READY" }, time.duration_since(*started));
    let mut line = format!("sluicebox {version}: {state}, up {}", span(up.as_secs_f64()));
    if let Some((resident, busy)) = process.resident.zip(process.cores_busy) {
        let (resident, limit) = (HumanBytes(resident), HumanBytes(process.memory_limit));
        line += &format!(", memory {resident} of {limit}, {busy:.1} of {} cores busy", process.cores);
    }
    line
}

fn overview(pipeline: &PipelineStatus, lines: &mut Vec<String>) {
    let PipelineStatus { name, condition, totals, .. } = pipeline;
    let summary = pipeline.activity.as_ref().map_or("", |activity| &activity.summary);
    lines.push(format!("{name}: {}. {summary}", format!("{condition:?}").to_lowercase()));
    for service in &pipeline.services {
        if let Some(problem) = &service.problem {
            lines.push(format!(
                "  {} failing for {}: {problem}",
                service.name,
                span(service.failing_seconds)
            ));
        }
    }
    let [records, objects, letters] =
        [totals.records_delivered, totals.objects, totals.dead_letters].map(HumanCount);
    let mut figures = format!("  records delivered {records}, objects {objects}, dead letters {letters}");
    let stuck = Some(pipeline.seconds_since_progress);
    for (what, seconds) in [("queue age", pipeline.queue_age_seconds), ("no progress for", stuck)] {
        figures.extend(seconds.filter(|&it| it >= 2.0).map(|seconds| format!(", {what} {}", span(seconds))));
    }
    figures.extend(pipeline.backlog.map(|backlog| format!(", backlog {}", HumanCount(backlog))));
    lines.extend([figures, String::new()]);
}

/// One line for each stage, with the inner graphs' under the stage that runs them.
fn stages(picture: &Picture, activity: &Activity, indent: &str, lines: &mut Vec<String>) {
    let is_outer = std::ptr::eq(picture, &activity.outer);
    let host = picture.stages.iter().find(|stage| stage.runs_inner).or(picture.stages.last());
    for stage in &picture.stages {
        let rates = |end: fn(&Edge) -> &String| {
            Vec::from_iter(picture.edges.iter().filter(|edge| *end(edge) == stage.name).map(rate)).join(", ")
        };
        let mark = match (activity.waiting_for.as_ref() == Some(&stage.name), stage.failing) {
            (true, true) => "<- waiting here, failing",
            (true, false) => "<- waiting here",
            (false, true) => "failing",
            (false, false) => "",
        };
        lines.push(row(&format!("{indent}{}", stage.name), &rates(|it| &it.to), &rates(|it| &it.from), mark));
        if is_outer && host.is_some_and(|host| host.name == stage.name) {
            stages(&activity.inner, activity, "    | ", lines);
        }
    }
}

fn row(stage: &str, taken: &str, emitted: &str, mark: &str) -> String {
    format!("{stage:<19} {taken:<19} {emitted:<19} {mark}")
}

fn rate(Edge { unit, per_second, .. }: &Edge) -> String {
    let count = per_second.round() as u64;
    if unit == "bytes" {
        format!("{}/s", HumanBytes(count))
    } else {
        format!("{} {unit}/s", HumanCount(count))
    }
}

fn work(pipeline: &PipelineStatus, lines: &mut Vec<String>) {
    if pipeline.objects_in_flight > 0 {
        lines.extend([
            String::new(),
            format!("  Objects in flight: {}", HumanCount(pipeline.objects_in_flight)),
        ]);
    }
    for it in pipeline.oldest_objects.iter().take(MOST_ROWS) {
        let progress =
            |size: u64| format!("{}% of {}", it.fetched.saturating_mul(100) / size.max(1), HumanBytes(size));
        let progress = it.size.map_or("no answer yet".into(), progress);
        lines.push(format!("  {:>6}  {progress:<20} {}", span(it.seconds), it.object));
    }
    let mut partitions = Vec::from_iter(&pipeline.partitions);
    partitions.sort_by_key(|it| Reverse(it.lag));
    if !partitions.is_empty() {
        lines.extend([String::new(), format!("  Partitions: {}", partitions.len())]);
    }
    for it in partitions.into_iter().take(MOST_ROWS) {
        let (lag, uncommitted) = (HumanCount(it.lag), HumanCount(it.uncommitted));
        lines.push(format!("    {}-{}: lag {lag}, uncommitted {uncommitted}", it.topic, it.partition));
    }
    if !pipeline.shards.is_empty() {
        lines.extend([String::new(), format!("  Shards: {}", pipeline.shards.len())]);
    }
    for it in pipeline.shards.iter().take(MOST_ROWS) {
        lines.push(format!("    {}: {} behind", it.shard, span(it.seconds_behind)));
    }
}

fn logged(Logged { time, message, fields }: &Logged) -> String {
    let fields: String = fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    format!("  {time:.0} {message}:{fields}")
}

fn span(seconds: f64) -> String {
    if seconds < 120.0 {
        return format!("{seconds:.0}s");
    }
    format!("{:#}", HumanDuration(Duration::from_secs((seconds as u64).min(u32::MAX.into()))))
}
