//! A list of literals, which takes no longer to search for being long.

use super::condition::Literal;
use super::number::Decimal;
use super::value::Value;

/// How much of a text's end its fingerprint is taken of. Ids and paths tend to share their start.
const TELLING_BYTES: usize = 64;

/// Each literal after its fingerprint, in the order of those.
#[derive(Clone, Debug)]
pub(super) struct Choices(Vec<(u64, Literal)>);

impl Choices {
    pub(super) fn new(literals: Vec<Literal>) -> Self {
        let mut list = Vec::from_iter(literals.into_iter().map(|it| (fingerprint(it.text.as_bytes()), it)));
        list.sort_by_key(|(fingerprint, _)| *fingerprint);
        Self(list)
    }

    #[inline]
    pub(super) fn contains(&self, value: Value<'_>) -> bool {
        let wanted = fingerprint(value.text);
        let from_first = &self.0[self.0.partition_point(|(own, _)| *own < wanted)..];
        from_first.iter().take_while(|(own, _)| *own == wanted).any(|(_, it)| value.equals(it.value()))
    }
}

/// The same for all values that are [equal](Value::equals): a number however it is written, and a word
/// in any letter case. It is FNV-1a.
fn fingerprint(text: &[u8]) -> u64 {
    let mix =
        |hash: u64, byte: &u8| (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01B3);
    match Decimal::parse(text) {
        Some(number) => number.digits().fold(mix(number.magnitude() as u64, &b'#'), mix),
        None => text[text.len().saturating_sub(TELLING_BYTES)..].iter().fold(text.len() as u64, mix),
    }
}
