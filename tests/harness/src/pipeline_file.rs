//! The text of a pipeline file.

/// A file with one pipeline, named `ingest`, from a queue to a topic.
///
/// Each method adds one line of TOML, such as `after = "delete"`, to the table it is named for.
#[derive(Clone, Debug, Default)]
pub struct PipelineFile {
    name: Option<String>,
    top: String,
    kafka: String,
    pipeline: String,
    source: String,
    sink: String,
}

impl PipelineFile {
    /// A pipeline with every option at its default.
    pub fn new(brokers: &str, queue_url: &str, topic: &str) -> Self {
        Self::default()
            .kafka(&format!("brokers = {brokers:?}"))
            .source(&format!("type = \"sqs\"\nqueue = {queue_url:?}"))
            .sink(&format!("type = \"kafka\"\ntopic = {topic:?}"))
    }

    /// Adds a line at the top level.
    pub fn top(self, line: &str) -> Self {
        Self { top: self.top + line + "\n", ..self }
    }

    /// Adds a line to `[kafka]`.
    pub fn kafka(self, line: &str) -> Self {
        Self { kafka: self.kafka + line + "\n", ..self }
    }

    /// Adds a line to the pipeline.
    pub fn pipeline(self, line: &str) -> Self {
        Self { pipeline: self.pipeline + line + "\n", ..self }
    }

    /// Adds a line to the source.
    pub fn source(self, line: &str) -> Self {
        Self { source: self.source + line + "\n", ..self }
    }

    /// Adds a line to the sink.
    pub fn sink(self, line: &str) -> Self {
        Self { sink: self.sink + line + "\n", ..self }
    }

    /// Gives the pipeline another name.
    pub fn renamed(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The whole file.
    pub fn text(&self) -> String {
        let Self { name, top, kafka, pipeline, source, sink } = self;
        let name = name.as_deref().unwrap_or("ingest");
        format!(
            "{top}\n[kafka]\n{kafka}\n[pipelines.{name}]\n{pipeline}\n\
             [pipelines.{name}.source]\n{source}\n[pipelines.{name}.sink]\n{sink}"
        )
    }
}
