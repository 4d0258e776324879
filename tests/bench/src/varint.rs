//! The zigzag varints of Kafka and Avro, for numbers that are not negative.

#[inline]
pub fn put(out: &mut Vec<u8>, number: usize) {
    let mut rest = number << 1;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// Appends the length of `bytes`, and then them.
#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len());
    out.extend_from_slice(bytes);
}

#[inline]
pub fn size(number: usize) -> usize {
    (number << 1 | 1).ilog2() as usize / 7 + 1
}
