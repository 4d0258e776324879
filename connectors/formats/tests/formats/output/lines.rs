use std::io::Read;

use proptest::prelude::*;
use sluicebox_formats::{Decode, OutputCodec};

use super::*;
use crate::support::seeded;

const CSV: OutputFormat = OutputFormat::Csv { header: true, excel: false, quote_all: false };

fn text(settings: OutputSettings, values: &[&str]) -> String {
    String::from_utf8(file(settings, values)).unwrap()
}

fn decoded(decode: Decode) -> OutputSettings {
    OutputSettings { decode, ..OutputSettings::default() }
}

#[test]
fn json_passes_as_it_is_and_other_text_becomes_a_string() {
    let values = [r#" {"a": 1.50} "#, "{\r\"a b\": [1,\n 2]}", "[1, 2]\n", "{\"a\":1", "two\nlines", "", "7"];
    let expected =
        [r#" {"a": 1.50} "#, r#"{"a b":[1,2]}"#, "[1, 2]", r#""{\"a\":1""#, r#""two\nlines""#, r#""""#, "7"];
    assert_eq!(text(decoded(Decode::Auto), &values), expected.join("\n") + "\n");
    assert_eq!(text(decoded(Decode::String), &["7"]), "\"7\"\n");
    assert_eq!(file(decoded(Decode::Bytes), &[b"\xFF"]), b"\"/w==\"\n");
    assert_eq!(causes(&rows(decoded(Decode::Json), &["1", "one"])), [Cause::Malformed]);
}

#[test]
fn what_a_format_has_no_place_for_is_rejected_or_counted() {
    let values = [&b"\"\xFF\""[..], b"a\nb", b"a\rb", TOMBSTONE.as_bytes(), b""];
    let [json, text, bytes] =
        [OutputFormat::Json, OutputFormat::Text, OutputFormat::Bytes].map(|it| rows(settings(it), &values));

    assert_eq!(causes(&json), [Cause::InvalidEncoding]);
    assert!(["`envelope`", "`bytes`"].iter().all(|fix| json.rejections[0].message.contains(fix)));
    assert_eq!(causes(&text), [Cause::RecordRefused; 2]);
    assert_eq!(text.groups[0].rows, b"\"\xFF\"\n\n");
    assert_eq!(Vec::from_iter(bytes.groups[0].ends.iter().map(|row| row.end)), [3, 6, 9, 9]);
    assert_eq!([json.tombstones, text.tombstones, bytes.tombstones], [1; 3]);
}

#[test]
fn every_codec_reads_back_across_blocks() {
    use OutputCodec::*;
    let values = Vec::from_iter((0..300).map(|number| format!(r#"{{"n":{number},"text":"again"}}"#)));
    for (format, codecs) in [
        (OutputFormat::Json, [None, Gzip, Zstd, Lz4, Snappy, Bzip2, Xz].as_slice()),
        (OutputFormat::Avro, &[None, Deflate, Zstd, Snappy, Bzip2, Xz]),
        (OutputFormat::Parquet, &[None, Gzip, Zstd, Snappy, Lz4, Brotli]),
    ] {
        let sizes = Vec::from_iter(codecs.iter().map(|&codec| {
            let rows = rows(OutputSettings { codec: Some(codec), ..settings(format) }, &values);
            let file = files(&rows.groups[0], 200).remove(0);
            assert_eq!(texts(&file), values, "{format:?} with {codec:?}");
            file.len()
        }));
        assert!(sizes[1..].iter().all(|&size| size < sizes[0]), "{format:?}: {sizes:?}");
    }
    for (codec, level) in [(Brotli, Option::None), (Gzip, Some(10)), (Snappy, Some(1))] {
        assert!(Output::new(OutputSettings { codec: Some(codec), level, ..Default::default() }).is_err());
    }
}

#[test]
fn zstd_gives_up_far_matches_only_while_that_makes_no_block_larger() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut lines = |count| {
        let line = |_| {
            let (id, user) = (random.u128(..), random.u64(..));
            format!("{{\"id\":\"{id:032x}\",\"message\":\"request completed\",\"user\":\"{user:016x}\"}}\n")
        };
        String::from_iter((0..count).map(line))
    };
    let ids = [(); 3].map(|()| lines(8000));
    let far_repeats = lines(2000).repeat(4);
    let zstd = OutputSettings { codec: Some(OutputCodec::Zstd), ..OutputSettings::default() };
    let kind = rows(zstd, &["1"]).groups.remove(0).kind;
    let against_usual = |blocks: [&String; 3]| {
        let (mut encoder, mut file, mut start) = (kind.encoder(), Vec::new(), 0);
        for block in blocks {
            start = file.len();
            assert!(encoder.block(block.as_bytes(), 8000, &mut file));
        }
        assert!(
            zstd::decode_all(&file[..]).unwrap() == String::from_iter(blocks.map(String::as_str)).as_bytes()
        );
        let checksum = 4;
        (file.len() - start - checksum).cmp(&zstd::bulk::compress(blocks[2].as_bytes(), 1).unwrap().len())
    };
    assert!(against_usual(ids.each_ref()).is_lt());
    assert!(against_usual([&far_repeats; 3]).is_eq());
}

#[test]
fn gzip_is_one_member_however_many_blocks_it_has() {
    let rows =
        rows(OutputSettings { codec: Some(OutputCodec::Gzip), ..Default::default() }, &["1", "2", "3"]);
    let mut text = String::new();
    flate2::read::GzDecoder::new(&files(&rows.groups[0], 1)[0][..]).read_to_string(&mut text).unwrap();
    assert_eq!((&*text, rows.groups[0].kind.extension()), ("1\n2\n3\n", ".json.gz"));
}

#[test]
fn a_new_csv_column_is_appended_in_a_new_file() {
    let values = [r#"{"b":1.50,"a":{"x": [1]}}"#, r#"{"a":"","b":null}"#, r#"{"c":true}"#, r#"{"b":2}"#];
    let written = |format| {
        let files = files(&rows(settings(format), &values).groups[0], 1);
        Vec::from_iter(files.into_iter().map(|file| String::from_utf8(file).unwrap()))
    };
    assert_eq!(written(CSV), ["b,a\n1.50,\"{\"\"x\"\": [1]}\"\n,\"\"\n", "b,a,c\n,,true\n2,,\n"]);
    assert_eq!(
        written(OutputFormat::Csv { header: false, excel: false, quote_all: false })[1],
        ",,true\n2,,\n"
    );

    let select = ["value.c", "value.b"].map(|field| field.parse().unwrap()).into();
    assert_eq!(text(OutputSettings { select, ..settings(CSV) }, &values[..1]), "c,b\n,1.50\n");
}

#[test]
fn only_the_excel_flavour_keeps_formulas_as_text() {
    let values = [r#"{"=a":"=1+1","b":-5,"c":"-2+3","d":"@x"}"#];
    assert_eq!(text(settings(CSV), &values), "=a,b,c,d\n=1+1,-5,-2+3,@x\n");
    let excel = text(settings(OutputFormat::Csv { header: true, excel: true, quote_all: false }), &values);
    assert_eq!(excel, "\u{FEFF}\"'=a\",b,c,d\r\n\"'=1+1\",-5,\"'-2+3\",\"'@x\"\r\n");
}

fn csv_cells(mut file: &[u8]) -> Vec<String> {
    let (mut reader, mut cells, mut cell) = (csv_core::Reader::new(), Vec::new(), [0; 100]);
    while let (csv_core::ReadFieldResult::Field { .. }, read, written) = reader.read_field(file, &mut cell) {
        cells.push(String::from_utf8(cell[..written].to_vec()).unwrap());
        file = &file[read..];
    }
    cells
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn another_parser_reads_the_exact_cells(cells in prop::collection::vec("[a,\"\r\n =\u{FEFF}é]{0,4}", 1..9)) {
        let values = Vec::from_iter(cells.iter().map(|cell| serde_json::json!({ "a": cell }).to_string()));
        let file = file(settings(OutputFormat::Csv { header: false, excel: false, quote_all: false }), &values);
        prop_assert_eq!(csv_cells(&file), cells);
    }
}
