//! The objects of a bounded job.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sluicebox_aws::Aws;
use sluicebox_engine::{Materializer, Sink, Source};
use sluicebox_file::LocalFile;
use sluicebox_record::ObjectId;
use sluicebox_s3::{Notified, Prefix, S3};

use crate::RunError;
use crate::config::{Objects, Plan};
use crate::copy::{self, Setting, Store, Stores};
use crate::restore::is_aside;

pub(crate) enum Listing {
    S3(S3, Prefix),
    Local(PathBuf),
}

#[derive(Clone)]
pub(crate) enum Found {
    S3(Notified),
    Local(LocalFile),
}

impl Found {
    /// The object, and the key that patterns are matched against.
    pub(crate) fn names(&self) -> (ObjectId, String) {
        match self {
            Self::S3(object) => (object.id.clone(), object.id.key.clone()),
            Self::Local(file) => (file.object(), file.relative_path().to_string_lossy().into_owned()),
        }
    }

    /// All of its name: with its bucket, or from the root of its file system.
    pub(crate) fn path(&self) -> String {
        let ObjectId { bucket, key, .. } = self.names().0;
        match self {
            Self::S3(_) => format!("{bucket}/{key}"),
            Self::Local(_) => {
                std::path::absolute(&key).map_or(key, |path| path.to_string_lossy().into_owned())
            }
        }
    }

    pub(crate) fn size(&self) -> Option<u64> {
        match self {
            Self::S3(object) => object.size,
            Self::Local(file) => file.size(),
        }
    }
}

impl Listing {
    pub(crate) async fn connect(
        from: &Objects,
        plan: &Plan,
        setting: &Setting,
    ) -> Result<(Stores, Self), RunError> {
        match from {
            Objects::S3(prefix) => {
                let aws = Aws::load_anywhere(plan.access.as_deref()).await;
                let stores = copy::stores(plan, &aws, setting).await?;
                let listing = Self::S3(stores[&plan.access].clone(), prefix.clone());
                Ok((stores, listing))
            }
            Objects::Local(path) => Ok((Stores::new(), Self::local(path, from.is_stream(), plan)?)),
        }
    }

    fn local(path: &Path, is_stream: bool, plan: &Plan) -> Result<Self, RunError> {
        let wrong =
            |problem: &dyn std::fmt::Display| RunError::Input(format!("{}: {problem}", path.display()));
        if !is_stream {
            path.metadata().map_err(|error| wrong(&error))?;
        }
        if is_stream && plan.routes.iter().any(|route| route.validate) {
            return Err(wrong(
                &"a pipe cannot be read twice, as `validate = \"object\"` would; save it to a file",
            ));
        }
        Ok(Self::Local(path.to_owned()))
    }

    /// What FROM has in common with the keys that patterns are matched against.
    pub(crate) fn asked(&self) -> String {
        match self {
            Self::S3(_, prefix) => prefix.to_string(),
            Self::Local(_) => String::new(),
        }
    }

    /// Waits until the budget has room for `found`, which is read as the source's role.
    pub(crate) async fn admit(&self, found: Found) -> Store {
        match (self, found) {
            (Self::S3(s3, _), Found::S3(object)) => Store::S3(s3.admit(object).await),
            (_, Found::Local(file)) => Store::Local(file),
            (Self::Local(_), Found::S3(_)) => unreachable!("a folder lists only files"),
        }
    }

    /// The objects that may hold records.
    pub(super) fn source(&self) -> Source<Found> {
        let asked = self.asked();
        self.everything().filter(move |found| !is_aside(&found.names().1, &asked))
    }

    pub(crate) fn everything(&self) -> Source<Found> {
        match self {
            Self::S3(s3, prefix) => s3.list(prefix).map(Found::S3),
            Self::Local(path) => {
                let path = path.clone();
                Source::from_stream_with(move || futures::stream::iter(sluicebox_file::list(&path)))
                    .map(Found::Local)
            }
        }
    }

    /// Sets `total` in the background, unless a size is unknown or the listing fails.
    pub(super) fn measure(&self, plan: &Plan, total: &Arc<OnceLock<u64>>, control: &Materializer) {
        let (selection, total) = (plan.selection.clone(), total.clone());
        let sizes = self.source().filter(move |found| selection.takes(&found.names().1));
        let sum =
            sizes.fold(Some(0), |sum: Option<u64>, found| Some(sum? + found.size()?)).collect(|sum| sum);
        drop(sum.run_with(Sink::for_each(move |sum| _ = total.set(sum)), control));
    }
}
