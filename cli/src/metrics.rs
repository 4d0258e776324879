//! A worker's figures in Prometheus's text format.

use std::fmt::Display;

use sluicebox_graphs::report::{PartitionLag, PipelineStatus, PoolUse, Service, Status, Totals};

pub(crate) const FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(crate) fn text(status: &Status) -> String {
    let mut metrics = Metrics { status, text: String::new(), name: "" };
    metrics.done();
    metrics.left_to_do();
    metrics.health();
    metrics.machine();
    metrics.text
}

struct Metrics<'a> {
    status: &'a Status,
    text: String,
    /// Of the metric whose samples come next.
    name: &'static str,
}

impl Metrics<'_> {
    fn done(&mut self) {
        self.metric("sluicebox_messages_total", "Queue messages received.").total(&[], |it| it.messages);
        self.metric("sluicebox_objects_total", "Objects read to their end or written, or passed over.")
            .total(&[("outcome", "done")], |it| it.objects)
            .total(&[("outcome", "excluded")], |it| it.objects_excluded)
            .total(&[("outcome", "ignored")], |it| it.ignored_events)
            .total(&[("outcome", "duplicate")], |it| it.duplicates);
        self.metric("sluicebox_records_read_total", "Records found, good or bad.")
            .total(&[], |it| it.records_read);
        self.metric("sluicebox_records_total", "What became of records.")
            .total(&[("outcome", "delivered")], |it| it.records_delivered)
            .total(&[("outcome", "filtered")], |it| it.records_filtered)
            .total(&[("outcome", "dead_lettered")], |it| it.records_dead_lettered)
            .total(&[("outcome", "skipped")], |it| it.skipped);
        self.metric("sluicebox_bytes_total", "Bytes of objects, as they are stored.")
            .total(&[("direction", "read")], |it| it.bytes_read)
            .total(&[("direction", "written")], |it| it.bytes_written);
        self.metric("sluicebox_dead_letters_total", "Dead letters for records, objects and messages.")
            .total(&[], |it| it.dead_letters);
    }

    fn left_to_do(&mut self) {
        self.metric("sluicebox_objects_in_flight", "Objects being read.")
            .pipelines(&[], |it| Some(it.objects_in_flight));
        self.metric("sluicebox_oldest_object_seconds", "How long the oldest object has been in flight.")
            .pipelines(&[], |it| Some(it.oldest_objects.first().map_or(0.0, |oldest| oldest.seconds)));
        self.metric("sluicebox_queue_age_seconds", "Time since the oldest message held was sent.")
            .pipelines(&[], |it| it.queue_age_seconds);
        self.metric("sluicebox_backlog_objects", "Objects that the whole fleet has not started.")
            .pipelines(&[], |it| it.backlog);
        self.metric("sluicebox_lag_records", "Offsets not yet read.").partitions(|it| it.lag);
        self.metric("sluicebox_uncommitted_records", "Offsets read but not yet in a visible file.")
            .partitions(|it| it.uncommitted);
        self.metric("sluicebox_shard_behind_seconds", "How far the reading of a shard is behind.");
        for PipelineStatus { name, shards, .. } in &self.status.pipelines {
            shards
                .iter()
                .for_each(|it| self.sample(&[("pipeline", name), ("shard", &it.shard)], it.seconds_behind));
        }
    }

    fn health(&mut self) {
        let Status { version, ready, retries, .. } = self.status;
        self.metric("sluicebox_build_info", "The release.").sample(&[("version", version)], 1);
        self.metric("sluicebox_ready", "Whether the worker is able to work.").sample(&[], u8::from(*ready));
        self.metric("sluicebox_seconds_since_progress", "How long there has been work and none has moved.")
            .pipelines(&[], |it| Some(it.seconds_since_progress));
        self.metric("sluicebox_service_up", "Whether a service works.")
            .services(|it| it.problem.is_none().into());
        self.metric("sluicebox_outages_total", "Times that a service began to fail.")
            .services(|it| it.outages);
        self.metric("sluicebox_retries_total", "Waits before another attempt.").sample(&[], retries);
    }

    fn machine(&mut self) {
        let Status { process, started, .. } = self.status;
        self.metric("sluicebox_memory_limit_bytes", "The memory setting in force.")
            .known(Some(process.memory_limit));
        self.metric("sluicebox_memory_pool_used_bytes", "Bytes reserved from a pool.").pools(|it| it.used);
        self.metric("sluicebox_memory_pool_capacity_bytes", "The size of a pool.").pools(|it| it.capacity);
        self.metric("process_resident_memory_bytes", "Resident memory.").known(process.resident);
        self.metric("process_open_fds", "Open file descriptors.").known(process.open_files);
        self.metric("process_cpu_seconds_total", "User and system time.").known(process.cpu_seconds);
        self.metric("process_start_time_seconds", "When the worker started, since 1970.")
            .sample(&[], started.as_second());
    }

    fn metric(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        self.name = name;
        self
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels = Vec::from_iter(labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escape(text))));
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        self.text += &format!("{}{labels} {value}\n", self.name);
    }

    fn known(&mut self, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.sample(&[], value));
    }

    fn total(&mut self, labels: &[(&str, &str)], value: fn(&Totals) -> u64) -> &mut Self {
        self.pipelines(labels, |pipeline| Some(value(&pipeline.totals)));
        self
    }

    fn pipelines<T: Display>(
        &mut self,
        labels: &[(&str, &str)],
        value: impl Fn(&PipelineStatus) -> Option<T>,
    ) {
        for pipeline in &self.status.pipelines {
            if let Some(value) = value(pipeline) {
                self.sample(&[&[("pipeline", pipeline.name.as_str())], labels].concat(), value);
            }
        }
    }

    fn partitions(&mut self, value: fn(&PartitionLag) -> u64) {
        for PipelineStatus { name, partitions, .. } in &self.status.pipelines {
            for it in partitions {
                let number = it.partition.to_string();
                self.sample(&[("pipeline", name), ("topic", &it.topic), ("partition", &number)], value(it));
            }
        }
    }

    fn services(&mut self, value: fn(&Service) -> u64) {
        for PipelineStatus { name, services, .. } in &self.status.pipelines {
            for service in services {
                self.sample(&[("pipeline", name), ("service", &service.name)], value(service));
            }
        }
    }

    fn pools(&mut self, value: fn(&PoolUse) -> u64) {
        for pool in &self.status.pools {
            self.sample(&[("pool", &pool.name)], value(pool));
        }
    }
}
