//! The objects of a bounded job.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sluicebox_engine::{Materializer, Sink, Source};
use sluicebox_file::LocalFile;
use sluicebox_record::ObjectId;
use sluicebox_s3::{Notified, Prefix, S3};

use crate::RunError;
use crate::config::Plan;

pub(super) enum Listing {
    S3(S3, Prefix),
    Local(PathBuf),
}

pub(super) enum Found {
    S3(Notified),
    Local(LocalFile),
}

impl Found {
    /// The object, and the key that patterns are matched against.
    pub(super) fn names(&self) -> (ObjectId, String) {
        match self {
            Self::S3(object) => (object.id.clone(), object.id.key.clone()),
            Self::Local(file) => (file.object(), file.relative_path().to_string_lossy().into_owned()),
        }
    }

    fn size(&self) -> Option<u64> {
        match self {
            Self::S3(object) => object.size,
            Self::Local(file) => file.size(),
        }
    }
}

impl Listing {
    pub(super) fn local(path: &Path, plan: &Plan) -> Result<Self, RunError> {
        let wrong =
            |problem: &dyn std::fmt::Display| RunError::Input(format!("{}: {problem}", path.display()));
        let is_stream = path == "-"
            || path.metadata().map(|it| !it.is_file() && !it.is_dir()).map_err(|error| wrong(&error))?;
        if is_stream && plan.routes.iter().any(|route| route.validate) {
            return Err(wrong(
                &"a pipe cannot be read twice, as `validate = \"object\"` would; save it to a file",
            ));
        }
        Ok(Self::Local(path.to_owned()))
    }

    pub(super) fn source(&self) -> Source<Found> {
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
        drop(sum.run_with(Sink::for_each(move |sum| drop(total.set(sum))), control));
    }
}
