//! `select` and `drop`: copying a record, less the stretches that are cut out of it.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use sluicebox_record::{Cause, Rejection};

use super::lookup::Record;
use super::{Fault, Field};
use crate::InvalidSetting;
use crate::json::cursor::{Cursor, Kind, SyntaxError, Text};

/// Comparing a key with so many names is faster than hashing it.
const FEW_MEMBERS: usize = 8;

/// What is done to a value and to the members that are named below it.
#[derive(Debug, Default)]
pub(crate) struct Projection {
    /// All of it is kept that is not dropped.
    selected: bool,
    /// It, or something inside it, is selected.
    wanted: bool,
    dropped: bool,
    members: Vec<(String, Projection)>,
    /// Where in `members` each name is.
    places: HashMap<Box<[u8]>, usize, RandomState>,
}

impl Projection {
    /// Gives nothing if every record would stay as it is.
    pub(crate) fn new(select: &[Field], drop: &[Field]) -> Result<Option<Self>, InvalidSetting> {
        let mut root = Self { selected: select.is_empty(), ..Self::default() };
        for field in select {
            let path = path("select", field)?;
            (0..=path.len()).for_each(|depth| root.at(&path[..depth]).wanted = true);
            root.at(path).selected = true;
        }
        for field in drop {
            root.at(path("drop", field)?).dropped = true;
        }
        if root.dropped {
            return Err(InvalidSetting("`drop` cannot remove all of `value`; name fields inside it".into()));
        }
        Ok((!root.selected || !drop.is_empty()).then_some(root))
    }

    fn at(&mut self, path: &[String]) -> &mut Self {
        let [name, rest @ ..] = path else { return self };
        let at = *self.places.entry(name.as_bytes().into()).or_insert_with(|| {
            self.members.push((name.clone(), Self::default()));
            self.members.len() - 1
        });
        self.members[at].1.at(rest)
    }

    #[inline]
    fn member(&self, key: Text<'_>) -> Option<&Self> {
        if self.members.len() > FEW_MEMBERS {
            return self.one_of_many(key);
        }
        self.members.iter().find(|(name, _)| key.is(name.as_bytes())).map(|(_, rule)| rule)
    }

    fn one_of_many(&self, key: Text<'_>) -> Option<&Self> {
        self.places.get(key.unescaped(&mut Vec::new())).map(|&at| &self.members[at].1)
    }

    /// Appends what is left of `record`. After a fault, what was appended is of no use.
    #[inline]
    pub(crate) fn apply(&self, record: Record<'_>, output: &mut Vec<u8>) -> Result<(), Fault> {
        if record.is_tombstone() {
            Ok(())
        } else {
            self.write(record.bytes, record.batch.is_valid_json(), output)
        }
    }

    /// Takes out of a rejection's bytes what is removed from records, or else all of them.
    pub(crate) fn redact(&self, rejection: Rejection) -> Rejection {
        let was_read =
            matches!(rejection.cause, Cause::BadField | Cause::SchemaMismatch | Cause::RecordRefused);
        let record =
            rejection.data.as_ref().filter(|data| was_read && data.trim_ascii_start().starts_with(b"{"));
        let data = record.and_then(|record| {
            let mut rest = Vec::new();
            self.write(record, false, &mut rest).ok().map(|()| rest.into())
        });
        Rejection { data, ..rejection }
    }

    fn write(&self, record: &[u8], is_valid: bool, output: &mut Vec<u8>) -> Result<(), Fault> {
        let mut copier = Copier { record, cursor: Cursor::new(record).trusting(is_valid), copied: 0, output };
        let kept = copier.value(self, self.selected).and_then(|kept| copier.cursor.end().map(|()| kept));
        if !kept.map_err(|error| Fault::not_json(if self.selected { "`drop`" } else { "`select`" }, error))? {
            return Err(Fault::bad_field(
                "the record is no JSON object, so it has no fields to `select`".into(),
            ));
        }
        copier.cut(record.len(), record.len());
        Ok(())
    }
}

fn path<'a>(setting: &str, field: &'a Field) -> Result<&'a [String], InvalidSetting> {
    field.refuse_optional().map_err(InvalidSetting)?;
    field.value_path().ok_or_else(|| {
        InvalidSetting(format!(
            "`{setting}` cannot take `{field}`; it takes names inside the record, such as `value.items.price`, \
             which apply to every item of an array on the way"
        ))
    })
}

struct Copier<'a> {
    record: &'a [u8],
    cursor: Cursor<'a>,
    /// All before this has been copied or cut.
    copied: usize,
    output: &'a mut Vec<u8>,
}

impl Copier<'_> {
    #[inline]
    fn cut(&mut self, start: usize, end: usize) {
        if self.copied < start {
            self.output.extend_from_slice(&self.record[self.copied..start]);
        }
        self.copied = end;
    }

    /// Takes the next value, and says whether it stays. If not, nothing has been cut from it.
    #[inline]
    fn value(&mut self, rule: &Projection, inside_selected: bool) -> Result<bool, SyntaxError> {
        let selected = inside_selected || rule.selected;
        let stays = !rule.dropped && (selected || rule.wanted);
        match self.cursor.peek()? {
            kind @ (Kind::Object | Kind::Array) if stays && !rule.members.is_empty() => {
                self.container(kind, rule, selected).map(|()| true)
            }
            kind => self.cursor.skip().map(|_| stays && (selected || kind == Kind::Null)),
        }
    }

    fn container(&mut self, kind: Kind, rule: &Projection, selected: bool) -> Result<(), SyntaxError> {
        // A copy stays in registers.
        let mut cursor = self.cursor;
        if kind == Kind::Object { cursor.enter_object() } else { cursor.enter_array() }?;
        let (mut last_end, mut any_stays) = (None, false);
        while let Some((start, rule)) = self.next_entry(&mut cursor, kind, rule)? {
            // An entry goes with the comma before it, or while none has stayed, with the one after it.
            if let Some(last_end) = last_end.filter(|_| !any_stays) {
                self.cut(last_end, start);
            }
            let stays = if let Some(rule) = rule {
                self.cursor = cursor;
                let stays = self.value(rule, selected)?;
                cursor = self.cursor;
                stays
            } else {
                cursor.skip().map(|_| selected)?
            };
            if stays {
                any_stays = true;
            } else {
                self.cut(last_end.filter(|_| any_stays).unwrap_or(start), cursor.offset());
            }
            last_end = Some(cursor.offset());
        }
        self.cursor = cursor;
        Ok(())
    }

    /// Where the next member or item starts, and its rule. An array's rule is that of each item.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_entry<'r>(
        &self,
        cursor: &mut Cursor<'_>,
        kind: Kind,
        rule: &'r Projection,
    ) -> Result<Option<(usize, Option<&'r Projection>)>, SyntaxError> {
        if kind == Kind::Object {
            return Ok(cursor
                .next_key()?
                .map(|key| (key.quoted().as_ptr().addr() - self.record.as_ptr().addr(), rule.member(key))));
        }
        if !cursor.next_item()? {
            return Ok(None);
        }
        cursor.peek().map(|_| Some((cursor.offset(), Some(rule))))
    }
}
