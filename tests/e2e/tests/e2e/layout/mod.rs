//! Files under names, and with contents, of the user's choice; and reading such files.

mod contents;
mod envelopes;
mod keys;
mod sources;

use sluicebox_harness::{Services, Topic, Worker, unique_name};

use crate::restore::site::{Record, Site, producer, send, topic, url};
use crate::support::Outcome;

/// 2023-11-14T22:13:20Z.
const TIME: i64 = 1_700_000_000_000;

/// A topic of one partition with some records, and a bucket for its files.
struct Lake {
    topic: Topic,
    site: Site,
}

impl Lake {
    fn of(records: &[Record]) -> Self {
        let topic = topic(1);
        topic.configure("retention.ms", "-1");
        send(&producer(&[]), &topic, records);
        Self { topic, site: Site::new() }
    }

    fn write_to(&self, prefix: &str, settings: &[&str]) -> Outcome {
        run(&["cp", &url(&self.topic.name), &self.site.url(prefix)], settings)
    }

    /// Each file that `settings` make, with `T` in its key for the topic, and what it holds.
    #[track_caller]
    fn files(&self, status: i32, settings: &[&str]) -> Vec<(String, String)> {
        let prefix = unique_name("lake") + "/";
        self.write_to(&prefix, settings).expect(status, &[]);
        let file = |key: String| {
            let name = key.strip_prefix(&prefix)?.replace(&self.topic.name, "T");
            let is_data = !name.starts_with("_sluicebox/") && !name.starts_with("_dead-letters/");
            is_data.then(|| (name, String::from_utf8_lossy(&self.site.0.get(&key)).into_owned()))
        };
        self.site.0.keys().into_iter().filter_map(file).collect()
    }

    #[track_caller]
    fn keys(&self, status: i32, settings: &[&str]) -> Vec<String> {
        self.files(status, settings).into_iter().map(|(key, _)| key).collect()
    }

    #[track_caller]
    fn texts(&self, settings: &[&str]) -> Vec<String> {
        self.files(0, settings).into_iter().map(|(_, text)| text).collect()
    }
}

fn run(arguments: &[&str], settings: &[&str]) -> Outcome {
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    Outcome::of(Worker::command(&Services::from_env().aws).args(arguments).args(settings))
}

fn value(text: &str) -> Record {
    Record { value: Some(text.into()), timestamp: TIME, ..Record::default() }
}

fn tombstone() -> Record {
    Record { key: Some("gone".into()), timestamp: TIME, ..Record::default() }
}
