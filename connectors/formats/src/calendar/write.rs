//! Writing a time by a pattern.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::{Item, OffsetStyle, Part, TimePattern};

struct Moment<'a> {
    local: DateTime,
    offset: Offset,
    zone: &'a TimeZone,
}

impl TimePattern {
    /// Appends `time` as it reads in `zone`.
    pub fn write(&self, time: Timestamp, zone: &TimeZone, output: &mut String) {
        let offset = zone.to_offset(time);
        Moment { local: offset.to_datetime(time), offset, zone }.write(&self.items, output);
    }
}

impl Moment<'_> {
    fn write(&self, items: &[Item], output: &mut String) {
        for item in items {
            match *item {
                Item::Text(character) => output.push(character),
                Item::Number(part, width) => number(self.part(part), width, output),
                Item::ShortYear => number(self.part(Part::Year).rem_euclid(100), 2, output),
                Item::Fraction(digits) => {
                    number(self.part(Part::Nanosecond) / 10i32.pow(9 - digits as u32), digits, output);
                }
                Item::Name(part, names, letters) => {
                    output.extend(names[self.part(part) as usize - 1].chars().take(letters));
                }
                Item::Offset(style) => self.offset(style, output),
                Item::Zone => match self.zone.iana_name() {
                    Some(name) => output.push_str(name),
                    None => self.offset(OffsetStyle { letters: 3, has_z: true }, output),
                },
                Item::Optional(ref items) => self.write(items, output),
            }
        }
    }

    fn part(&self, part: Part) -> i32 {
        let (local, hour) = (self.local, i32::from(self.local.hour()));
        match part {
            Part::Year => local.year().into(),
            Part::Quarter => (i32::from(local.month()) + 2) / 3,
            Part::Month => local.month().into(),
            Part::Day => local.day().into(),
            Part::DayOfYear => local.day_of_year().into(),
            Part::Weekday => local.weekday().to_monday_one_offset().into(),
            Part::Half => hour / 12 + 1,
            Part::Hour => hour,
            Part::HourFromOne => (hour + 23) % 24 + 1,
            Part::HourOfHalf => hour % 12,
            Part::HourOfHalfFromOne => (hour + 11) % 12 + 1,
            Part::Minute => local.minute().into(),
            Part::Second => local.second().into(),
            Part::Nanosecond => local.subsec_nanosecond(),
        }
    }

    fn offset(&self, OffsetStyle { letters, has_z }: OffsetStyle, output: &mut String) {
        let minutes = self.offset.seconds() / 60;
        if minutes == 0 && has_z {
            return output.push('Z');
        }
        output.push(if minutes < 0 { '-' } else { '+' });
        number(minutes.abs() / 60, 2, output);
        if letters > 1 || minutes % 60 != 0 {
            output.extend((letters == 3).then_some(':'));
            number(minutes.abs() % 60, 2, output);
        }
    }
}

#[inline]
fn number(value: i32, width: usize, output: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    output.extend((value < 0).then_some('-'));
    output.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    output.push_str(digits);
}
