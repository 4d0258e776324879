//! Objects into Kafka exactly once: the owner's side, whoever names them. [`sluicebox_kafka::Fleet`] has the
//! protocol, `stored` what it keeps about objects, and `reading` the graph for one.

mod cursor;
mod fate;
mod polled;
mod reading;
mod stepping;
mod stored;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

pub(crate) use cursor::{Cursor, Fresh};
pub(crate) use fate::{Fate, Ledger};
pub(crate) use polled::PolledJob;
use reading::Reading;
use sluicebox_engine::Source;
use sluicebox_file::LocalFile;
use sluicebox_kafka::{Fleet, FleetOptions, Step, Stopped, Task};
use sluicebox_record::{Cause, ObjectId, Rejection};
pub(crate) use stepping::{Sending, Stepper, step_through};
pub(crate) use stored::{Change, Doubt, Operation, in_line, json, work_for, work_for_change};
use stored::{Order, Progress};

use crate::RunError;
use crate::config::KafkaTarget;
use crate::copy::{Copier, FILES, JOBS, Origin, Routed, Setting, Store};

/// One worker's part in a pipeline that delivers exactly once.
pub(crate) struct Owner {
    pub(crate) fleet: Fleet,
    copier: Arc<Copier>,
    /// Present if the objects are the files at or below this path.
    files: Option<PathBuf>,
}

enum Job {
    Read(Box<Reading>),
    Reject(Task, Option<ObjectId>, Box<Rejection>),
    /// There is nothing to read, or it has been.
    Nothing(Task),
}

impl Owner {
    /// Waits for as long as Kafka is out of reach.
    pub(crate) async fn connect(
        kafka: &KafkaTarget,
        options: &FleetOptions,
        copier: &Arc<Copier>,
        files: Option<PathBuf>,
        setting: &Setting,
    ) -> Result<Arc<Self>, RunError> {
        let fleet = Fleet::open(&kafka.cluster, options.clone(), copier.topics(), &setting.health).await?;
        let owner = Arc::new(Self { fleet, copier: copier.clone(), files });
        setting.counters.work.owner.get_or_init(|| Arc::downgrade(&owner));
        Ok(owner)
    }

    /// Does this worker's share of the work, until it is drained. It emits an element for each task.
    pub(crate) fn work(self: &Arc<Self>) -> Source<()> {
        let [admitting, running] = [self.clone(), self.clone()];
        let breadth = if self.files.is_some() { FILES } else { JOBS };
        self.fleet
            .tasks()
            .named("tasks")
            .map_async(1, move |task| admitting.clone().admit(task))
            .collect(Result::ok)
            .named("admit")
            .map_async_unordered(breadth, move |job| running.clone().run(job))
            .map(drop)
            .named("copy")
    }

    async fn admit(self: Arc<Self>, task: Task) -> Result<Job, Stopped> {
        let Some((mut object, progress)) = Order::read(task.work()).zip(Progress::read(task.progress()))
        else {
            let message = "the work topic holds a record that this release cannot read";
            let data = format!("{} {}", task.work().subject, task.work().order).into();
            let rejection = Rejection::new(Cause::UnknownMessage, message).with_data(data);
            return Ok(Job::Reject(task, None, rejection.into()));
        };
        let file = self.files.as_ref().and_then(|listed| LocalFile::below(listed, &object.id));
        if file.is_none() && self.files.is_some() {
            return Ok(Job::Nothing(task));
        }
        let key = file.as_ref().map(|file| file.relative_path().to_string_lossy().into_owned());
        let route = match self.copier.route(&object.id, key.as_ref().unwrap_or(&object.id.key)) {
            Routed::To(route) => route,
            Routed::Nowhere(rejection) => return Ok(Job::Reject(task, Some(object.id), rejection.into())),
            Routed::Ignored => return Ok(Job::Nothing(task)),
        };
        match &progress {
            Some(progress) => object.id = progress.object.clone(),
            // A version needs no request to be recognised.
            None if object.id.version.is_some()
                && stored::is_done(&task, &stored::name(&object.id, None))? =>
            {
                self.copier.counters.duplicates.add(1);
                return Ok(Job::Nothing(task));
            }
            None => {}
        }
        let store = match file {
            Some(file) => Store::Local(file),
            None => Store::S3(task.run(pin!(route.admit(object))).await?),
        };
        let origin = Origin::new(store, None, &self.copier.counters);
        Ok(Job::Read(Reading::new(task, self.copier.clone(), route, origin, progress).into()))
    }

    async fn run(self: Arc<Self>, job: Job) -> Result<(), Stopped> {
        let (task, mut step) = match job {
            Job::Read(reading) => return reading.run().await,
            Job::Nothing(task) => (task, Step::default()),
            Job::Reject(task, object, rejection) => {
                let (name, mut step) = (
                    object.as_ref().map(|object| stored::scope(task.work()) + &stored::name(object, None)),
                    Step::default(),
                );
                let known = name.as_ref().map(|name| task.entry(name)).transpose()?.flatten();
                if known.is_none() {
                    name.into_iter()
                        .for_each(|name| step.put(name, &stored::Standing::refused(&rejection).write()));
                    let rejection = Rejection { resumable: object.is_some(), ..*rejection };
                    self.copier.dead_letters.add_to(&mut step, &task, object, vec![rejection]);
                }
                (task, step)
            }
        };
        stored::keep_place(&task, &mut step);
        step.finish();
        task.run(Box::pin(task.write(step))).await?
    }
}
