//! What a probe found.

use std::fmt::Display;

/// How a probe came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It works.
    Good,
    /// A worker would run, but not as well as it could.
    Warning,
    /// A worker would stop, or wait until this is mended.
    Failed,
    /// It cannot be tried without harm, or the file does not say where.
    NotProbed,
}

/// What a probe found.
#[derive(Clone, Debug)]
pub struct Observation {
    /// How it came out.
    pub verdict: Verdict,
    /// What was probed, such as ``topic `logs` ``.
    pub subject: String,
    /// What works, or what does not and why.
    pub detail: String,
    /// What to do about it. Every failure and warning has one.
    pub fix: Option<String>,
}

impl Observation {
    pub(super) fn good(subject: impl Display, detail: impl Display) -> Self {
        Self { verdict: Verdict::Good, subject: subject.to_string(), detail: detail.to_string(), fix: None }
    }

    pub(super) fn not_probed(subject: impl Display, detail: impl Display) -> Self {
        Self { verdict: Verdict::NotProbed, ..Self::good(subject, detail) }
    }

    pub(super) fn warning(subject: impl Display, detail: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Warning, ..Self::failed(subject, detail, fix) }
    }

    pub(super) fn failed(subject: impl Display, detail: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Failed, fix: Some(fix.to_string()), ..Self::good(subject, detail) }
    }
}
