//! The Kinesis Producer Library's aggregates: a mark, a Protocol Buffers message, and that message's MD5.

use md5::{Digest, Md5};

const MARK: [u8; 4] = [0xf3, 0x89, 0x9a, 0xc2];
/// The fields of the message, and those of each of its records.
const KEYS: u64 = 1;
const RECORDS: u64 = 3;
const KEY_INDEX: u64 = 1;
const DATA: u64 = 3;
/// More than fit in 1 MiB with their records. It bounds the table.
const MOST_KEYS: usize = 1 << 17;

/// Gives each record's partition key and data.
pub(crate) struct Aggregate<'a> {
    keys: Vec<&'a [u8]>,
    rest: &'a [u8],
}

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Other,
}

impl<'a> Aggregate<'a> {
    /// Nothing unless all of it is sound and it has a record: other data may start with the mark by chance.
    #[inline]
    pub(crate) fn read(data: &'a [u8]) -> Option<Self> {
        let (message, checksum) = data.strip_prefix(&MARK)?.split_last_chunk::<16>()?;
        if Md5::digest(message)[..] != checksum[..] {
            return None;
        }
        let (mut keys, mut highest, mut rest) = (Vec::new(), None, message);
        while !rest.is_empty() && keys.len() <= MOST_KEYS {
            match field(&mut rest)? {
                (KEYS, Value::Bytes(key)) => keys.push(key),
                (RECORDS, Value::Bytes(bytes)) => highest = highest.max(Some(record(bytes)?.0)),
                (KEYS | RECORDS, _) => return None,
                _ => {}
            }
        }
        (rest.is_empty() && highest? < keys.len()).then_some(Self { keys, rest: message })
    }
}

impl<'a> Iterator for Aggregate<'a> {
    type Item = (&'a [u8], &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let (RECORDS, Value::Bytes(bytes)) = field(&mut self.rest)? {
                return record(bytes).map(|(key, data)| (self.keys[key], data));
            }
        }
    }
}

/// Its key's index, and its data.
fn record(mut bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (mut key, mut data) = (None, None);
    while !bytes.is_empty() {
        match field(&mut bytes)? {
            (KEY_INDEX, Value::Number(index)) => key = usize::try_from(index).ok(),
            (DATA, Value::Bytes(value)) => data = Some(value),
            _ => {}
        }
    }
    key.zip(data)
}

fn field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let tag = varint(bytes)?;
    let value = match tag & 7 {
        0 => Value::Number(varint(bytes)?),
        1 => bytes.split_off(..8).map(|_| Value::Other)?,
        2 => {
            let length = usize::try_from(varint(bytes)?).ok()?;
            Value::Bytes(bytes.split_off(..length)?)
        }
        5 => bytes.split_off(..4).map(|_| Value::Other)?,
        _ => return None,
    };
    Some((tag >> 3, value))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    Some(
        bytes.split_off(..length)?.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delimited(tag: u8, bytes: &[u8]) -> Vec<u8> {
        let length = [bytes.len() as u8 | 0x80, (bytes.len() >> 7) as u8];
        [&[tag << 3 | 2], &length[..], bytes].concat()
    }

    fn sealed(message: &[u8]) -> Vec<u8> {
        [&MARK, message, &Md5::digest(message)[..]].concat()
    }

    #[test]
    fn an_aggregate_gives_its_records_and_a_damaged_one_all_or_none() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let keys = Vec::from_iter((0..random.usize(1..5)).map(|key| format!("key {key}").into_bytes()));
            let record = |_| (random.usize(..keys.len()), vec![random.u8(..); random.usize(..300)]);
            let records = Vec::from_iter((0..=seed % 7).map(record));
            // Each has a hash key's index and a tag, and the keys may come last.
            let body = records.iter().flat_map(|(key, data)| {
                delimited(
                    3,
                    &[vec![8, *key as u8, 16, 0], delimited(3, data), delimited(4, b"\n\x01t")].concat(),
                )
            });
            let table = keys.iter().flat_map(|key| delimited(1, key));
            let mut parts = [table.collect(), delimited(2, b"7"), body.collect()];
            random.shuffle(&mut parts);
            let (mut message, mut whole) = (parts.concat(), sealed(&parts.concat()));
            let expected = records.iter().map(|(key, data)| (&keys[*key][..], &data[..]));
            assert!(Aggregate::read(&whole).unwrap().eq(expected), "seed {seed}");

            let place = random.usize(..whole.len());
            whole[place] ^= 1 << random.u8(..8);
            assert!(Aggregate::read(&whole).is_none(), "seed {seed}");

            let place = random.usize(..message.len());
            message[place] = random.u8(..);
            message.truncate(message.len() - random.usize(..2));
            if let Some(mut aggregate) = Aggregate::read(&sealed(&message)) {
                assert!(aggregate.by_ref().count() > 0 && aggregate.rest.is_empty(), "seed {seed}");
            }
        }
    }
}
