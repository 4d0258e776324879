//! What can go wrong, and whether it is the fault of a row.

use std::error::Error;
use std::fmt;

use sluicebox_record::TopicPartition;
use tokio_postgres::error::{DbError, SqlState};

pub(crate) type Result<T, E = PostgresError> = std::result::Result<T, E>;

/// Something that is wrong, and what a person can do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}; {fix}")]
pub struct Remedy {
    /// What is wrong.
    pub problem: String,
    /// What to do.
    pub fix: String,
}

impl Remedy {
    pub(crate) fn new(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { problem: problem.into(), fix: fix.into() }
    }
}

/// Why records cannot be written. None of these holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PostgresError {
    /// The settings do not fit the database.
    #[error(transparent)]
    Setting(Remedy),
    /// The database does not let us write, for now.
    #[error(transparent)]
    NotAllowed(Remedy),
    /// The server is out of reach, or has failed a statement.
    #[error("{}", Explained(.0))]
    Server(#[from] tokio_postgres::Error),
    /// The server has not answered.
    #[error("no answer within {0} s")]
    Silent(u64),
    /// The stored offset is not the one that was claimed.
    #[error("another writer has taken {0}, or its offset was changed")]
    Fenced(TopicPartition),
    /// The stored offset does not fit the partition's log.
    #[error("{0} is stopped: {1}")]
    Stopped(TopicPartition, Remedy),
}

impl PostgresError {
    pub(crate) fn setting(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Setting(Remedy::new(problem, fix))
    }

    fn of_server(&self) -> Option<&DbError> {
        if let Self::Server(error) = self { error.as_db_error() } else { None }
    }

    pub(crate) fn is(&self, code: &SqlState) -> bool {
        self.of_server().is_some_and(|error| error.code() == code)
    }

    /// The server's error, if it is about the data that a statement was given.
    pub(crate) fn refusal(&self) -> Option<&DbError> {
        // Triggers may raise any code, so it is the others that are listed.
        const NOT_ABOUT_DATA: [&str; 19] = [
            "08", "0A", "25", "26", "28", "2D", "2F", "38", "39", "3B", "3D", "3F", "40", "53", "55", "57",
            "58", "72", "F0",
        ];
        self.of_server().filter(|error| match error.code().code() {
            // Types such as tsvector and geometry report bad input so. A bad statement or trigger has a place.
            "42601" | "XX000" => error.position().is_none() && error.where_().is_none(),
            "42501" => is_of_policy(error),
            // A sequence has run out, which no row can help.
            "2200H" => false,
            code => !NOT_ABOUT_DATA.iter().chain(&["42", "HV", "XX"]).any(|class| code.starts_with(class)),
        })
    }

    /// Whether the server is there and turns us away, so that only a person can help.
    pub(crate) fn turns_us_away(&self) -> bool {
        matches!(self, Self::NotAllowed(_)) || self.fix().is_some()
    }

    fn fix(&self) -> Option<&'static str> {
        let Self::Server(error) = self else { return None };
        match error.code().map(SqlState::code) {
            Some("28P01" | "28000") => Some("check the user, the password and the server's pg_hba.conf"),
            Some("3D000") => Some("create the database, or correct `url`"),
            Some("42501") => Some("grant the privilege"),
            Some(_) => None,
            None => (error.to_string().contains("TLS"))
                .then_some("check `sslmode`, `sslrootcert` and the host's name in `url`"),
        }
    }

    /// The same for a person who asks what to do.
    pub fn remedy(&self) -> Remedy {
        match self {
            Self::Setting(remedy) | Self::NotAllowed(remedy) | Self::Stopped(_, remedy) => remedy.clone(),
            _ => {
                Remedy::new(self.to_string(), self.fix().unwrap_or("check `url`, the network and the server"))
            }
        }
    }
}

/// Row-level security shares its code with a missing privilege, and messages are translated. A refusal within
/// a trigger has a place, and is left out: its table may have no policy at all.
pub(crate) fn is_of_policy(error: &DbError) -> bool {
    *error.code() == SqlState::INSUFFICIENT_PRIVILEGE
        && error.routine() == Some("ExecWithCheckOptions")
        && error.where_().is_none()
}

/// The server's message and code, without the detail that repeats a whole row.
pub(crate) fn message(error: &DbError) -> String {
    format!("{} (SQLSTATE {})", error.message(), error.code().code())
}

struct Explained<'a>(&'a tokio_postgres::Error);

impl fmt::Display for Explained<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.as_db_error(), self.0.source()) {
            (Some(error), _) => formatter.write_str(&message(error)),
            (None, Some(cause)) => write!(formatter, "{}: {cause}", self.0),
            (None, None) => self.0.fmt(formatter),
        }
    }
}
