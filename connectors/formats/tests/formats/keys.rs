//! Templates for keys, and folders that hold values as they are.

use proptest::prelude::*;
use sluicebox_formats::{FileFacts, KeyTemplate, Output, OutputSettings, RESERVED_FOLDERS};
use sluicebox_record::{RecordBatch, TopicPartition};

fn key(template: &KeyTemplate, topic: &str, partition: i32, offset: u64) -> String {
    let source = TopicPartition { topic: topic.into(), partition };
    template.render(FileFacts { source: &source, folder: "a=b/", offsets: (offset, offset), times: None })
}

fn stays_in_sight(path: &str) -> bool {
    path.split('/')
        .all(|level| !level.trim().bytes().all(|it| it == b'.') && !RESERVED_FOLDERS.contains(&level))
}

#[test]
fn numbers_are_padded_on_either_side() {
    let template = "{folders}{{{topic}}}{partition:#<3}_{first:x>4}_{last:05}_{min_time}".parse().unwrap();
    assert_eq!(key(&template, "t", 7, 41), "a=b/{t}7##_xx41_00041_-1");
}

#[test]
fn a_template_that_could_mix_up_files_or_leave_the_prefix_is_refused() {
    for (template, hint) in [
        ("{topic}/{last}", "`{partition}`"),
        ("{topic}/{partition}0{last}", "between placeholders"),
        ("{topic}/{partition}/{last:0<12}", "1 and 10"),
        ("{topic}-{folders}{partition}-{last}", "after a `/`"),
        ("../{topic}/{partition}/{last}", "`..`"),
        ("/{topic}/{partition}/{last}", "between two names"),
        ("_sluicebox/{topic}/{partition}/{last}", "`_sluicebox`"),
        ("{topic}/{partition}/{offset}", "`{offset}`"),
    ] {
        let error = template.parse::<KeyTemplate>().unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn an_accepted_template_names_each_file_apart(
        text in r"[/.a1]{0,2}\{topic\}[/.a1]{0,2}\{partition(:[01a][<>]3)?\}[/.a1]{0,2}\{last(:[01a][<>]3)?\}[/.a1{]{0,2}",
    ) {
        let Ok(template) = text.parse::<KeyTemplate>() else { return Ok(()) };
        let mut keys = std::collections::HashSet::new();
        for topic in ["a", "a1", "aa"] {
            for (partition, offset) in [0, 1, 10, 11].into_iter().flat_map(|it| [0, 1, 10, 11].map(|at| (it, at))) {
                let key = key(&template, topic, partition, offset);
                prop_assert!(stays_in_sight(&key) && keys.insert(key));
            }
        }
    }

    #[test]
    fn no_value_leads_out_of_the_prefix(value in r"(/|\.| |a|_sluicebox|\.indexes){0,6}", bare_folders: bool) {
        let partition_by = vec!["value".parse().unwrap()];
        let settings = OutputSettings { partition_by, bare_folders, verbatim_folders: true, ..Default::default() };
        let rows = Output::new(settings).unwrap().rows(&RecordBatch::single(value.into()), jiff::Timestamp::MIN);
        let folder = rows.groups[0].folder.strip_suffix('/').unwrap();
        prop_assert!(stays_in_sight(folder), "{}", folder);
    }
}
