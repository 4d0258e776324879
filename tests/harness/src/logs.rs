//! Generated logs: JSON lines of about 300 bytes that gzip about 5:1.
//!
//! A line is a pure function of its object's number and its own, and opens with both. So no two
//! are alike, and a reader can check every byte without keeping what was written. The same events
//! come in other [`Shape`]s too.

use std::io::Write;
use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use flate2::Compression;
use flate2::write::GzEncoder;

/// The names of an event's fields, in order.
pub const FIELDS: [&str; 12] = [
    "id",
    "time",
    "level",
    "service",
    "trace_id",
    "span_id",
    "method",
    "path",
    "status",
    "duration_ms",
    "user",
    "message",
];

/// The values of `service`.
pub const SERVICES: [&str; 4] = ["checkout", "catalog", "payments", "search"];

const OBJECT_DIGITS: usize = 6;
const LINE_DIGITS: usize = 9;
const USER_DIGITS: usize = 13;
const MESSAGE: &str = "request completed";
const EVENTS_IN_A_LONG_LINE: u32 = 163;

const LEVELS: [&str; 4] = ["INFO", "INFO", "DEBUG", "WARN"];
const METHODS: [&str; 4] = ["GET", "GET", "POST", "PUT"];
const RESOURCES: [&str; 4] = ["orders", "items", "carts", "customers"];
const STATUSES: [&str; 8] = ["200", "200", "200", "200", "201", "304", "404", "503"];

/// Lines `0..count` of object number `object` (below a million), each ending in `\n`.
pub fn lines(object: u32, count: u32) -> Vec<u8> {
    line_range(object, 0..count)
}

/// Some of the lines of an object, for one that is too large to make at once.
pub fn line_range(object: u32, numbers: Range<u32>) -> Vec<u8> {
    let mut out = Vec::with_capacity(numbers.len() * 310);
    for number in numbers {
        write_line(object, number, &mut out);
        out.push(b'\n');
    }
    out
}

/// One gzip member at the usual level, 6.
pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(6));
    encoder.write_all(plain).expect("write to memory");
    encoder.finish().expect("write to memory")
}

/// The object number and line number that a line opens with.
pub fn identify(line: &[u8]) -> Option<(u32, u32)> {
    Shape::Line.identify(line)
}

/// Appends one line, without a line end.
pub fn write_line(object: u32, number: u32, out: &mut Vec<u8>) {
    Shape::Line.write(object, number, out);
}

/// Whether the field with this name holds a whole number. All others hold text.
pub fn is_number(field: &str) -> bool {
    matches!(field, "status" | "duration_ms")
}

/// The value of a line's `user`.
pub fn user(line: &[u8]) -> Option<&[u8]> {
    let [.., before_message, closing] = Shape::Line.layout();
    let end = line.len().checked_sub(before_message.len() + MESSAGE.len() + closing.len())?;
    line.get(end.checked_sub(USER_DIGITS)?..end)
}

/// How an event is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A JSON object.
    Line,
    /// A JSON object whose numbers are strings too, which is what a CSV row becomes.
    Strings,
    /// Cells between commas, the last in quotes.
    CsvRow,
    /// An `<event>` with an element for each field.
    Xml,
    /// A JSON object of 50 bytes: an id and a user.
    Short,
    /// A JSON object of 50 KB: an id and an array of events.
    Long,
}

/// The text before each field, and after the last.
type Layout = [String; FIELDS.len() + 1];

impl Shape {
    /// Appends one record, without a line end.
    pub fn write(self, object: u32, number: u32, out: &mut Vec<u8>) {
        let mut rng = Rng::with_seed(u64::from(object) << 32 | u64::from(number));
        let (mut line, layout) = (Line(out), self.layout());
        line.text(&layout[0]).digits::<10>(object.into(), OBJECT_DIGITS);
        line.text("-").digits::<10>(number.into(), LINE_DIGITS);
        match self {
            Self::Short => {
                line.text(r#"","user":""#).digits::<16>(rng.u64(..), 15);
                line.text(r#""}"#);
            }
            Self::Long => {
                for index in 0..EVENTS_IN_A_LONG_LINE {
                    line.text(if index == 0 { r#"","events":["# } else { "," });
                    write_line(object, number * EVENTS_IN_A_LONG_LINE + index, line.0);
                }
                line.text("]}");
            }
            _ => line.fields_after_id(layout, number, &mut rng),
        }
    }

    /// The object number and line number that a record opens with.
    pub fn identify(self, record: &[u8]) -> Option<(u32, u32)> {
        let id = record.get(self.layout()[0].len()..)?;
        let number = |start, digits| str::from_utf8(id.get(start..start + digits)?).ok()?.parse().ok();
        Some((number(0, OBJECT_DIGITS)?, number(OBJECT_DIGITS + 1, LINE_DIGITS)?))
    }

    fn layout(self) -> &'static Layout {
        static LAYOUTS: LazyLock<[Layout; 4]> = LazyLock::new(|| {
            let json = |name: &str, quote: &str| [format!("\"{name}\":{quote}"), quote.to_owned()];
            let quote_if = |quoted: bool| if quoted { "\"" } else { "" };
            [
                layout(["{", ",", "}"], |name| json(name, quote_if(!is_number(name)))),
                layout(["{", ",", "}"], |name| json(name, "\"")),
                layout(["", ",", ""], |name| [quote_if(name == "message"); 2].map(String::from)),
                layout(["<event>", "", "</event>"], |name| [format!("<{name}>"), format!("</{name}>")]),
            ]
        });
        let [line, strings, csv_row, xml] = &*LAYOUTS;
        match self {
            Self::Line | Self::Short | Self::Long => line,
            Self::Strings => strings,
            Self::CsvRow => csv_row,
            Self::Xml => xml,
        }
    }
}

fn layout([opening, between, closing]: [&str; 3], around: impl Fn(&str) -> [String; 2]) -> Layout {
    let mut layout = Layout::default();
    for (index, name) in FIELDS.into_iter().enumerate() {
        let [before, after] = around(name);
        layout[index].extend([if index == 0 { opening } else { between }, &before]);
        layout[index + 1] = after;
    }
    layout[FIELDS.len()] += closing;
    layout
}

/// Appends without `format!`, which would cost more than the product spends on the line.
struct Line<'a>(&'a mut Vec<u8>);

impl Line<'_> {
    fn fields_after_id(&mut self, layout: &Layout, number: u32, rng: &mut Rng) {
        let [_, time, level, service, trace, span, method, path, status, duration, user, message, end] =
            layout;
        let millis = u64::from(number) * 3 + rng.u64(..3);
        self.text(time).text("2026-01-01T").digits::<10>(millis / 3_600_000 % 24, 2);
        self.text(":").digits::<10>(millis / 60_000 % 60, 2);
        self.text(":").digits::<10>(millis / 1000 % 60, 2);
        self.text(".").digits::<10>(millis % 1000, 3);
        self.text("Z").text(level).one_of(&LEVELS, rng);
        self.text(service).one_of(&SERVICES, rng);
        self.text(trace).digits::<16>(rng.u64(..), 16);
        self.digits::<16>(rng.u64(..), 16);
        self.text(span).digits::<16>(rng.u64(..), 16);
        self.text(method).one_of(&METHODS, rng);
        self.text(path).text("/api/v2/").one_of(&RESOURCES, rng);
        self.text("/").digits::<10>(rng.u64(..), 6);
        self.text(status).one_of(&STATUSES, rng);
        self.text(duration).digits::<10>(rng.u64(100..1000), 3);
        self.text(user).digits::<16>(rng.u64(..), USER_DIGITS);
        self.text(message).text(MESSAGE).text(end);
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    fn one_of(&mut self, choices: &[&str], rng: &mut Rng) {
        // Drawn as u64 so that 32-bit machines make the same lines.
        self.text(choices[rng.u64(..choices.len() as u64) as usize]);
    }

    /// The last `width` digits of `value`.
    fn digits<const BASE: u64>(&mut self, mut value: u64, width: usize) {
        let mut buffer = [0; 16];
        for digit in buffer[..width].iter_mut().rev() {
            *digit = b"0123456789abcdef"[(value % BASE) as usize];
            value /= BASE;
        }
        self.0.extend_from_slice(&buffer[..width]);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn lines_are_about_300_bytes_and_gzip_about_five_to_one() {
        let plain = lines(3, 10_000);
        let ratio = plain.len() as f64 / gzip(&plain).len() as f64;
        assert!((290..320).contains(&(plain.len() / 10_000)), "{} bytes", plain.len());
        assert!((4.7..5.3).contains(&ratio), "ratio {ratio}");
    }

    #[test]
    fn a_line_is_json_that_names_its_place() {
        let line = line_range(999_999, 17_000_000..17_000_001);
        serde_json::from_slice::<Value>(&line).unwrap();
        assert_eq!(identify(&line), Some((999_999, 17_000_000)));
    }

    fn written(shape: Shape) -> String {
        let mut record = Vec::new();
        shape.write(7, 9, &mut record);
        assert_eq!(shape.identify(&record), Some((7, 9)));
        String::from_utf8(record).unwrap()
    }

    #[test]
    fn shapes_hold_the_same_values() {
        let [line, strings] =
            [Shape::Line, Shape::Strings].map(|it| serde_json::from_str::<Value>(&written(it)).unwrap());
        let (row, xml) = (written(Shape::CsvRow), written(Shape::Xml));
        assert_eq!(row.split(',').count(), FIELDS.len());
        for (name, cell) in FIELDS.into_iter().zip(row.split(',').map(|cell| cell.trim_matches('"'))) {
            assert_eq!(line[name].to_string().trim_matches('"'), cell);
            assert_eq!(strings[name], cell);
            assert!(xml.contains(&format!("<{name}>{cell}</{name}>")));
        }
        assert_eq!(user(written(Shape::Line).as_bytes()), line["user"].as_str().map(str::as_bytes));
    }

    #[test]
    fn short_and_long_lines_are_json_of_50_bytes_and_50_kb() {
        for (shape, sizes) in [(Shape::Short, 50..51), (Shape::Long, 49_000..51_000)] {
            let line = written(shape);
            serde_json::from_str::<Value>(&line).unwrap();
            assert!(sizes.contains(&line.len()), "{} bytes", line.len());
        }
    }
}
