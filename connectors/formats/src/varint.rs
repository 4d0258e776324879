//! Integers of seven bits to a byte, least significant first.

/// Takes one of up to ten bytes, or gives the caller's own error. Bits beyond 64 are dropped.
#[inline]
pub(crate) fn read<E>(input: &mut &[u8], cut_short: E, too_long: E) -> Result<u64, E> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let Some(&byte) = input.split_off_first() else { return Err(cut_short) };
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(too_long)
}

/// The signed number whose sign is the lowest bit of `value`.
#[inline]
pub(crate) fn zigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
