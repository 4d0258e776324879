//! Finding what a backup holds: its topics, and each file's place in its partition.
//!
//! Our own names tell nearly all. Of other files the start is read, and all of one whose name says nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sluicebox_engine::{Keep, Sink, Source};
use sluicebox_record::RecordBatch;

use super::Restore;
use super::names::{FileName, dead_letters_of, is_aside};
use crate::RunError;
use crate::backup::Manifest;
use crate::bounded::Found;
use crate::config::RoutePlan;
use crate::copy::Origin;

/// A stretch of one partition.
#[derive(Clone)]
pub(super) struct File {
    pub(super) found: Found,
    pub(super) first: u64,
    pub(super) last: u64,
}

/// What there is of one topic.
#[derive(Default)]
pub(super) struct Backup {
    /// Each one's files, by their first offset.
    pub(super) partitions: BTreeMap<i32, Vec<File>>,
    /// Files that hold several partitions, or that do not tell.
    pub(super) mixed: Vec<Found>,
    /// How many partitions the records show.
    pub(super) width: u32,
    /// The prefixes that may have a manifest for it.
    pub(super) roots: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) topics: BTreeMap<String, Backup>,
    /// Files that name no topic, and whether any record can be read from each.
    pub(super) nameless: Vec<(Found, bool)>,
    /// The topics whose files were passed over unread.
    pub(super) others: BTreeSet<String>,
}

/// The offsets that a file has of each topic and partition.
#[derive(Clone, Default)]
struct Contents {
    stretches: BTreeMap<(Arc<str>, i32), (u64, u64)>,
    has_records: bool,
}

impl Contents {
    fn add(mut self, batch: RecordBatch) -> Self {
        self.has_records = true;
        if let Some(source) = batch.partition() {
            let [first, last] = [0, batch.len() - 1].map(|index| batch.position(index).offset);
            let known =
                self.stretches.entry((source.topic.clone(), source.partition)).or_insert((first, last));
            *known = (known.0.min(first), known.1.max(last));
        }
        self
    }
}

impl Survey {
    fn place(&mut self, topic: &str, partition: i32, file: File) {
        let backup = self.topic(topic, partition);
        backup.partitions.entry(partition).or_default().push(file);
    }

    fn topic(&mut self, topic: &str, partition: i32) -> &mut Backup {
        let backup = self.topics.entry(topic.to_owned()).or_default();
        backup.width = backup.width.max(partition.unsigned_abs() + 1);
        backup
    }

    fn add(&mut self, found: Found, name: Option<FileName<'_>>, contents: Contents) {
        let Contents { mut stretches, has_records } = contents;
        match (stretches.len(), name) {
            (0, Some(FileName { topic: Some(topic), partition, first, last, .. })) => {
                self.place(topic, partition, File { found, first: first.unwrap_or(last), last });
            }
            (0, _) => self.nameless.push((found, has_records)),
            (1, _) => {
                let Some(((topic, partition), (first, last))) = stretches.pop_first() else { return };
                let last = name.map_or(last, |name| name.last.max(last));
                self.place(&topic, partition, File { found, first, last });
            }
            _ => {
                // Each topic is left with its highest partition.
                for (topic, partition) in BTreeMap::from_iter(stretches.into_keys()) {
                    self.topic(&topic, partition).mixed.push(found.clone());
                }
            }
        }
    }
}

impl Restore {
    pub(super) async fn survey(&self) -> Result<Survey, RunError> {
        let (mut survey, mut unknown) = (Survey::default(), Vec::new());
        // The folder of the topic whose files are being listed, and that topic.
        let mut current = None::<(String, String)>;
        let mut incomplete = BTreeSet::new();
        let listing = self.listing.everything().to_mat(Sink::seq(), Keep::right);
        for found in listing.run_scoped(&self.setting.workers).await? {
            let (path, key) = (found.path(), found.names().1);
            if let Some((root, topic)) = Manifest::topic_at(&path) {
                survey.topics.entry(topic.to_owned()).or_default().roots.insert(root.to_owned());
            }
            if is_aside(&key, &self.listing.asked()) {
                incomplete
                    .extend(dead_letters_of(&path).filter(|it| self.plan.selects(it)).map(str::to_owned));
                continue;
            }
            if !self.plan.objects.selection.takes(&key) {
                self.setting.counters.objects_excluded.add(1);
                continue;
            }
            match FileName::parse(&path) {
                Some(name @ FileName { first: Some(first), partition, last, .. }) => {
                    let holds =
                        |folder: &str| name.topic_folder.map_or(path.starts_with(folder), |it| it == folder);
                    if !current.as_ref().is_some_and(|(folder, _)| holds(folder)) {
                        current = self.identify(&found, name, &mut survey).await?;
                    }
                    match &current {
                        Some((_, topic)) => survey.place(topic, partition, File { found, first, last }),
                        None => unknown.push(found),
                    }
                }
                // A template may have put the topic's name elsewhere.
                Some(FileName { topic: Some(topic), .. })
                    if !self.plan.selects(topic)
                        && !self.plan.topics().iter().any(|it| path.contains(it)) =>
                {
                    survey.others.insert(topic.to_owned());
                }
                _ => unknown.push(found),
            }
        }
        for topic in incomplete {
            tracing::warn!(
                "the backup of `{topic}` is incomplete: what is under `_dead-letters/` is not restored"
            );
        }
        let looks = stream::iter(unknown).map(|found| self.look_into(found));
        let mut looks = std::pin::pin!(looks.buffered(self.files_at_once()));
        while let Some((found, is_named, contents)) = looks.try_next().await? {
            let path = found.path();
            survey.add(found, FileName::parse(&path).filter(|_| is_named), contents);
        }
        let partitions = survey.topics.values_mut().flat_map(|backup| backup.partitions.values_mut());
        partitions.for_each(|files| files.sort_by_key(|file| (file.first, file.last)));
        Ok(survey)
    }

    /// The topic of a file with one of our usual names, and the folder that holds only that topic's. There
    /// is none if a template has made the name, and it only looks like one of those.
    async fn identify(
        &self,
        found: &Found,
        name: FileName<'_>,
        survey: &mut Survey,
    ) -> Result<Option<(String, String)>, RunError> {
        let stated = self.contents(found, 1).await?.stretches.pop_first().map(|((topic, _), _)| topic);
        let Some(topic) = stated.as_deref().or(name.topic) else { return Ok(None) };
        let path = found.path();
        let (mut folder, mut end) = (None, 0);
        for level in path.split_inclusive('/') {
            end += level.len();
            if level.strip_suffix('/') == Some(topic) {
                let root = path[..end - level.len()].to_owned();
                survey.topics.entry(topic.to_owned()).or_default().roots.insert(root);
                folder = Some(&path[..end]);
            }
        }
        let folder = folder.filter(|folder| name.topic_folder.is_none_or(|it| it == *folder));
        Ok(folder.map(|folder| (folder.to_owned(), topic.to_owned())))
    }

    /// Also tells whether the file's name agrees with what it holds.
    async fn look_into(&self, found: Found) -> Result<(Found, bool, Contents), RunError> {
        if let Some(name) = FileName::parse(&found.path()) {
            let start = self.contents(&found, 1).await?;
            // The number in a name may be the first offset instead.
            let agrees = |(first, last): (u64, u64)| first < name.last && last <= name.last;
            if start.stretches.iter().all(|((_, partition), &it)| *partition == name.partition && agrees(it))
            {
                return Ok((found, true, start));
            }
        }
        let contents = self.contents(&found, u64::MAX).await?;
        Ok((found, false, contents))
    }

    async fn contents(&self, found: &Found, batches: u64) -> Result<Contents, RunError> {
        let mut everything = self.plan.route().clone();
        (everything.envelope, everything.shaper) = (Some(Arc::default()), None);
        let read = self.batches(found, &everything).await.take(batches);
        let contents = read.to_mat(Sink::fold(Contents::default(), Contents::add), Keep::right);
        Ok(contents.run_scoped(&self.setting.workers).await?)
    }

    /// The earliest time among the records that the topic's partitions would start with. Kafka expires a
    /// log from its start only, so an old record behind younger ones is safe.
    pub(super) async fn oldest(&self, backup: &Backup) -> Result<Option<i64>, RunError> {
        let partitions =
            backup.partitions.values().map(|files| Vec::from_iter(files.iter().map(|it| &it.found)));
        let starts =
            stream::iter(partitions.chain(backup.mixed.iter().map(|found| vec![found]))).map(async |files| {
                for found in files {
                    let start =
                        self.batches(found, self.plan.route()).await.to_mat(Sink::head_option(), Keep::right);
                    if let Some(batch) = start.run_scoped(&self.setting.workers).await? {
                        return Ok(batch.labels().and_then(|labels| labels.get(0).timestamp()));
                    }
                }
                Ok::<_, RunError>(None)
            });
        let starts: Vec<_> = starts.buffer_unordered(self.files_at_once()).try_collect().await?;
        Ok(starts.into_iter().flatten().min())
    }

    /// A file's good records, uncounted. What is bad is reported when the file is copied.
    async fn batches(&self, found: &Found, route: &RoutePlan) -> Source<RecordBatch> {
        let origin = Origin::new(self.listing.admit(found.clone()).await, None, &Arc::default());
        let (object, shaper) = (origin.object(), route.shaper.clone());
        let (read, memory) = (Arc::new(route.read.clone()), self.setting.budget.decoding.account());
        origin
            .records(&read, route.envelope.as_ref(), &memory, None)
            .map_concat(move |decoded| match &shaper {
                Some(shaper) => shaper.apply(decoded, &object),
                None => vec![decoded],
            })
            .collect(|decoded| decoded.ok().filter(|batch| !batch.is_empty()))
    }
}
