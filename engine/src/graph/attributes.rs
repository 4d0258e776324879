//! Settings that cover every stage of a blueprint. The innermost one wins.

use std::sync::Arc;
use std::{fmt, mem};

use crate::{Graph, Supervision};

#[derive(Clone, Default)]
pub(crate) struct Attributes {
    pub(crate) label: Option<Arc<str>>,
    pub(crate) supervision: Option<Supervision>,
}

/// A stage's operator, and the name that the user gave to its part of the graph.
#[derive(Clone, Debug)]
pub(crate) struct StageName {
    pub(crate) label: Option<Arc<str>>,
    pub(crate) operator: &'static str,
}

impl StageName {
    pub(crate) fn part(&self) -> &str {
        self.label.as_deref().unwrap_or(self.operator)
    }
}

impl fmt::Display for StageName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(formatter, "{label}/{}", self.operator),
            None => formatter.write_str(self.operator),
        }
    }
}

impl<Shape: 'static, Mat: 'static> Graph<Shape, Mat> {
    /// Names every stage so far that has no name yet. Errors and snapshots call such a stage
    /// `name/operator`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let parse = Flow::from_fn(|text: &str| text.parse::<u8>().unwrap()).named("parse");
    /// let error = Source::single("x").via(parse).to_vec().await.unwrap_err();
    /// assert!(error.to_string().starts_with("stage `parse/map` panicked"));
    /// # Ok(()) }
    /// ```
    pub fn named(self, name: impl Into<Arc<str>>) -> Self {
        let name = name.into();
        self.with_attributes(move |attributes| attributes.label = Some(name.clone()))
    }

    /// Puts every stage so far that has no supervision yet under `supervision`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let numbers = Source::from_iter(["1", "x", "3"]).try_map(str::parse::<u8>);
    /// assert_eq!(numbers.supervised(Supervision::resume()).to_vec().await?, [1, 3]);
    /// # Ok(()) }
    /// ```
    pub fn supervised(self, supervision: Supervision) -> Self {
        self.with_attributes(move |attributes| attributes.supervision = Some(supervision.clone()))
    }

    fn with_attributes(self, change: impl Fn(&mut Attributes) + Send + Sync + 'static) -> Self {
        Graph::create_mat(move |builder| {
            let mut inner = builder.attributes.clone();
            change(&mut inner);
            let outer = mem::replace(&mut builder.attributes, inner);
            let built = self.build(builder);
            builder.attributes = outer;
            built
        })
    }
}
