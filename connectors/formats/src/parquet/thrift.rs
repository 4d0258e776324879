//! Thrift's compact protocol, as far as footers and page headers need it. Nothing is allocated.

use super::Damage;
use super::bits::varint;
use crate::varint::zigzag;

const INVALID: Damage = Damage("its metadata is not valid");
const MAX_DEPTH: usize = 32;

/// The type that a value is marked with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Wire(u8);

impl Wire {
    pub(super) const FALSE: Self = Self(2);
    const BINARY: Self = Self(8);
    const LIST: Self = Self(9);
    const STRUCT: Self = Self(12);

    pub(super) fn is_integer(self) -> bool {
        matches!(self.0, 4..=6)
    }
}

pub(super) struct Thrift<'a> {
    bytes: &'a [u8],
    pub(super) at: usize,
    depth: usize,
}

impl<'a> Thrift<'a> {
    pub(super) fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at, depth: 0 }
    }

    /// Reads a struct. `visit` reads or [skips](Self::skip) the value of each field.
    pub(super) fn fields(
        &mut self,
        mut visit: impl FnMut(&mut Self, i64, Wire) -> Result<(), Damage>,
    ) -> Result<(), Damage> {
        let mut id = 0i64;
        loop {
            let mark = self.byte()?;
            id = match mark >> 4 {
                _ if mark & 15 == 0 => return Ok(()),
                0 => zigzag(self.varint()?),
                step => id.wrapping_add(step.into()),
            };
            visit(self, id, Wire(mark & 15))?;
        }
    }

    /// Like [`fields`](Self::fields), for a struct that is a field's value.
    pub(super) fn nested(
        &mut self,
        wire: Wire,
        visit: impl FnMut(&mut Self, i64, Wire) -> Result<(), Damage>,
    ) -> Result<(), Damage> {
        if wire == Wire::STRUCT { self.fields(visit) } else { Err(INVALID) }
    }

    pub(super) fn integer(&mut self, wire: Wire) -> Result<i64, Damage> {
        if wire.is_integer() { self.varint().map(zigzag) } else { Err(INVALID) }
    }

    /// An integer that cannot be negative.
    pub(super) fn count<T: TryFrom<i64>>(&mut self, wire: Wire) -> Result<T, Damage> {
        T::try_from(self.integer(wire)?).map_err(|_| Damage("a size or count is out of range"))
    }

    pub(super) fn binary(&mut self, wire: Wire) -> Result<&'a [u8], Damage> {
        let length = if wire == Wire::BINARY { self.varint()? } else { return Err(INVALID) };
        self.take(length)
    }

    /// Starts on a list of structs, and gives their number.
    pub(super) fn structs(&mut self, wire: Wire) -> Result<u64, Damage> {
        let (count, item) = if wire == Wire::LIST { self.list()? } else { return Err(INVALID) };
        if item == Wire::STRUCT || count == 0 { Ok(count) } else { Err(INVALID) }
    }

    pub(super) fn skip(&mut self, wire: Wire) -> Result<(), Damage> {
        if self.depth == MAX_DEPTH {
            return Err(INVALID);
        }
        self.depth += 1;
        match wire.0 {
            1 | 2 => {}
            3 => _ = self.take(1)?,
            4..=6 => _ = self.varint()?,
            7 => _ = self.take(8)?,
            8 => _ = self.binary(wire)?,
            9 | 10 => {
                let (count, item) = self.list()?;
                (0..count).try_for_each(|_| self.skip_item(item))?;
            }
            11 => self.skip_map()?,
            12 => self.fields(|thrift, _, wire| thrift.skip(wire))?,
            13 => _ = self.take(16)?,
            _ => return Err(INVALID),
        }
        self.depth -= 1;
        Ok(())
    }

    fn skip_map(&mut self) -> Result<(), Damage> {
        let count = self.varint()?;
        let types = if count > 0 { self.byte()? } else { 0 };
        (0..count).try_for_each(|_| {
            self.skip_item(Wire(types >> 4)).and_then(|()| self.skip_item(Wire(types & 15)))
        })
    }

    /// A boolean takes a byte here, so no count can outlast the input.
    fn skip_item(&mut self, wire: Wire) -> Result<(), Damage> {
        self.skip(if matches!(wire.0, 1 | 2) { Wire(3) } else { wire })
    }

    fn list(&mut self) -> Result<(u64, Wire), Damage> {
        let mark = self.byte()?;
        Ok((if mark >> 4 == 15 { self.varint()? } else { (mark >> 4).into() }, Wire(mark & 15)))
    }

    fn varint(&mut self) -> Result<u64, Damage> {
        varint(self.bytes, &mut self.at)
    }

    fn byte(&mut self) -> Result<u8, Damage> {
        Ok(self.take(1)?[0])
    }

    fn take(&mut self, length: u64) -> Result<&'a [u8], Damage> {
        let taken = self.bytes[self.at..].get(..length as usize).ok_or(Damage::SHORT)?;
        self.at += taken.len();
        Ok(taken)
    }
}
