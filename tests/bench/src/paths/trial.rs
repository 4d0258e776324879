//! One run of one path, which counts only if its output is complete.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Result, ensure};
use sluicebox_harness::{PipelineFile, SchemaRegistry, Scratch, Services, Topic, Worker, free_port};

use super::case::{Case, Feature, Interface};
use super::census::Census;
use super::cost::{self, Cost};
use super::{Input, library};
use crate::packing::Events;
use crate::rig::PARTITIONS;

const ROUTES_THAT_DO_NOT_MATCH: usize = 50;
const EXIT_WITH_DEAD_LETTERS: i32 = 3;

/// `memory` is the setting of that name, if not the default.
pub fn run(case: &Case, input: &Input, memory: Option<&str>) -> Result<Cost> {
    let trial = Trial { case, input, memory, services: Services::from_env(), dir: Scratch::new("path") };
    match case.interface {
        Interface::Run => trial.produce(|topic| trial.work_off_queue(topic)),
        Interface::Cp => trial.produce(|topic| trial.copy(topic)),
        Interface::Cat => trial.print(trial.sluicebox("cat").arg(input.folder())),
        Interface::CatTopic => trial.print_topic(),
        Interface::Library => trial.print(&mut library::command(case, input.folder())?),
    }
}

struct Trial<'a> {
    case: &'a Case,
    input: &'a Input,
    memory: Option<&'a str>,
    services: &'static Services,
    dir: Scratch,
}

impl Trial<'_> {
    fn produce(&self, run: impl FnOnce(&Topic) -> Result<Cost>) -> Result<Cost> {
        let topic = self.services.kafka.topic(PARTITIONS);
        let dead_letters = topic.dead_letter_topic();
        if self.case.has(Feature::Timestamp) {
            topic.configure("retention.ms", "-1");
        }
        let cost = run(&topic)?;
        Census::new(self.case, self.input).of_topic(&topic)?;
        if self.case.has(Feature::DeadLetters) {
            let cut = (0..self.input.records).filter(|number| Events::is_cut(*number)).count();
            ensure!(dead_letters.count() == cut as u64, "not each bad record has its dead letter");
        }
        Ok(cost)
    }

    fn print(&self, command: &mut Command) -> Result<Cost> {
        let printed = self.dir.path().join("printed");
        let cost = self.measure(command.stdout(File::create(&printed)?), || false)?;
        Census::new(self.case, self.input).of_lines(&fs::read(printed)?)?;
        Ok(cost)
    }

    fn print_topic(&self) -> Result<Cost> {
        let topic = self.services.kafka.topic(PARTITIONS);
        let _dead_letters = topic.dead_letter_topic();
        let mut fill = Worker::command(&self.services.aws);
        self.measure(fill.arg("cp").arg(self.input.folder()).arg(url(&topic)), || false)?;
        self.print(self.sluicebox("cat").arg(url(&topic)))
    }

    fn copy(&self, topic: &Topic) -> Result<Cost> {
        let (mut command, registry) = (self.sluicebox("cp"), SchemaRegistry::start());
        if self.case.has(Feature::EncodeAvro) {
            command.args(["--set", &format!("schema_registry.url={}", registry.url())]);
        }
        self.measure(command.arg(self.input.folder()).arg(url(topic)), || false)
    }

    fn work_off_queue(&self, topic: &Topic) -> Result<Cost> {
        let (bucket, queue) = (self.services.bucket(), self.services.queue(30));
        queue.announce(&bucket.put_all(self.input.objects()?));
        let file = self.dir.path().join("pipeline.toml");
        let pipeline = PipelineFile::new(&topic.kafka.brokers, &queue.url, &topic.name);
        fs::write(
            &file,
            self.configure(pipeline).top(&format!("http = '127.0.0.1:{}'", free_port()?)).text(),
        )?;
        self.measure(Worker::command(&self.services.aws).arg("run").arg(file), || queue.is_empty())
    }

    fn configure(&self, mut file: PipelineFile) -> PipelineFile {
        if let Some(memory) = self.memory {
            file = file.top(&format!("memory = {memory:?}"));
        }
        for (table, name, value) in self.case.settings() {
            let line = if value == "true" { format!("{name} = true") } else { format!("{name} = {value:?}") };
            file = match table {
                "source" => file.source(&line),
                "sink" => file.sink(&line),
                _ => file.pipeline(&line),
            };
        }
        if !self.case.has(Feature::Routes) {
            return file;
        }
        let others =
            String::from_iter((0..ROUTES_THAT_DO_NOT_MATCH).map(|n| format!("{{ key = '*/{n}/*.csv' }}, ")));
        file.source(&format!("routes = [{others}{{ record_key = '{}' }}]", self.case.user_field()))
    }

    /// `cp` or `cat`, with the case's options as flags.
    fn sluicebox(&self, verb: &str) -> Command {
        let mut command = Worker::command(&self.services.aws);
        command.arg(verb).args(self.case.has(Feature::Envelope).then_some("--envelope"));
        command.args(self.memory.map(|memory| format!("--memory={memory}")));
        for (table, name, value) in self.case.settings() {
            command.args(["--set", format!("{table}.{name}={value}").trim_start_matches('.')]);
        }
        command
    }

    fn measure(&self, command: &mut Command, is_done: impl FnMut() -> bool) -> Result<Cost> {
        let log = self.dir.path().join("log");
        let (cost, status) = cost::of(command.stderr(File::create(&log)?), is_done)?;
        let expected = if self.case.has(Feature::DeadLetters) { EXIT_WITH_DEAD_LETTERS } else { 0 };
        if let Some(status) = status {
            ensure!(status.code() == Some(expected), "it ended with {status}:\n{}", fs::read_to_string(log)?);
        }
        Ok(cost)
    }
}

fn url(topic: &Topic) -> String {
    format!("kafka://{}/{}", topic.kafka.brokers, topic.name)
}
