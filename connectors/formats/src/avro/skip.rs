//! Finding where a datum ends, also one that is too large or too deep to decode.

use super::BadDatum;
use super::binary::{bytes, choice, count, long};
use super::plan::{Id, Node, Plan};

/// Far past the limit of decoding, so that a row which is too deep seldom costs its neighbours.
const DEEPEST: usize = 2048;

/// What is left of a value that has been entered.
enum Open<'a> {
    Fields(std::slice::Iter<'a, Id>),
    Items { node: Id, keyed: bool, left: u64 },
}

/// Moves past `datums` datums, in time that is linear in their bytes.
pub(super) fn skip(plan: &Plan, input: &mut &[u8], datums: u64) -> Result<(), BadDatum> {
    let mut open = Vec::new();
    for _ in 0..if plan.hollow(plan.root).is_some() { 0 } else { datums } {
        let mut next = Some(plan.root);
        while let Some(node) = next {
            open.extend(enter(plan, node, input)?);
            if open.len() > DEEPEST {
                return Err(BadDatum::TooDeep);
            }
            next = advance(plan, &mut open, input)?;
        }
    }
    Ok(())
}

fn enter<'a>(plan: &'a Plan, node: Id, input: &mut &[u8]) -> Result<Option<Open<'a>>, BadDatum> {
    let fixed = match plan.nodes[node] {
        Node::Record(ref record) => return Ok(Some(Open::Fields(record.solid.iter()))),
        Node::Array(node) => return Ok(Some(Open::Items { node, keyed: false, left: 0 })),
        Node::Map(node) => return Ok(Some(Open::Items { node, keyed: true, left: 0 })),
        Node::Union(ref union) => return enter(plan, *choice(input, &union.branches)?, input),
        Node::Int | Node::Long | Node::Date | Node::Time { .. } | Node::Timestamp { .. } | Node::Enum(_) => {
            return long(input).map(|_| None);
        }
        Node::Null => Some(0),
        Node::Boolean => Some(1),
        Node::Float => Some(4),
        Node::Double => Some(8),
        Node::Duration => Some(12),
        Node::Uuid => Some(16),
        Node::String | Node::BigDecimal => None,
        Node::Binary { fixed } | Node::Decimal { fixed, .. } => fixed,
    };
    bytes(input, fixed).map(|_| None)
}

/// The type of the next value, unless the datum has ended.
fn advance(plan: &Plan, open: &mut Vec<Open>, input: &mut &[u8]) -> Result<Option<Id>, BadDatum> {
    while let Some(innermost) = open.last_mut() {
        match innermost {
            Open::Fields(fields) => match fields.next() {
                Some(&node) => return Ok(Some(node)),
                None => drop(open.pop()),
            },
            Open::Items { node, keyed, left: left @ 0 } => match count(input)? {
                0 => drop(open.pop()),
                _ if !*keyed && plan.hollow(*node).is_some() => {}
                count => *left = count,
            },
            Open::Items { node, keyed, left } => {
                *left -= 1;
                if *keyed {
                    bytes(input, None)?;
                }
                return Ok(Some(*node));
            }
        }
    }
    Ok(None)
}
