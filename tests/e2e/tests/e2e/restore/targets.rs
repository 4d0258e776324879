//! Topics that would not keep what is restored.

use super::site::{Site, Target, absent, contents, now, producer, send, text, topic};

const DAY: i64 = 86_400_000;

#[test]
fn a_topic_that_would_lose_records_is_refused_before_any_is_produced() {
    let (site, source) = (Site::new(), topic(3));
    source.configure("retention.ms", "-1");
    send(&producer(&[]), &source, &[text(0, "new", now()), text(1, "old", now() - 3 * DAY)]);
    site.back_up(&source, "p", &[]);

    let narrow = topic(2);
    site.restore("p", &narrow, &[]).expect(2, &["has 2 partitions", "backup has 3"]);
    let Target(target, _dead_letters) = topic(3).into();
    for setting in ["retention.ms", "message.timestamp.before.max.ms"] {
        target.configure(setting, &DAY.to_string());
        site.restore("p", &target, &[]).expect(2, &[&format!("`{setting}` is {DAY}"), "--add-config"]);
    }
    assert_eq!(narrow.count() + target.count(), 0);

    target.configure("message.timestamp.type", "LogAppendTime");
    site.restore("p", &target, &[]).expect(0, &["overwrite", "LogAppendTime", "2 records delivered"]);
}

#[test]
fn a_new_topic_takes_the_settings_of_the_backup_and_of_the_user() {
    let (site, source, target) = (Site::new(), topic(1), absent());
    source.configure("retention.ms", &(4 * DAY).to_string());
    send(&producer(&[]), &source, &[text(0, "old", now() - 3 * DAY)]);
    site.back_up(&source, "p", &[]);
    let folder = format!("p/{}/", source.name);

    let short = format!("retention.ms={DAY}");
    site.restore(&folder, &target.0, &["--topic-settings", &short]).expect(2, &["retention.ms=-1"]);
    assert!(!target.0.exists());
    site.restore(&folder, &target.0, &["--topic-settings", "segment.ms=77777777"]).expect(0, &[]);

    let settings = ["retention.ms", "segment.ms"].map(|name| target.0.setting(name).unwrap());
    assert_eq!(settings, [(4 * DAY).to_string(), "77777777".into()]);
    assert_eq!(contents(&target.0), contents(&source));
}

#[test]
fn an_empty_topic_comes_back() {
    let (site, source, target) = (Site::new(), topic(2), absent());
    site.back_up(&source, "p", &[]);
    site.restore("p", &target.0, &[]).expect(0, &["0 records"]);
    assert!(target.0.exists());
}
