//! Operators with a state that they emit from, on the way or at the end.

mod stage;

use std::collections::VecDeque;
use std::mem;

use stage::accumulate;

use crate::{BoxError, Chain, EngineError, Flow};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits the result of `map` for each element, and at the end what `last` makes of the state.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let sums = Source::from_iter(1..=3).stateful_map(0, |sum, n| { *sum += n; n }, Some);
    /// assert_eq!(sums.to_vec().await?, [1, 2, 3, 6]);
    /// # Ok(()) }
    /// ```
    pub fn stateful_map<S: Clone + Send + Sync + 'static, T: 'static>(
        self,
        state: S,
        mut map: impl FnMut(&mut S, Out) -> T + Clone + Send + Sync + 'static,
        last: impl FnMut(S) -> Option<T> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(stateful_map("stateful_map", state, move |state, element| Ok(map(state, element)), last))
    }

    /// Like [`stateful_map`](Self::stateful_map), but an `Err` is [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let add = |sum: &mut u8, text: &str| text.parse().map(|n: u8| { *sum += n; *sum });
    /// let sums = Source::from_iter(["1", "x", "2"]).try_stateful_map(0, add, |_| None);
    /// assert_eq!(sums.supervised(Supervision::resume()).to_vec().await?, [1, 3]);
    /// # Ok(()) }
    /// ```
    pub fn try_stateful_map<S: Clone + Send + Sync + 'static, T: 'static, E: Into<BoxError>>(
        self,
        state: S,
        mut map: impl FnMut(&mut S, Out) -> Result<T, E> + Clone + Send + Sync + 'static,
        last: impl FnMut(S) -> Option<T> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        let map = move |state: &mut S, element| map(state, element).map_err(Into::into);
        self.via(stateful_map("try_stateful_map", state, map, last))
    }

    /// Emits `zero`, and then the state after each element.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).scan(0, |sum, n| sum + n).to_vec().await?, [0, 1, 3, 6]);
    /// # Ok(()) }
    /// ```
    pub fn scan<S: Clone + Send + Sync + 'static>(
        self,
        zero: S,
        mut step: impl FnMut(S, Out) -> S + Clone + Send + Sync + 'static,
    ) -> Chain<Head, S, Mat> {
        self.via(scan("scan", zero, move |state, element| Ok(step(state, element))))
    }

    /// Like [`scan`](Self::scan), but an `Err` is [supervised](crate::Supervision). A restart emits
    /// `zero` again.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let sums = Source::from_iter(["1", "x", "2"]).try_scan(0, |sum, text| text.parse().map(|n: u8| sum + n));
    /// assert_eq!(sums.supervised(Supervision::restart()).to_vec().await?, [0, 1, 0, 2]);
    /// # Ok(()) }
    /// ```
    pub fn try_scan<S: Clone + Send + Sync + 'static, E: Into<BoxError>>(
        self,
        zero: S,
        mut step: impl FnMut(S, Out) -> Result<S, E> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, S, Mat> {
        self.via(scan("try_scan", zero, move |state, element| step(state, element).map_err(Into::into)))
    }

    /// Emits the state when upstream completes: `zero`, if there was no element.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).fold(0, |sum, n| sum + n).to_vec().await?, [6]);
    /// # Ok(()) }
    /// ```
    pub fn fold<S: Clone + Send + Sync + 'static>(
        self,
        zero: S,
        mut step: impl FnMut(S, Out) -> S + Clone + Send + Sync + 'static,
    ) -> Chain<Head, S, Mat> {
        let step = move |state: &mut Option<S>, element| {
            *state = state.take().map(|state| step(state, element));
            Ok(None)
        };
        self.via(accumulate("fold", move || Some(zero.clone()), |_| None, step, Ok))
    }

    /// Like [`fold`](Self::fold), but an `Err` is [supervised](crate::Supervision). The state is
    /// changed in place, so that it outlives an error without being cloned.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let sum = Source::from_iter(["1", "x", "2"]).try_fold(0, |sum, text| text.parse().map(|n: u8| *sum += n));
    /// assert_eq!(sum.supervised(Supervision::resume()).to_vec().await?, [3]);
    /// # Ok(()) }
    /// ```
    pub fn try_fold<S: Clone + Send + Sync + 'static, E: Into<BoxError>>(
        self,
        zero: S,
        mut step: impl FnMut(&mut S, Out) -> Result<(), E> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, S, Mat> {
        let step = move |state: &mut S, element| step(state, element).map(|()| None).map_err(Into::into);
        self.via(accumulate("try_fold", move || zero.clone(), |_| None, step, |state| Ok(Some(state))))
    }

    /// Like [`fold`](Self::fold) from the first element. Fails with [`EngineError::Empty`] if there
    /// is none.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter([2, 5, 3]).reduce(i32::max).to_vec().await?, [5]);
    /// # Ok(()) }
    /// ```
    pub fn reduce(self, mut step: impl FnMut(Out, Out) -> Out + Clone + Send + Sync + 'static) -> Self {
        let step = move |state: &mut Option<Out>, element| {
            *state = Some(state.take().into_iter().fold(element, |element, state| step(state, element)));
            Ok(None)
        };
        let last = |state: Option<Out>| Ok(Some(state.ok_or(EngineError::Empty)?));
        self.via(accumulate("reduce", || None, |_| None, step, last))
    }

    /// Emits a group when it holds `size` elements, and a smaller one at the end.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).grouped(2).to_vec().await?, [vec![1, 2], vec![3]]);
    /// # Ok(()) }
    /// ```
    pub fn grouped(self, size: usize) -> Chain<Head, Vec<Out>, Mat> {
        assert!(size > 0, "`grouped` needs a size of at least 1");
        let step = move |group: &mut Vec<Out>, element| {
            group.push(element);
            Ok((group.len() == size).then(|| mem::take(group)))
        };
        self.via(accumulate(
            "grouped",
            Vec::new,
            |_| None,
            step,
            |rest| Ok((!rest.is_empty()).then_some(rest)),
        ))
    }

    /// Emits windows of `size` elements that start `step` apart, and at the end a smaller one if it
    /// holds an element that no window has shown.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=4).sliding(3, 2).to_vec().await?, [vec![1, 2, 3], vec![3, 4]]);
    /// # Ok(()) }
    /// ```
    pub fn sliding(self, size: usize, step: usize) -> Chain<Head, Vec<Out>, Mat>
    where
        Out: Clone,
    {
        assert!(size > 0 && step > 0, "`sliding` needs a size and a step of at least 1");
        let empty = || Window { elements: VecDeque::new(), to_skip: 0, has_news: false };
        let slide = move |window: &mut Window<Out>, element| Ok(window.slide(element, size, step));
        let last = |window: Window<Out>| Ok(window.has_news.then(|| window.elements.into()));
        self.via(accumulate("sliding", empty, |_| None, slide, last))
    }
}

struct Window<T> {
    elements: VecDeque<T>,
    /// Elements between the last window and the next.
    to_skip: usize,
    has_news: bool,
}

impl<T: Clone> Window<T> {
    fn slide(&mut self, element: T, size: usize, step: usize) -> Option<Vec<T>> {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return None;
        }
        self.elements.push_back(element);
        self.has_news = self.elements.len() < size;
        if self.has_news {
            return None;
        }
        let full = self.elements.iter().cloned().collect();
        self.elements.drain(..step.min(size));
        self.to_skip = step.saturating_sub(size);
        Some(full)
    }
}

fn stateful_map<In: 'static, S: Clone + Send + Sync + 'static, Out: 'static>(
    name: &'static str,
    state: S,
    mut map: impl FnMut(&mut S, In) -> Result<Out, BoxError> + Clone + Send + Sync + 'static,
    mut last: impl FnMut(S) -> Option<Out> + Clone + Send + Sync + 'static,
) -> Flow<In, Out> {
    let step = move |state: &mut S, element| map(state, element).map(Some);
    accumulate(name, move || state.clone(), |_| None, step, move |state| Ok(last(state)))
}

fn scan<In: 'static, S: Clone + Send + Sync + 'static>(
    name: &'static str,
    zero: S,
    mut next: impl FnMut(S, In) -> Result<S, BoxError> + Clone + Send + Sync + 'static,
) -> Flow<In, S> {
    let step = move |state: &mut S, element| {
        *state = next(state.clone(), element)?;
        Ok(Some(state.clone()))
    };
    accumulate(name, move || zero.clone(), |zero| Some(zero.clone()), step, |_| Ok(None))
}
