//! The flags of `cp` and `cat`. Each is an option of the pipeline file, and takes its type and help from there.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command};
use sluicebox_graphs::{Argument, Kind, OptionInfo, catalogue};

/// The options of one table that get flags. A flag in two groups sets whichever option the job has.
struct Group {
    table: &'static str,
    heading: &'static str,
    names: &'static str,
    for_cat: bool,
}

const GROUPS: &[Group] = &[
    Group {
        table: "pipelines.source.sqs",
        heading: "Reading objects",
        names: "format compression encoding include exclude path delimiter header_line columns length_prefix regex \
                start_line end_line trim start_tag end_tag max_record_size validate max_bad_records role",
        for_cat: true,
    },
    Group { table: "pipelines.source.sqs", heading: "Restoring", names: "topics until", for_cat: true },
    Group { table: "pipelines.source.sqs", heading: "Restoring", names: "envelope", for_cat: false },
    Group { table: "pipelines.sink.kafka", heading: "Restoring", names: "topic_settings", for_cat: false },
    Group {
        table: "pipelines.source.kafka",
        heading: "Reading topics",
        names: "start decode decode_key changelog",
        for_cat: true,
    },
    Group { table: "pipelines", heading: "Records", names: "where select drop", for_cat: true },
    Group {
        table: "pipelines.sink.kafka",
        heading: "Records",
        names: "key timestamp headers provenance",
        for_cat: true,
    },
    Group {
        table: "pipelines.sink.kafka",
        heading: "Upserts",
        names: "mode primary_key operation delete_values value_fields",
        for_cat: true,
    },
    Group {
        table: "pipelines.sink.kafka",
        heading: "Into Kafka",
        names: "create_topic encode subject schema_file",
        for_cat: false,
    },
    Group { table: "pipelines", heading: "Into Kafka", names: "dead_letter", for_cat: false },
    Group {
        table: "pipelines.sink.s3",
        heading: "Writing files",
        names: "format compression envelope partition_by time_zone storage_class role",
        for_cat: false,
    },
    Group {
        table: "pipelines.sink.postgres",
        heading: "Into PostgreSQL",
        names: "table primary_key newer_by create_table add_columns",
        for_cat: false,
    },
    Group { table: "pipelines", heading: "Other", names: "delivery", for_cat: false },
    Group { table: "", heading: "Other", names: "memory", for_cat: true },
];

pub(crate) struct Flags(Vec<OptionInfo>);

impl Flags {
    pub(crate) fn new() -> Self {
        Self(catalogue())
    }

    pub(crate) fn add_to(&self, command: Command) -> Command {
        let flags = self.of(command.get_name());
        if flags.is_empty() {
            return command;
        }
        let set =
            Arg::new("set").long("set").value_name("NAME=VALUE").action(ArgAction::Append).value_parser(pair);
        let help =
            "Set any option of the pipeline file, such as source.after=delete or sink.flush.size=64MiB";
        let flags = flags.iter().map(|(heading, option)| flag(option).help_heading(*heading));
        command.args(flags).arg(set.help(help).help_heading("Other"))
    }

    pub(crate) fn read(&self, command: &str, matches: &ArgMatches) -> Vec<Argument> {
        let values =
            |id: &str| matches.try_get_many::<String>(id).ok().flatten().into_iter().flatten().cloned();
        let pairs = |id: &str| {
            matches.try_get_many::<(String, String)>(id).ok().flatten().into_iter().flatten().cloned()
        };
        let mut arguments = Vec::new();
        for (_, OptionInfo { name, .. }) in self.of(command) {
            let argument = |name_set, value| Argument {
                label: format!("--{}", name.replace('_', "-")),
                name: name_set,
                value,
            };
            arguments.extend(values(&name).map(|value| argument(name.clone(), value)));
            arguments.extend(pairs(&name).map(|(entry, value)| argument(format!("{name}.{entry}"), value)));
        }
        arguments.extend(pairs("set").map(|(name, value)| Argument {
            label: format!("--set {name}"),
            name,
            value,
        }));
        arguments
    }

    /// Each flag of `command`, under its heading.
    fn of(&self, command: &str) -> Vec<(&'static str, OptionInfo)> {
        let mut flags = Vec::<(&str, OptionInfo)>::new();
        for group in GROUPS.iter().filter(|group| command == "cp" || (command == "cat" && group.for_cat)) {
            for name in group.names.split_whitespace() {
                let option = self.0.iter().find(|option| option.table == group.table && option.name == name);
                let option = option.expect("each flag names an option");
                match flags.iter_mut().find(|(_, flag)| flag.name == name) {
                    Some((_, flag)) => merge(flag, option, group.heading),
                    None => flags.push((group.heading, option.clone())),
                }
            }
        }
        flags
    }
}

fn merge(flag: &mut OptionInfo, other: &OptionInfo, heading: &str) {
    flag.help += &format!("\n{heading}: {}", other.help);
    if let (Kind::Choice(choices), Kind::Choice(others)) = (&mut flag.kind, &other.kind) {
        let new = Vec::from_iter(others.iter().filter(|choice| !choices.contains(choice)).cloned());
        choices.extend(new);
    }
}

fn flag(option: &OptionInfo) -> Arg {
    // clap keeps its names for the life of the process.
    let forever = |text: String| -> &'static str { text.leak() };
    let flag = Arg::new(forever(option.name.clone()))
        .long(forever(option.name.replace('_', "-")))
        .visible_alias((option.name == "topics").then_some("topic"))
        .help(&option.help);
    match &option.kind {
        Kind::Switch => flag.num_args(0).default_missing_value("true").action(ArgAction::Set),
        Kind::Choice(choices) => flag
            .value_name("NAME")
            .value_parser(PossibleValuesParser::new(choices.iter().cloned().map(forever))),
        Kind::List => flag.value_name("A,B").action(ArgAction::Append),
        Kind::Map => flag.value_name("NAME=VALUE").action(ArgAction::Append).value_parser(pair),
        Kind::Size => flag.value_name("SIZE"),
        Kind::Duration => flag.value_name("DURATION"),
        Kind::Number => flag.value_name("N"),
        // A marker line or a delimiter often starts with dashes.
        Kind::Text | Kind::Table => flag.value_name("TEXT").allow_hyphen_values(true),
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}
