//! The futures that a `map_async` is waiting for.
//!
//! Each lies in a place with a waker of its own, and places are used again, so that a future costs
//! no allocation and a wake polls only the one that it is for.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};

use parking_lot::Mutex;

pub(super) struct Running<Fut, Tag> {
    places: Vec<Place<Fut, Tag>>,
    free: Vec<usize>,
    woken: Option<Arc<Woken>>,
    /// The places that are being polled, the next one last.
    due: Vec<usize>,
}

struct Place<Fut, Tag> {
    future: Pin<Box<Option<Fut>>>,
    tag: Option<Tag>,
    waker: Waker,
}

struct Woken {
    list: Mutex<List>,
    stage: Waker,
}

#[derive(Default)]
struct List {
    places: Vec<usize>,
    /// For each place, whether it is among them.
    listed: Vec<bool>,
}

/// The waker of one place.
struct Bell {
    place: usize,
    woken: Arc<Woken>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut list = self.woken.list.lock();
        let first = list.places.is_empty();
        if !mem::replace(&mut list.listed[self.place], true) {
            list.places.push(self.place);
        }
        drop(list);
        if first {
            self.woken.stage.wake_by_ref();
        }
    }
}

impl<Fut: Future, Tag> Running<Fut, Tag> {
    pub(super) fn new() -> Self {
        Self { places: Vec::new(), free: Vec::new(), woken: None, due: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.places.len() - self.free.len()
    }

    /// Polls `future`, and keeps it unless it is ready. `stage` hears when it can go on.
    #[inline(always)]
    pub(super) fn start(&mut self, future: Fut, tag: Tag, stage: &Waker) -> Option<(Tag, Fut::Output)> {
        let index = self.free.last().copied().unwrap_or_else(|| self.add_place(stage));
        let place = &mut self.places[index];
        place.future.set(Some(future));
        if let Some(output) = place.poll() {
            return Some((tag, output));
        }
        place.tag = Some(tag);
        self.free.pop();
        None
    }

    /// Takes note of the futures that have been woken so far, for [`next`](Self::next). Later ones
    /// wake the stage again, so that one which keeps waking itself cannot hold the thread.
    pub(super) fn collect_woken(&mut self) {
        if let Some(woken) = &self.woken {
            let List { places, listed } = &mut *woken.list.lock();
            places.iter().for_each(|&place| listed[place] = false);
            self.due.extend(places.drain(..).rev());
        }
    }

    /// Polls the collected futures in the order of their wakes, until one is ready.
    #[inline]
    pub(super) fn next(&mut self) -> Option<(Tag, Fut::Output)> {
        loop {
            let index = self.due.pop()?;
            let place = &mut self.places[index];
            if let Some(output) = place.poll() {
                self.free.push(index);
                return Some((place.tag.take().expect("a waiting future has a tag"), output));
            }
        }
    }

    #[cold]
    fn add_place(&mut self, stage: &Waker) -> usize {
        let woken =
            self.woken.get_or_insert_with(|| Woken { list: Mutex::default(), stage: stage.clone() }.into());
        let place = self.places.len();
        woken.list.lock().listed.push(false);
        let waker = Arc::new(Bell { place, woken: woken.clone() }).into();
        self.places.push(Place { future: Box::pin(None), tag: None, waker });
        self.free.push(place);
        place
    }
}

impl<Fut: Future, Tag> Place<Fut, Tag> {
    /// The place may be empty, or hold a later future than the one that woke it.
    #[inline(always)]
    fn poll(&mut self) -> Option<Fut::Output> {
        let future = self.future.as_mut().as_pin_mut()?;
        let Poll::Ready(output) = future.poll(&mut task::Context::from_waker(&self.waker)) else {
            return None;
        };
        self.future.set(None);
        Some(output)
    }
}
