//! A bounded job's progress bar and summary.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use sluicebox_graphs::{Counter, Progress};

const REFRESH: Duration = Duration::from_millis(100);

fn style(in_records: bool, measured: bool) -> ProgressStyle {
    let template = match (in_records, measured) {
        (false, false) => "{spinner} {bytes}, {bytes_per_sec}, {msg}",
        (false, true) => "[{wide_bar}] {percent}% {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left, {msg}",
        (true, false) => "{spinner} {human_pos} records, {per_sec:0}",
        (true, true) => "[{wide_bar}] {percent}% {human_pos}/{human_len} records, {per_sec:0}, {eta} left",
    };
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ")
}

/// Keeps `bar` up to date, for ever.
pub(crate) async fn follow(bar: ProgressBar, progress: Progress) {
    loop {
        bar.set_style(style(progress.in_records, progress.total().is_some()));
        progress.total().into_iter().for_each(|total| bar.set_length(total));
        bar.set_message(counted(&progress.counters.records_delivered, "record"));
        bar.set_position(progress.done());
        tokio::time::sleep(REFRESH).await;
    }
}

/// Such as `1,000 records delivered from 2 objects (1.2 MiB) in 0.3 s; 1 dead letter`.
pub(crate) fn summary(
    Progress { counters, in_records, done_before, .. }: &Progress,
    verb: &str,
    time: Duration,
) -> String {
    let objects = counted(&counters.objects, "object");
    let (objects, skipped) = match in_records {
        false => (format!(" from {objects} ({})", HumanBytes(counters.bytes_read.get())), "line"),
        true if counters.objects.get() > 0 => (format!(" to {objects}"), "tombstone"),
        true => (String::new(), "tombstone"),
    };
    let records = counted(&counters.records_delivered, "record");
    let mut summary = format!("{records} {verb}{objects} in {:.1} s", time.as_secs_f64());
    for (counter, noun, what) in [
        (&counters.records_filtered, "record", " filtered out"),
        (&counters.skipped, skipped, " skipped"),
        (&**done_before, "object", " done by an earlier run"),
        (&counters.objects_excluded, "object", " excluded"),
        (&counters.dead_letters, "dead letter", ""),
    ] {
        if counter.get() > 0 {
            summary += &format!("; {}{what}", counted(counter, noun));
        }
    }
    summary
}

fn counted(counter: &Counter, noun: &str) -> String {
    plural(counter.get(), noun)
}

pub(crate) fn plural(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
