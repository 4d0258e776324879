//! Lines, tables, encodings, text modes and logs.

use anyhow::Result;
use sluicebox_formats::{CsvOptions, Format, LogFormat, ReadSettings, TextMode};

use crate::reading::Reading;
use crate::{Target, models};

pub fn lines() -> Result<Target> {
    let seeds = ["one\r\n\ntwo\n  \nlast", "\u{FEFF}é\n"];
    Ok(Reading::of([Format::Lines]).modelled_by(models::lines).seeded(&seeds))
}

pub fn csv() -> Result<Target> {
    let options = [
        CsvOptions::default(),
        CsvOptions::tsv(),
        CsvOptions { header_line: Some(3), ..CsvOptions::default() },
        CsvOptions { columns: Some(vec!["a".into(), "b\"".into()]), ..CsvOptions::default() },
    ];
    // Enough rows to settle the dialect, so that the rest is streamed.
    let lead = "a,b\n".to_owned() + &"1,2\n".repeat(130);
    Ok(Reading::of(options.map(Format::Csv)).led_by(lead).giving_json().seeded(&[
        "name,note\r\nAda,\"two\r\nlines, \"\"quoted\"\"\"\r\n,\r\nshort\r\n1,2,3\r\n\"open",
        "\u{FEFF}Sales 2026\n\ncity;;city\nOslo;1,5;é\\\nBergen;\"\";x\n",
        "sep=|\na|b\n1|5\" nail\n",
        "a\tb\r1\t2\r",
    ]))
}

pub fn encodings() -> Result<Target> {
    let mut variants = Vec::new();
    for label in
        [None, Some("utf-8"), Some("windows-1252"), Some("utf-16be"), Some("shift_jis"), Some("gb18030")]
    {
        let encoding = label.map(str::parse).transpose()?;
        let formats = [Format::Lines, Format::Csv(CsvOptions::default()), Format::Json(None)];
        variants.extend(formats.map(|format| ReadSettings { encoding, ..format.into() }));
    }
    let text = "\u{FEFF}a,b\r\n".to_owned() + &"é,\u{1F600}\n{\"a\":1}\n".repeat(16);
    let units = || text.encode_utf16();
    Ok(Reading::of(variants).seeded(&[
        Vec::from_iter(units().flat_map(u16::to_le_bytes)),
        Vec::from_iter(units().skip(1).flat_map(u16::to_be_bytes)),
        b"a,b\n\x93\xFA\x96\x7B,\xE9\n\x81\x30\x81\x30,\x81".to_vec(),
    ]))
}

pub fn regex() -> Result<Target> {
    let patterns = [r"\d+ (INFO|WARN) .*".parse()?, "a|é*".parse()?];
    let formats = patterns.map(|pattern| Format::Text(TextMode::Regex(pattern)));
    Ok(Reading::of(formats).seeded(&["1 INFO up\r\nnoise\n\n22 WARN é\na\néé"]))
}

pub fn start_end_line() -> Result<Target> {
    let markers = [("BEGIN", "END", false), ("BEGIN", "END", true), ("Begin", "", true), ("É", "É", false)];
    let formats = markers.map(|(start, end, lenient)| {
        let (start, end) = (start.into(), end.into());
        Format::Text(TextMode::StartEndLine { start, end, trim: lenient, last_end_missing: lenient })
    });
    Ok(Reading::of(formats).seeded(&["noise\nbegin\r\n a \nBEGIN\n\nend\né\nb\nÉ\nBEGIN\nopen"]))
}

pub fn start_end_tag() -> Result<Target> {
    let tags = [("<r>", "</r>"), ("<r", "/>"), ("aab", "aba"), ("|", "|")];
    let formats =
        tags.map(|(start, end)| Format::Text(TextMode::StartEndTag { start: start.into(), end: end.into() }));
    let seeds = ["<all>\n<r>1\r\n<r>é</r><r a=\"2\"/>\n<r>open", "aaab aaba |1| |"];
    Ok(Reading::of(formats).modelled_by(models::tagged).seeded(&seeds))
}

fn log(format: LogFormat, seeds: &[&str]) -> Result<Target> {
    Ok(Reading::of([Format::Log(format)]).giving_json().seeded(seeds))
}

pub fn alb() -> Result<Target> {
    let line = concat!(
        "https 2026-01-01T00:00:00.000001Z app/shop/1a 192.0.2.1:4000 [2001:db8::1]:80 0.001 0.020 -1 200 - 10 20 ",
        r#""GET https://shop.example:443/a?b=\"c\" HTTP/1.1" "agent \x22 1.0" CIPHER TLSv1.3 arn:group "Root=1-a" "#,
        r#""shop.example" "arn:cert" 1 2026-01-01T00:00:00.000000Z "forward" "-" "-" "192.0.2.2:80" "200" "-" "-" TID_1"#,
        "\n",
    );
    log(LogFormat::Alb, &[line])
}

pub fn vpc_flow() -> Result<Target> {
    let header = "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end \
                  action log-status\n";
    let rows = "2 012345678901 eni-1 192.0.2.1 192.0.2.2 4000 443 6 3 180 1767225600 1767225660 ACCEPT OK\n\
                2 012345678901 eni-1 - - - - - - - 1767225600 1767225660 - NODATA\n";
    log(LogFormat::VpcFlow, &[&[header, rows].concat(), rows, "tcp-flags vpc-id\n19 vpc-1\n"])
}

pub fn cloudfront() -> Result<Target> {
    let file = "#Version: 1.0\n#Fields: date time sc-bytes c-ip cs(User-Agent) cs-uri-query time-taken\n\
                2026-01-01\t00:00:00\t512\t192.0.2.1\tagent%201.0%2522\t-\t0.002\n";
    log(LogFormat::CloudFront, &[file])
}

pub fn s3_access() -> Result<Target> {
    let line = concat!(
        "0a1b drops [01/Jan/2026:00:00:00 +0000] 192.0.2.1 arn:user 3E5 REST.GET.OBJECT a%2520b.log ",
        r#""GET /drops/a%20b.log HTTP/1.1" 200 - 113 113 7 - "-" "agent "1.0"" - aG9zdA== SigV4 CIPHER AuthHeader "#,
        "drops.example TLSv1.3 - Yes\n",
    );
    log(LogFormat::S3Access, &[line])
}
