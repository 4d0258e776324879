//! The flags of `cp` and `cat`. Each is an option of the pipeline file, and takes its type and help from there.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command};
use sluicebox_graphs::{Argument, Kind, OptionInfo, catalogue};

/// Options that get flags: their table, what `--set` calls it, their heading, and their names.
struct Group {
    table: &'static str,
    prefix: &'static str,
    heading: &'static str,
    names: &'static str,
    for_cat: bool,
}

const GROUPS: &[Group] = &[
    Group {
        table: "pipelines.source.sqs",
        prefix: "source.",
        heading: "Reading",
        names: "format compression encoding include exclude path delimiter header_line columns length_prefix regex \
                start_line end_line trim start_tag end_tag max_record_size validate max_bad_records role",
        for_cat: true,
    },
    Group { table: "pipelines", prefix: "", heading: "Records", names: "where select drop", for_cat: true },
    Group {
        table: "pipelines.sink.kafka",
        prefix: "sink.",
        heading: "Records",
        names: "key timestamp headers provenance",
        for_cat: true,
    },
    Group {
        table: "pipelines.sink.kafka",
        prefix: "sink.",
        heading: "Into Kafka",
        names: "create_topic encode subject schema_file",
        for_cat: false,
    },
    Group {
        table: "pipelines",
        prefix: "",
        heading: "Into Kafka",
        names: "delivery dead_letter",
        for_cat: false,
    },
    Group { table: "", prefix: "", heading: "Other", names: "memory", for_cat: true },
];

pub(crate) struct Flags(Vec<(&'static Group, OptionInfo)>);

impl Flags {
    pub(crate) fn new() -> Self {
        let catalogue = catalogue();
        let named =
            GROUPS.iter().flat_map(|group| group.names.split_whitespace().map(move |name| (group, name)));
        let find = |(group, name): (&'static Group, &str)| {
            let option = catalogue.iter().find(|option| option.table == group.table && option.name == name);
            (group, option.expect("each flag names an option").clone())
        };
        Self(named.map(find).collect())
    }

    pub(crate) fn add_to(&self, command: Command) -> Command {
        let is_cp = match command.get_name() {
            "cp" => true,
            "cat" => false,
            _ => return command,
        };
        let set =
            Arg::new("set").long("set").value_name("NAME=VALUE").action(ArgAction::Append).value_parser(pair);
        let help = "Set any option of the pipeline file, such as source.after=delete or kafka.properties.linger.ms=5";
        let flags = self.0.iter().filter(|(group, _)| is_cp || group.for_cat);
        let flags = flags.map(|(group, option)| flag(option).help_heading(group.heading));
        command.args(flags).arg(set.help(help).help_heading("Other")).args_override_self(true)
    }

    pub(crate) fn read(&self, matches: &ArgMatches) -> Vec<Argument> {
        let values =
            |id: &str| matches.try_get_many::<String>(id).ok().flatten().into_iter().flatten().cloned();
        let pairs = |id: &str| {
            matches.try_get_many::<(String, String)>(id).ok().flatten().into_iter().flatten().cloned()
        };
        let mut arguments = Vec::new();
        for (group, OptionInfo { name, .. }) in &self.0 {
            let argument = |entry: String, value| Argument {
                label: format!("--{}", name.replace('_', "-")),
                name: format!("{}{name}{entry}", group.prefix),
                value,
            };
            arguments.extend(values(name).map(|value| argument(String::new(), value)));
            arguments.extend(pairs(name).map(|(entry, value)| argument(format!(".{entry}"), value)));
        }
        arguments.extend(pairs("set").map(|(name, value)| Argument {
            label: format!("--set {name}"),
            name,
            value,
        }));
        arguments
    }
}

fn flag(option: &OptionInfo) -> Arg {
    // clap keeps its names for the life of the process.
    let forever = |text: String| -> &'static str { text.leak() };
    let flag = Arg::new(forever(option.name.clone()))
        .long(forever(option.name.replace('_', "-")))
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
