//! Frames that end in a delimiter.

use memchr::memmem::Finder;

use super::{Framing, Rule, Scan};

/// The rule of [`Framing::delimiter`].
#[derive(Clone, Debug)]
pub struct Delimiter {
    finder: Finder<'static>,
    /// No delimiter starts before this.
    searched: usize,
}

impl Framing<Delimiter> {
    /// Frames that end in `delimiter`, which is stripped and does not count towards `max_size`.
    /// Adjacent delimiters give empty frames; a final one adds none.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use sluicebox_formats::Framing;
    /// let chunks = Source::from_iter(["a\r", "\n\r\nb"]).map(bytes::Bytes::from);
    /// let frames = chunks.via(Framing::delimiter("\r\n", 80).allow_truncation().flow());
    /// assert_eq!(frames.to_vec().await?, ["a", "", "b"]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    /// If `delimiter` is empty.
    pub fn delimiter(delimiter: impl AsRef<[u8]>, max_size: usize) -> Self {
        assert!(!delimiter.as_ref().is_empty(), "a delimiter needs at least 1 byte");
        Self::new(Delimiter::new(delimiter.as_ref()), max_size)
    }

    /// Emits what follows the last delimiter as a frame, instead of failing.
    pub fn allow_truncation(self) -> Self {
        Self { allow_truncation: true, ..self }
    }
}

impl Delimiter {
    pub(crate) fn new(delimiter: &[u8]) -> Self {
        Self { finder: Finder::new(delimiter).into_owned(), searched: 0 }
    }

    /// No delimiter counts that starts in the next frame's first `length` bytes, which have come.
    pub(crate) fn start_after(&mut self, length: usize) {
        self.searched = length;
    }
}

impl Rule for Delimiter {
    const NAME: &'static str = "delimiter_framing";

    #[inline]
    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str> {
        let trailer = self.finder.needle().len();
        if let Some(found) = self.finder.find(&bytes[self.searched..]) {
            return Ok(Scan::End { length: std::mem::take(&mut self.searched) + found, trailer });
        }
        // The last bytes may be the start of a delimiter.
        self.searched = bytes.len().saturating_sub(trailer - 1).max(self.searched);
        Ok(Scan::Partial { seen: self.searched, at_least: self.searched })
    }

    fn discard(&mut self, length: usize) {
        self.searched -= length;
    }
}
