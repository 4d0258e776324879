//! Parquet's encoding of levels and dictionary indexes: runs of one number, and bit-packed groups of eight.

use crate::avro::binary::put_long;

const GROUP: usize = 8;
/// So many have a header of one byte.
const MOST_GROUPS: usize = 63;

/// The bits for numbers up to `most`.
pub(super) fn width(most: usize) -> u32 {
    most.max(1).ilog2() + 1
}

pub(super) fn put(output: &mut Vec<u8>, mut numbers: &[u32], width: u32) {
    while let Some(&first) = numbers.first() {
        let mut taken = numbers.iter().take_while(|&&number| number == first).count();
        if taken >= GROUP {
            // The header is twice the count, as Avro's long is.
            put_long(output, taken as i64);
            output.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8) as usize]);
        } else {
            let is_mixed = |group: &&[u32]| **group != [group[0]; GROUP];
            let groups = numbers.chunks(GROUP).take(MOST_GROUPS).take_while(is_mixed).count();
            taken = numbers.len().min(groups * GROUP);
            output.push((groups << 1 | 1) as u8);
            pack(output, &numbers[..taken], width);
        }
        numbers = &numbers[taken..];
    }
}

/// Zeros fill the last group.
fn pack(output: &mut Vec<u8>, numbers: &[u32], width: u32) {
    let end = output.len() + numbers.len().div_ceil(GROUP) * width as usize;
    let (mut bits, mut count) = (0u64, 0);
    for &number in numbers {
        (bits, count) = (bits | u64::from(number) << count, count + width);
        if count >= 32 {
            output.extend_from_slice(&(bits as u32).to_le_bytes());
            (bits, count) = (bits >> 32, count - 32);
        }
    }
    output.extend_from_slice(&(bits as u32).to_le_bytes());
    output.resize(end, 0);
}
