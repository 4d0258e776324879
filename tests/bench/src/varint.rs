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

/// Takes a number off the front of `input`.
#[inline]
pub fn take(input: &mut &[u8]) -> usize {
    let (mut zigzag, mut shift) = (0, 0);
    while let Some(byte) = input.split_off_first() {
        zigzag |= usize::from(byte & 0x7F) << shift;
        shift += 7;
        if *byte < 0x80 {
            break;
        }
    }
    zigzag >> 1
}

/// Takes a length, and then as many bytes.
#[inline]
pub fn take_bytes<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    let length = take(input);
    input.split_off(..length).expect("as many bytes as their length says")
}
