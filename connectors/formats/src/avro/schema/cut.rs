//! What `select` and `drop` leave of a type.

/// What is done to one value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cut<'a> {
    Whole,
    /// With no path to select, all is kept that is not dropped.
    Paths {
        select: Vec<&'a [String]>,
        drop: Vec<&'a [String]>,
    },
    /// Some values of a map lose fields and others do not, so any field may be absent.
    Loose,
}

impl<'a> Cut<'a> {
    pub(super) fn new(select: &'a [Vec<String>], drop: &'a [Vec<String>]) -> Self {
        Self::of(select.iter().map(Vec::as_slice).collect(), drop.iter().map(Vec::as_slice).collect())
    }

    fn of(mut select: Vec<&'a [String]>, drop: Vec<&'a [String]>) -> Self {
        if select.iter().any(|path| path.is_empty()) {
            select.clear();
        }
        if select.is_empty() && drop.is_empty() { Self::Whole } else { Self::Paths { select, drop } }
    }

    /// What is done to the field called `key`, unless it is removed.
    pub(super) fn field(&self, key: &str) -> Option<Self> {
        let Self::Paths { select, drop } = self else { return Some(self.clone()) };
        let inside = |paths: &[&'a [String]]| -> Vec<_> {
            let split = paths.iter().filter_map(|path| path.split_first());
            split.filter(|(first, _)| *first == key).map(|(_, rest)| rest).collect()
        };
        let (selected, dropped) = (inside(select), inside(drop));
        let kept = select.is_empty() || !selected.is_empty();
        (kept && dropped.iter().all(|path| !path.is_empty())).then(|| Self::of(selected, dropped))
    }

    /// What is done to the values of a map.
    pub(super) fn values(&self) -> Self {
        if *self == Self::Whole { Self::Whole } else { Self::Loose }
    }

    /// Whether only fields inside the value are kept, so that it goes if it can have none.
    pub(super) fn selects_inside(&self) -> bool {
        matches!(self, Self::Paths { select, .. } if !select.is_empty())
    }
}
