//! Passing over JSON that is known to be valid, by its brackets alone.

use memchr::{memchr_iter, memchr3};

use super::token::closer;

/// A search costs as much as checking about this many bytes.
const BYTES_FOR_A_SEARCH: usize = 32;
const FREE_SEARCHES: usize = 2;

/// The end of the object or array at `start`, unless its brackets and escapes lie so close together that
/// checking it is quicker.
pub(super) fn container_end(bytes: &[u8], start: usize) -> Option<usize> {
    let (opener, closer) = (bytes[start], closer(bytes[start] == b'{'));
    let (mut at, mut open, mut quotes, mut searches) = (start + 1, 1usize, 0, 0);
    while open > 0 {
        searches += 1;
        if searches > FREE_SEARCHES + (at - start) / BYTES_FOR_A_SEARCH {
            return None;
        }
        let found = at + memchr3(opener, closer, b'\\', bytes.get(at..)?)?;
        quotes += memchr_iter(b'"', &bytes[at..found]).count();
        at = found + 1;
        match bytes[found] {
            b'\\' => at += 1,
            _ if quotes % 2 == 1 => {}
            bracket if bracket == opener => open += 1,
            _ => open -= 1,
        }
    }
    Some(at)
}
