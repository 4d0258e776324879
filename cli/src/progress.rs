//! A bounded job's progress bar and summary.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use sluicebox_graphs::{Counter, Counters, Progress};

const REFRESH: Duration = Duration::from_millis(100);
const UNMEASURED: &str = "{spinner} {bytes}, {bytes_per_sec}, {msg}";
const MEASURED: &str = "[{wide_bar}] {percent}% {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left, {msg}";

pub(crate) fn bar() -> ProgressBar {
    ProgressBar::no_length().with_style(style(UNMEASURED))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ")
}

/// Keeps `bar` up to date, for ever.
pub(crate) async fn follow(bar: ProgressBar, progress: Progress) {
    loop {
        tokio::time::sleep(REFRESH).await;
        if let (None, Some(total)) = (bar.length(), progress.total_bytes()) {
            bar.set_length(total);
            bar.set_style(style(MEASURED));
        }
        bar.set_message(counted(&progress.counters.records_delivered, "record"));
        bar.set_position(progress.counters.bytes_read.get());
        bar.tick();
    }
}

/// Such as `1,000 records delivered from 2 objects (1.2 MiB) in 0.3 s; 1 dead letter`.
pub(crate) fn summary(counters: &Counters, verb: &str, time: Duration) -> String {
    let mut summary = format!(
        "{} {verb} from {} ({}) in {:.1} s",
        counted(&counters.records_delivered, "record"),
        counted(&counters.objects, "object"),
        HumanBytes(counters.bytes_read.get()),
        time.as_secs_f64(),
    );
    for (counter, noun, what) in [
        (&counters.records_filtered, "record", " filtered out"),
        (&counters.skipped, "line", " skipped"),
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
    let count = counter.get();
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
