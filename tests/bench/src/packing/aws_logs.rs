//! An event as one of AWS's logs has it, with its id in some field.

use std::io::Write;

use anyhow::{Result, anyhow, bail};
use sluicebox_harness::logs::Shape;

use super::Layout;

const AGENT: &str = "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0";
const CIPHER: &str = "ECDHE-RSA-AES128-GCM-SHA256";

pub fn write(layout: Layout, object: u32, number: u32, out: &mut Vec<u8>) -> Result<()> {
    let mut row = Vec::with_capacity(256);
    Shape::CsvRow.write(object, number, &mut row);
    let cells = Vec::from_iter(str::from_utf8(&row)?.split(','));
    let [id, time, level, service, trace, span, method, path, status, size, user, _] =
        cells.try_into().map_err(|_| anyhow!("an event has other fields"))?;
    let (host, port, clock) = (number % 251, 1024 + number % 60_000, &time[11..19]);
    match layout {
        Layout::Alb => write!(
            out,
            "https {time} app/{service}/50dc6c495c0c9188 192.0.2.{host}:{port} 10.0.0.1:80 0.001 0.{size} 0.000 \
             {status} {status} 34 {size} \"{method} https://example.com:443{path} HTTP/1.1\" \"{AGENT}\" {CIPHER} \
             TLSv1.2 arn:aws:elasticloadbalancing:us-east-2:123456789012:targetgroup/{service}/73e2d6bc24d8a067 \
             \"Root=1-{trace}\" \"example.com\" \"-\" 1 {time} \"forward\" \"-\" \"-\" \"10.0.0.1:80\" \"{status}\" \
             \"-\" \"-\" TID_{id}"
        ),
        Layout::VpcFlow => write!(
            out,
            "2 123456789010 eni-{id} 192.0.2.{host} 10.0.0.1 {port} 443 6 {status} {size} 1767225600 1767225660 \
             ACCEPT OK"
        ),
        Layout::CloudFront => write!(
            out,
            "2026-01-01\t{clock}\tLAX1\t{size}\t192.0.2.{host}\t{method}\td111111abcdef8.cloudfront.net\t{path}\t\
             {status}\t-\tMozilla/5.0%20(X11;%20Linux%20x86_64)\tuser={user}\t-\tHit\t{id}{trace}\texample.com\t\
             https\t23\t0.{size}\t-\tTLSv1.2\t{CIPHER}\tHit\tHTTP/2.0\t-\t-\t{port}\t0.001\tHit\ttext/html\t{size}\t-\t-"
        ),
        Layout::S3Access => write!(
            out,
            "79a59df900b949e55d96a1e698fbaced {service} [01/Jan/2026:{clock} +0000] 192.0.2.{host} {user} {id} \
             REST.{method}.OBJECT {path} \"{method} {path} HTTP/1.1\" {status} - {size} {size} 7 6 \"-\" \"{AGENT}\" - \
             {trace}{span} SigV4 {CIPHER} AuthHeader {service}.s3.amazonaws.com TLSv1.2 - -"
        ),
        Layout::CloudWatch => write!(
            out,
            r#"{{"id":"{id}","timestamp":1767225600{size},"message":"{time} {level} {trace} {method} {path} {status} user=\"{user}\""}}"#
        ),
        _ => bail!("{layout:?} is no log"),
    }?;
    Ok(())
}
