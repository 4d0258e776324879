//! The graph for the objects under a prefix or in a folder.

use std::sync::Arc;

use futures::FutureExt;
use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink, StreamError};
use sluicebox_record::{ObjectId, Pool, Rejection, Reservation};
use tokio::sync::oneshot;

use super::listing::{Found, Listing};
use crate::RunError;
use crate::config::{Objects, Plan};
use crate::copy::{Copier, FILES, Origin, Route, Routed, Setting, Store, Turn};

/// The budget limits downloads further.
const DOWNLOADS: usize = 512;
/// Printed objects wait for their turn with their first bytes fetched.
const FETCHED_AHEAD: usize = 32;
/// A local file takes a share of a place among the open ones for each so many bytes. A small one's
/// time goes to waiting for Kafka, so the more of them the faster.
const SHARE: u64 = 32 << 10;
const SHARES_IN_A_PLACE: usize = 8;

enum Work {
    Copy(Arc<Route>, Store, Option<Reservation>),
    Reject(ObjectId, Rejection),
}

pub(super) async fn connect(
    from: &Objects,
    plan: &Plan,
    envelope: bool,
    setting: &Setting,
) -> Result<(Arc<Copier>, Listing), RunError> {
    let (stores, listing) = Listing::connect(from, plan, setting).await?;
    Ok((Arc::new(Copier::connect(plan, &stores, envelope, setting).await?), listing))
}

/// Several objects are copied at once, but `in_order` they deliver one after the other.
pub(super) fn graph(copier: Arc<Copier>, listing: &Listing, in_order: bool) -> RunnableGraph<Completion<()>> {
    let breadth = match listing {
        Listing::S3(..) if in_order => FETCHED_AHEAD,
        Listing::S3(..) => DOWNLOADS,
        Listing::Local(_) if in_order => 1,
        Listing::Local(_) => FILES * SHARES_IN_A_PLACE,
    };
    let places = Pool::new(FILES * SHARES_IN_A_PLACE);
    let (admitting, mut last) = (copier.clone(), None::<Turn>);
    listing
        .source()
        .map_async(1, move |found| admit(admitting.clone(), places.clone(), found))
        .collect(|work| work)
        .try_map_async_unordered(breadth, move |work| {
            let (done, next) = (in_order && breadth > 1).then(oneshot::channel::<()>).unzip();
            let turn = next.and_then(|next| last.replace(next.map(drop).boxed().shared()));
            let copier = copier.clone();
            async move {
                let outcome = perform(&copier, work, turn.clone()).await;
                // An empty object ends without having waited.
                futures::future::OptionFuture::from(turn).await;
                drop(done);
                outcome
            }
        })
        .to_mat(Sink::ignore(), Keep::right)
}

async fn admit(copier: Arc<Copier>, places: Pool, found: Found) -> Option<Work> {
    let (object, key) = found.names();
    match (copier.route(&object, &key), found) {
        (Routed::Ignored, _) => None,
        (Routed::Nowhere(rejection), _) => Some(Work::Reject(object, rejection)),
        (Routed::To(route), Found::Local(file)) => {
            let shares = file.size().unwrap_or(u64::MAX).div_ceil(SHARE).clamp(1, SHARES_IN_A_PLACE as u64);
            let place = places.reserve(shares as usize).await;
            Some(Work::Copy(route, Store::Local(file), Some(place)))
        }
        (Routed::To(route), Found::S3(object)) => {
            let download = route.admit(object).await;
            Some(Work::Copy(route, Store::S3(download), None))
        }
    }
}

async fn perform(copier: &Arc<Copier>, work: Work, turn: Option<Turn>) -> Result<(), StreamError> {
    match work {
        Work::Copy(route, store, _place) => {
            copier.copy(&route, &Origin::new(store, turn, &copier.counters)).await?;
        }
        Work::Reject(object, rejection) => copier.dead_letters.reject(Some(object), rejection).await,
    }
    Ok(())
}
