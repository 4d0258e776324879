//! Reading a time by a pattern.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

use super::{Item, OffsetStyle, Part, TimePattern, zone};

const PARTS: usize = Part::Nanosecond as usize + 1;

/// What has been read, and the text after it.
#[derive(Clone, Default)]
struct Reading<'a> {
    rest: &'a str,
    parts: [Option<i32>; PARTS],
    offset: Option<Offset>,
    zone: Option<TimeZone>,
}

impl TimePattern {
    /// The time that all of `text` spells. It is in UTC unless the text says otherwise, and the parts
    /// that it lacks are those of the start of 1970.
    pub fn read(&self, text: &str) -> Option<Timestamp> {
        let mut reading = Reading { rest: text, ..Reading::default() };
        reading.items(&self.items).filter(|()| reading.rest.is_empty())?;
        let local = reading.date()?.to_datetime(reading.time()?);
        match (reading.offset, reading.zone) {
            (None, Some(zone)) => zone.to_timestamp(local).ok(),
            (offset, _) => offset.unwrap_or(Offset::UTC).to_timestamp(local).ok(),
        }
    }
}

impl Reading<'_> {
    fn items(&mut self, items: &[Item]) -> Option<()> {
        items.iter().try_for_each(|item| self.item(item))
    }

    fn item(&mut self, item: &Item) -> Option<()> {
        match *item {
            Item::Text(character) => self.rest = self.rest.strip_prefix(character)?,
            Item::Number(part, width) => {
                self.parts[part as usize] = Some(self.digits(width, width.max(most_digits(part)))?);
            }
            Item::ShortYear => self.parts[Part::Year as usize] = Some(2000 + self.digits(2, 2)?),
            Item::Fraction(digits) => {
                let nanoseconds = self.digits(digits, digits)? * 10i32.pow(9 - digits as u32);
                self.parts[Part::Nanosecond as usize] = Some(nanoseconds);
            }
            Item::Name(part, names, letters) => {
                let mut names = names.iter().map(|name| &name[..name.len().min(letters)]);
                let place = names.position(|name| self.takes(name))?;
                self.parts[part as usize] = Some(place as i32 + 1);
            }
            Item::Offset(style) => self.offset = Some(self.offset(style)?),
            Item::Zone => self.zone = Some(self.zone()?),
            Item::Optional(ref items) => {
                let mut attempt = self.clone();
                if attempt.items(items).is_some() {
                    *self = attempt;
                }
            }
        }
        Some(())
    }

    fn takes(&mut self, word: &str) -> bool {
        let found =
            self.rest.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.inspect(|(_, rest)| self.rest = rest).is_some()
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<i32> {
        let count = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(count);
        let number = digits.parse().ok().filter(|_| count >= fewest)?;
        self.rest = rest;
        Some(number)
    }

    fn offset(&mut self, OffsetStyle { letters, has_z }: OffsetStyle) -> Option<Offset> {
        if has_z && self.takes("Z") {
            return Some(Offset::UTC);
        }
        let sign = if self.takes("+") { 1 } else { self.takes("-").then_some(-1)? };
        let hours = self.digits(2, 2)?;
        let minutes = match letters {
            1 => self.digits(2, 2).unwrap_or(0),
            2 => self.digits(2, 2)?,
            _ => self.takes(":").then(|| self.digits(2, 2))??,
        };
        Offset::from_seconds(sign * (hours * 60 + minutes) * 60).ok().filter(|_| minutes < 60)
    }

    fn zone(&mut self) -> Option<TimeZone> {
        let ends = |it: char| !it.is_ascii_alphanumeric() && !"/_+-:".contains(it);
        let name;
        (name, self.rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        zone(Some(name).filter(|name| *name != "Z")).ok()
    }

    fn part<T: TryFrom<i32>>(&self, part: Part, otherwise: i32) -> Option<T> {
        self.parts[part as usize].unwrap_or(otherwise).try_into().ok()
    }

    fn date(&self) -> Option<Date> {
        let first_month = self.part::<i32>(Part::Quarter, 1)? * 3 - 2;
        let (year, month) = (self.part(Part::Year, 1970)?, self.part(Part::Month, first_month)?);
        let date = Date::new(year, month, self.part(Part::Day, 1)?).ok()?;
        match self.parts[Part::DayOfYear as usize] {
            Some(day) => date.with().day_of_year(day.try_into().ok()?).build().ok(),
            None => Some(date),
        }
    }

    fn time(&self) -> Option<Time> {
        let get = |part: Part| self.parts[part as usize];
        let afternoon = if get(Part::Half) == Some(2) { 12 } else { 0 };
        let hour = match [Part::HourFromOne, Part::HourOfHalf, Part::HourOfHalfFromOne].map(get) {
            [None, None, None] => 0,
            [Some(hour @ 1..=24), ..] => hour % 24,
            [_, Some(hour @ 0..=11), _] | [.., Some(hour @ 1..=12)] => hour % 12 + afternoon,
            _ => return None,
        };
        let (minute, second) = (self.part(Part::Minute, 0)?, self.part(Part::Second, 0)?);
        Time::new(self.part(Part::Hour, hour)?, minute, second, self.part(Part::Nanosecond, 0)?).ok()
    }
}

fn most_digits(part: Part) -> usize {
    match part {
        Part::Quarter => 1,
        Part::DayOfYear => 3,
        Part::Year => 4,
        Part::Nanosecond => 9,
        _ => 2,
    }
}
