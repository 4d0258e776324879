//! Random documents, whole and mutated, against serde_json.

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sluicebox_formats::{Format, ReadSettings, ShapeOptions, Shaper};
use sluicebox_record::{MIB, ObjectId};

use super::{JSON, at};
use crate::support::{Read, decode, read_with};

fn value(rng: &mut Rng, depth: u32) -> Value {
    let text = |rng: &mut Rng| String::from_iter((0..rng.u8(..12)).flat_map(|_| rng.choice(TEXT)));
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => json!([null, true, false])[rng.usize(..3)].clone(),
        1 => json!([rng.i64(..), 0, -1.5e30, 0.25])[rng.usize(..4)].clone(),
        2 | 3 => text(rng).into(),
        4 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (text(rng), value(rng, depth - 1))).collect(),
    }
}

const TEXT: [char; 14] = ['a', 'b', ' ', '"', '\\', '\n', '\u{1}', '{', '}', '[', ']', ',', 'é', '😀'];

fn write(rng: &mut Rng, values: &[Value]) -> Vec<u8> {
    let mut object = String::new();
    for value in values {
        object += &if rng.bool() { format!("{value:#}") } else { value.to_string() };
        object += ["\n", "\r\n", "\n\n", " ", ""][rng.usize(..if value.is_object() { 5 } else { 4 })];
    }
    object.into_bytes()
}

fn mutate(rng: &mut Rng, object: &mut Vec<u8>) {
    let (at, byte) = (rng.usize(..object.len()), *rng.choice(b"\n \"\\{}[],:x0.e-\xFF").unwrap());
    match rng.u8(..4) {
        0 => object[at] = byte,
        1 => object.insert(at, byte),
        2 => drop(object.splice(at..object.len().min(at + rng.usize(1..30)), [byte])),
        _ => object.truncate(at.max(1)),
    }
}

#[track_caller]
fn read_any_way(rng: &mut Rng, format: &Format, object: &[u8]) -> Read {
    let read = |chunk| read_with("object", &format.clone().into(), object, chunk);
    let whole = read(usize::MAX);
    assert_eq!(read(rng.usize(1..40)), whole, "{}", object.escape_ascii());
    whole
}

fn parsed(read: &Read) -> Vec<Value> {
    read.records.iter().map(|record| serde_json::from_slice(record).unwrap()).collect()
}

#[test]
fn every_layout_gives_the_values_that_were_written() {
    for mut rng in (0..100).map(Rng::with_seed) {
        let values: Vec<_> = (0..12).map(|_| value(&mut rng, 3)).collect();
        let wrap = |items| json!({"a": values[0], "b": {"c": items, "d": values[1]}});
        let arrays: Vec<_> = values.chunks(5).map(Value::from).collect();
        let wrapped: Vec<_> = values.chunks(5).map(wrap).collect();
        for (format, written) in [(at("$"), &values), (JSON, &arrays), (at("b.c"), &wrapped)] {
            let object = write(&mut rng, written);
            let read = read_any_way(&mut rng, &format, &object);
            assert_eq!((parsed(&read), read.causes()), (values.clone(), vec![]), "{}", object.escape_ascii());
        }
    }
}

#[test]
fn fields_are_found_behind_values_that_are_not_checked_again() {
    let mut rng = Rng::with_seed(1);
    // Long text spreads brackets and escapes so far apart that they are searched for.
    let mut sparse = || json!({"a": "x".repeat(300), "b": [value(&mut rng, 3), "x".repeat(99)]});
    let records = (0..300).map(|n| json!({"a": sparse(), "b": [sparse(), [sparse()]], "n": n}).to_string());
    let object = Vec::from_iter(records).join("\n");
    let (condition, select) = ("value.n >= 100".parse().ok(), vec!["value.n".parse().unwrap()]);
    let shaper = Shaper::new(ShapeOptions { condition, select, ..ShapeOptions::default() }).unwrap().unwrap();
    let elements = decode("object", &JSON.into(), object.as_bytes(), 50_000, 256 * MIB);
    assert!(elements.iter().flatten().all(|batch| batch.is_valid_json()));
    let shaped: Read = elements.into_iter().flat_map(|it| shaper.apply(it, &ObjectId::default())).collect();
    assert_eq!(parsed(&shaped), Vec::from_iter((100..300).map(|n| json!({"n": n}))));
}

#[test]
fn damage_is_noticed_and_never_passed_on() {
    for mut rng in (0..1200).map(Rng::with_seed) {
        let wrap = |rng: &mut Rng| json!({"a": [value(rng, 3), value(rng, 2)], "b": 1});
        let values: Vec<_> =
            (0..8).map(|index| [wrap(&mut rng), value(&mut rng, 3)][index % 2].take()).collect();
        let mut object = write(&mut rng, &values);
        (0..rng.u8(1..3)).for_each(|_| mutate(&mut rng, &mut object));
        let mut stream = serde_json::Deserializer::from_slice(&object).into_iter::<IgnoredAny>();
        let valid = stream.all(|value| value.is_ok()) && str::from_utf8(&object).is_ok();
        let format = rng.choice([JSON, at("$"), at("a")]).unwrap();
        let read = read_any_way(&mut rng, &format, &object);
        assert!(valid || !read.rejections.is_empty(), "{}", object.escape_ascii());
        for (record, position) in read.texts().into_iter().zip(&read.positions) {
            assert!(serde_json::from_str::<IgnoredAny>(record).is_ok() && !record.contains('\n'));
            let (before, after) = object.split_at(position.offset as usize);
            assert_eq!(after[0], record.as_bytes()[0]);
            assert_eq!(before.split(|&byte| byte == b'\n').count() as u64, position.line);
        }
    }
}

#[test]
fn a_mutated_line_spares_the_others() {
    let mut rng = Rng::with_seed(1);
    let (mut object, mut good, mut bad) = (Vec::new(), Vec::new(), 0);
    for number in 0..6000 {
        let mut line = json!({"n": number, "v": value(&mut rng, 3)}).to_string().into_bytes();
        if number % 3 == 0 {
            mutate(&mut rng, &mut line);
        }
        let text = String::from_utf8(line.clone()).unwrap_or_default();
        let mut values = serde_json::Deserializer::from_slice(&line).into_iter::<IgnoredAny>();
        if serde_json::from_str::<IgnoredAny>(&text).is_ok() && !text.contains('\n') {
            good.push(line.trim_ascii().to_vec());
        } else if line.contains(&b'\n') || (values.next().is_some_and(|it| it.is_ok()) && !text.is_empty()) {
            continue;
        } else {
            bad += usize::from(!line.trim_ascii().is_empty());
        }
        object.extend(line.into_iter().chain([b'\n']));
    }
    let read = read_any_way(&mut rng, &at("$"), &object);
    assert!(read.records == good);
    assert_eq!(read.rejections.len(), bad);
}

#[test]
fn chunks_change_nothing_where_input_is_too_long_to_hold() {
    for mut rng in (0..100).map(Rng::with_seed) {
        let wrap = |rng: &mut Rng| json!({"b": value(rng, 2), "a": [value(rng, 3), "a", value(rng, 2)]});
        let values: Vec<_> = (0..6).map(|_| wrap(&mut rng)).collect();
        let mut object = write(&mut rng, &values);
        (0..rng.u8(..3)).for_each(|_| mutate(&mut rng, &mut object));
        for _ in 0..2 {
            let (at, filler) = (rng.usize(..object.len().min(400)), *rng.choice(b"x1 ").unwrap());
            let length = rng.choice([1 << 10, 64 << 10, 128 << 10]).unwrap() - 100 + rng.usize(..200);
            object.splice(at..at, std::iter::repeat_n(filler, length));
        }
        let format = rng.choice([JSON, at("a"), Format::CloudWatchLogs]).unwrap();
        let settings = ReadSettings { max_record_size: 2000, ..format.into() };
        let read = |chunk| read_with("object", &settings, &object, chunk);
        assert!(read(rng.usize(100..9000)) == read(usize::MAX), "{rng:?}");
    }
}
