//! The framing and compression flows for graphs of one's own.

use std::io::Read;

use bytes::Bytes;
use futures::executor::block_on;
use sluicebox_engine::{Flow, Source, Supervision};
use sluicebox_formats::{Compression, Framing};
use sluicebox_record::Rejection;

fn chunks(input: &[u8], size: usize) -> Source<Bytes> {
    Source::from_iter(Vec::from_iter(input.chunks(size).map(Bytes::copy_from_slice)))
}

/// Checks the frames, rejections and failure, as text, in chunks of every size.
#[track_caller]
fn check(flow: Flow<Bytes, Result<Bytes, Rejection>>, input: &str, expected: &[&str]) {
    let show = |frame: Result<Bytes, Rejection>| {
        frame.map_or_else(|error| error.message, |bytes| String::from_utf8_lossy(&bytes).into())
    };
    let shown = flow.map(show).recover(|error| Ok(format!("failed: {error}")));
    for size in 1..=input.len().max(1) {
        let frames = block_on(chunks(input.as_bytes(), size).via(shown.clone()).to_vec()).unwrap();
        assert_eq!(frames, expected, "in chunks of {size}");
    }
}

#[test]
fn a_delimiter_is_stripped_and_not_counted() {
    let framing = || Framing::delimiter("-=-", 3);
    check(framing().flow_with_rejections(), "", &[]);
    check(framing().flow_with_rejections(), "abc-=--=-a--=-", &["abc", "", "a-"]);
    check(
        framing().flow_with_rejections(),
        "a-=-b",
        &["a", "failed: the frame at byte 4 is malformed: the input ends inside it"],
    );
    check(framing().allow_truncation().flow_with_rejections(), "a-=-b-=", &["a", "b-="]);
    check(
        framing().allow_truncation().flow_with_rejections(),
        "abcd",
        &["the frame at byte 0 exceeds 3 bytes"],
    );
    check(
        framing().flow_with_rejections(),
        "a-=-bcdefghij-=-k-=-",
        &["a", "the frame at byte 4 exceeds 3 bytes", "k"],
    );
}

#[test]
fn a_length_field_frame_includes_its_header() {
    let framing = || Framing::length_field(1, 2, 5);
    check(framing().flow_with_rejections(), "a\x02\0hib\0\0", &["a\x02\0hi", "b\0\0"]);
    check(
        framing().big_endian().flow_with_rejections(),
        "a\0\x04longb\0\x01x",
        &["the frame at byte 0 exceeds 5 bytes", "b\0\x01x"],
    );
    for cut_short in ["a\x02", "a\x02\0h"] {
        check(
            framing().flow_with_rejections(),
            cut_short,
            &["failed: the frame at byte 0 is malformed: the input ends inside it"],
        );
    }
}

#[test]
fn json_objects_are_found_by_their_braces_outside_strings() {
    let flow = || Framing::json(16).flow_with_rejections();
    check(flow(), r#" [{"a":"\"}\\"}, {"b":{}}]{} "#, &[r#"{"a":"\"}\\"}"#, r#"{"b":{}}"#, "{}"]);
    check(flow(), r#"{} {"long":"}}}}}}}}}}}}"},{}"#, &["{}", "the frame at byte 3 exceeds 16 bytes", "{}"]);
    check(flow(), "{} 1", &["{}", "failed: the frame at byte 3 is malformed: it is no JSON object"]);
    check(flow(), "{{}", &["failed: the frame at byte 0 is malformed: the input ends inside it"]);
}

#[test]
fn an_endless_frame_fails_at_the_limit_and_a_long_one_can_be_resumed_from() {
    let lines = Framing::delimiter("\n", 3).flow();
    let error = block_on(Source::repeat(Bytes::from("x")).via(lines.clone()).to_vec()).unwrap_err();
    assert!(error.downcast_ref::<Rejection>().is_some());
    let supervision = Supervision::resume();
    let frames = block_on(chunks(b"a\nlong\nb\n", 2).via(lines.supervised(supervision.clone())).to_vec());
    assert_eq!((frames.unwrap(), supervision.dropped()), (vec!["a".into(), "b".into()], 1));
}

#[test]
fn every_codec_round_trips_at_any_level() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise = Vec::from_iter((0..200_000).map(|_| random.u8(..)));
    for codec in [Compression::Gzip, Compression::Zstd, Compression::Bzip2, Compression::Lz4] {
        for (compress, input, size) in [
            (codec.compress(), &noise[..], 1 << 20),
            (codec.compress_at(-5), &noise[..], 999),
            (codec.compress_at(11), &noise[..9], 1),
            (codec.compress(), &[][..], 1),
        ] {
            let packed = block_on(chunks(input, size).via(compress).to_vec()).unwrap().concat();
            let unpacked =
                block_on(chunks(&packed, 4096).via(Compression::decompress_any()).to_vec()).unwrap();
            assert!(packed != input && unpacked.concat() == input, "{codec:?} in chunks of {size}");
        }
    }
}

#[test]
fn gzip_is_read_by_another_decoder() {
    let packed =
        block_on(chunks(b"some text", 2).via(Compression::Gzip.compress()).to_vec()).unwrap().concat();
    let mut text = String::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    assert_eq!(text, "some text");
}
