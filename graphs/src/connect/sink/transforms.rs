//! The transforms of Lenses that put a time in a header.

use super::keys::field;
use crate::connect::document::Table;
use crate::connect::options::{Notes, Options};
use crate::connect::remark::Remark;
use crate::connect::text::Text;

const PACKAGE: &str = "io.lenses.connect.smt.header.";
const MOST_TRANSFORMS: usize = 32;

/// The headers that the `..Headers` transforms add, their default patterns, and the unpadded ones of
/// `InsertWallclockDateTimePart`.
const PARTS: [(&str, &str, &str); 6] = [
    ("year", "yyyy", "y"),
    ("month", "MM", "M"),
    ("day", "dd", "d"),
    ("hour", "HH", "H"),
    ("minute", "mm", "m"),
    ("second", "ss", "s"),
];

struct Transform {
    class: Text,
    options: Options,
    /// The options that all of its headers have.
    common: Table,
}

/// The items of the sink's `headers`, in the order of `transforms`.
pub(super) fn headers(connector: &mut Options, notes: &mut Notes) -> Result<Vec<Table>, Remark> {
    let aliases = connector.take("transforms").map(|list| list.items()).unwrap_or_default();
    if let Some(extra) = aliases.get(MOST_TRANSFORMS) {
        return Err(extra.remark(format!("a connector has at most {MOST_TRANSFORMS} transforms")));
    }
    let mut headers = Vec::new();
    for alias in aliases {
        let prefix = format!("transforms.{}.", alias.plain()?);
        let mut options = connector.under(&prefix);
        let class = options.take("type").ok_or_else(|| alias.remark(format!("`{prefix}type` is missing")))?;
        options.refuse("predicate", "a transform applies to every record")?;
        let mut transform = Transform { class, options, common: Table::default() };
        headers.extend(transform.headers()?);
        transform.options.finish(&format!("`{}`", transform.class.class()?), notes);
    }
    for (_, setting) in connector.under("transforms.").into_values() {
        notes.add(&setting, "`transforms` does not list this transform, so it is ignored");
    }
    Ok(headers)
}

impl Transform {
    fn headers(&mut self) -> Result<Vec<Table>, Remark> {
        let class = self.class.clone();
        let name = class.plain()?.strip_prefix(PACKAGE).unwrap_or_default();
        let unrolled = name.replacen("InsertRolling", "Insert", 1);
        if unrolled != name {
            self.window(Some("m"))?;
        }
        match unrolled.as_str() {
            "TimestampConverter" => self.converted().map(|header| vec![header]),
            "InsertWallclock" => self.wallclock().map(|header| vec![header]),
            "InsertWallclockDateTimePart" if unrolled == name => self.part().map(|header| vec![header]),
            "InsertWallclockHeaders" => self.clock("wallclock").parts(),
            "InsertRecordTimestampHeaders" => self.clock("timestamp").parts(),
            "InsertFieldTimestampHeaders" => self.field()?.parts(),
            _ => Err(class.remark(format!(
                "the transform `{class}` is not supported; only those of `{PACKAGE}*` that put a time in a header are"
            ))),
        }
    }

    fn converted(&mut self) -> Result<Table, Remark> {
        self.field()?.window(None)?;
        self.zone("target.timezone");
        let target = self.required("target.type")?;
        let formats = [
            ("string", None),
            ("unix", Some("epoch")),
            ("Timestamp", Some("iso")),
            ("Date", Some("yyyy-MM-dd")),
            ("Time", Some("HH:mm:ss.SSS'Z'")),
        ];
        match target.choice(&formats)? {
            Some(format) => self.common.set("format", format, &target),
            None => {
                let pattern = self.required("format.to.pattern")?;
                self.common.copy("format", &pattern);
            }
        }
        self.named()
    }

    fn wallclock(&mut self) -> Result<Table, Remark> {
        self.clock("wallclock").zone("timezone");
        let kind = self.options.take("value.type");
        let is_epoch = kind.map(|kind| kind.choice(&[("format", false), ("epoch", true)])).transpose()?;
        match self.options.take("format") {
            _ if is_epoch == Some(true) => self.common.set("format", "epoch", &self.class),
            Some(pattern) => self.common.copy("format", &pattern),
            None => self.common.set("format", "iso-local", &self.class),
        }
        self.named()
    }

    fn part(&mut self) -> Result<Table, Remark> {
        self.clock("wallclock").zone("timezone");
        let part = self.required("date.time.part")?;
        self.common.set("format", part.choice(&PARTS.map(|(name, _, unpadded)| (name, unpadded)))?, &part);
        self.named()
    }

    fn parts(&mut self) -> Result<Vec<Table>, Remark> {
        self.zone("timezone");
        if let Some(locale) = self.options.take("locale") {
            let language = locale.plain()?.split(['_', '-']).next();
            if !language.is_some_and(|language| language.eq_ignore_ascii_case("en")) {
                return Err(locale.remark("only English is supported"));
            }
        }
        let prefix = self.options.take("header.prefix.name");
        let start = prefix.as_ref().map(Text::template).unwrap_or_default();
        let parts =
            PARTS.into_iter().map(|(name, pattern, _)| (name, pattern)).chain([("date", "yyyy-MM-dd")]);
        let header = |(name, default): (&str, &str)| {
            let mut header = Table::default();
            header.set_template("name", format!("{start}{name}"), prefix.as_ref().unwrap_or(&self.class));
            header.include(&self.common);
            match self.options.take(&format!("{name}.format")) {
                Some(pattern) => header.copy("format", &pattern),
                None => header.set("format", default, &self.class),
            }
            header
        };
        Ok(parts.map(header).collect())
    }

    fn named(&mut self) -> Result<Table, Remark> {
        let mut header = Table::default();
        header.copy("name", &self.required("header.name")?);
        header.include(&self.common);
        Ok(header)
    }

    fn clock(&mut self, time: &str) -> &mut Self {
        self.common.set("time", time, &self.class);
        self
    }

    /// Takes the time from a field.
    fn field(&mut self) -> Result<&mut Self, Remark> {
        let setting = self.options.take("field");
        let path = Vec::from_iter(
            setting.as_ref().map(Text::plain).transpose()?.into_iter().flat_map(|it| it.split('.')),
        );
        let time = match &path[..] {
            ["_timestamp"] => "timestamp".into(),
            ["_key", path @ ..] => field("key", path),
            ["_value", path @ ..] | path => field("value", path),
        };
        self.common.set("time", time, setting.as_ref().unwrap_or(&self.class));
        if let Some(patterns) = self.options.take("format.from.pattern") {
            self.common.set_template(
                "parse",
                Vec::from_iter(patterns.items().iter().map(Text::template)),
                &patterns,
            );
        }
        let units = ["seconds", "milliseconds", "microseconds", "nanoseconds"].map(|unit| (unit, unit));
        let unit = self.options.take("unix.precision").map(|unit| unit.choice(&units)).transpose()?;
        self.common.set("unit", unit.unwrap_or("milliseconds"), &self.class);
        Ok(self)
    }

    /// A header's zone is never the sink's.
    fn zone(&mut self, option: &str) {
        match self.options.take(option) {
            Some(zone) => self.common.copy("time_zone", &zone),
            None => self.common.set("time_zone", "UTC", &self.class),
        }
    }

    fn window(&mut self, default_unit: Option<&'static str>) -> Result<(), Remark> {
        let units = [("hours", Some("h")), ("minutes", Some("m")), ("seconds", Some("s")), ("none", None)];
        let unit = self.options.take("rolling.window.type").map(|it| it.choice(&units)).transpose()?;
        let setting = self.options.take("rolling.window.size");
        let Some(unit) = unit.unwrap_or(default_unit) else {
            return setting.map_or(Ok(()), |size| Err(size.remark("this needs `rolling.window.type`")));
        };
        let size = setting.as_ref().map(Text::number).transpose()?.unwrap_or(15);
        let (origin, most) = (setting.as_ref().unwrap_or(&self.class), if unit == "h" { 24 } else { 60 });
        if !(1..=most).contains(&size) {
            return Err(origin.remark(format!("expected a size from 1 to {most}")));
        }
        self.common.set("window", format!("{size}{unit}"), origin);
        Ok(())
    }

    fn required(&mut self, option: &str) -> Result<Text, Remark> {
        self.options.take(option).ok_or_else(|| self.class.remark(format!("this transform needs `{option}`")))
    }
}
