//! The events in the messages of a CloudWatch Logs subscription.

use bytes::Bytes;
use memchr::{memchr, memchr_iter};
use sluicebox_record::{BatchBuilder, Cause, Decoded, Position, RecordBatch, Rejection};

use super::cursor::{Cursor, Kind, SyntaxError};
use super::output::{compact, compact_length};
use super::reader::JsonReader;
use super::recovery::invalid_encoding;
use crate::reader::{Input, Limit, Reader, Step};

/// The members of a message that each of its events gets.
const SHARED: [&str; 4] = ["owner", "logGroup", "logStream", "subscriptionFilters"];
/// Far above what CloudWatch allows for any of them.
const LONGEST_SHARED: usize = 16 << 10;

/// A message is held whole, as the shared members may follow its events.
pub(super) struct CloudWatchLogs {
    reader: JsonReader,
    limit: Limit,
    messages: RecordBatch,
    /// The index of the message being read.
    current: usize,
    events: Option<Events>,
    /// The current message's shared members, each after a comma.
    shared: Vec<u8>,
    output: BatchBuilder,
    /// What goes out after the batch in `output`.
    rejection: Option<Rejection>,
    /// What is declared for the messages, and for the copy of a large event.
    memory: [usize; 2],
}

/// The place in a message's array of events.
#[derive(Clone, Copy, Default)]
struct Events {
    /// The offset of the bracket or comma before the next event, or of the closing bracket.
    at: usize,
    /// The line breaks before that.
    lines: u64,
    /// Whether the message has any.
    broken: bool,
    /// Whether all of the message is UTF-8, so that no event needs a check of its own.
    is_utf8: bool,
}

enum Message {
    Data { events: usize },
    Control,
    Unknown,
}

impl Reader for CloudWatchLogs {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        while self.current < self.messages.len() && self.rejection.is_none() && !self.output.is_full() {
            match self.events {
                None => self.open_message(),
                Some(events) => {
                    if let Some(bytes) = self.read_events(events) {
                        return Ok(self.need_memory(1, bytes, "a long log event"));
                    }
                }
            }
        }
        if let Some(element) = self
            .output
            .take()
            .map(RecordBatch::with_valid_json)
            .map(Ok)
            .or_else(|| self.rejection.take().map(Err))
        {
            return Ok(Step::Emit(element));
        }
        (self.messages, self.current) = (no_messages(), 0);
        Ok(match self.reader.step(input)? {
            Step::Emit(Ok(messages)) => {
                (0..messages.skipped()).for_each(|_| self.output.skip());
                self.messages = messages;
                Step::Yield
            }
            Step::NeedMemory(bytes, purpose) => self.need_memory(0, bytes, purpose),
            step => step,
        })
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        if self.current == self.messages.len() {
            return self.reader.reject(rejection);
        }
        let Events { at, lines, .. } = self.events.unwrap_or_default();
        Ok(Err(rejection.at(after(self.messages.position(self.current), lines, at))))
    }
}

impl CloudWatchLogs {
    pub(super) fn new(limit: Limit) -> Self {
        Self {
            reader: JsonReader::verbatim(limit.of_memory()),
            limit,
            messages: no_messages(),
            current: 0,
            events: None,
            shared: Vec::new(),
            output: BatchBuilder::default(),
            rejection: None,
            memory: [0; 2],
        }
    }

    fn need_memory(&mut self, side: usize, bytes: usize, purpose: &'static str) -> Step<Decoded> {
        self.memory[side] = bytes;
        Step::NeedMemory(self.memory.iter().sum(), purpose)
    }

    fn open_message(&mut self) {
        let message = self.messages.record(self.current);
        match describe(message, &mut self.shared) {
            Ok(Message::Data { events: at }) => {
                let broken = memchr(b'\n', message).is_some();
                let is_utf8 = simdutf8::basic::from_utf8(message).is_ok();
                self.events = Some(Events { at, lines: line_breaks(&message[..at]), broken, is_utf8 });
                return;
            }
            Ok(Message::Control) => self.output.skip(),
            Ok(Message::Unknown) | Err(_) => {
                let problem = "a JSON value is no CloudWatch Logs message with an array at `logEvents`; \
                               set `format` to \"json\" to read other JSON";
                self.rejection = Some(self.messages.reject(self.current, Cause::BadField, problem.into()));
            }
        }
        self.current += 1;
    }

    /// Goes on until the message ends or something must go out. Gives the memory that it lacks.
    fn read_events(&mut self, mut events: Events) -> Option<usize> {
        let (message, origin) = (self.messages.record(self.current), self.messages.position(self.current));
        while self.rejection.is_none() && !self.output.is_full() {
            self.events = Some(events);
            let mut cursor = Cursor::new(&message[events.at + 1..]);
            let Some(event) = (message[events.at] != b']').then(|| cursor.skip().ok()).flatten() else {
                (self.events, self.current) = (None, self.current + 1);
                return None;
            };
            let end = events.at + 1 + cursor.offset();
            let start = end - event.len();
            let lines =
                |to| events.lines + if events.broken { line_breaks(&message[events.at..to]) } else { 0 };
            let (position, copy) = (after(origin, lines(start), start), event.len() + self.shared.len());
            let size = self.shared.len() + if events.broken { compact_length(event) } else { event.len() };
            let rejection = if size > self.limit.bytes() {
                Some(self.limit.exceeded("a log event", size as u64))
            } else if copy > self.memory[1].max(BatchBuilder::BYTES) {
                return Some(copy);
            } else {
                write(&mut self.output, event, &self.shared, events).err()
            };
            match rejection {
                Some(rejection) => self.rejection = Some(rejection.at(position)),
                None => self.output.commit(position),
            }
            let at = message.len() - message[end..].trim_ascii_start().len();
            events = Events { at, lines: lines(at), ..events };
        }
        self.events = Some(events);
        None
    }
}

fn write(output: &mut BatchBuilder, event: &[u8], shared: &[u8], events: Events) -> Result<(), Rejection> {
    let with_event = |rejection: Rejection| rejection.with_data(Bytes::copy_from_slice(event));
    let [b'{', members @ .., b'}'] = event else {
        return Err(with_event(Rejection::new(Cause::Malformed, "an item of `logEvents` is no object")));
    };
    let shared = shared.get(usize::from(members.trim_ascii().is_empty())..).unwrap_or_default();
    let buffer = output.output();
    let start = buffer.len();
    buffer.reserve(event.len() + shared.len());
    buffer.extend_from_slice(&event[..event.len() - 1]);
    if events.broken {
        compact(buffer, start);
    }
    buffer.extend_from_slice(shared);
    buffer.push(b'}');
    if !events.is_utf8 && simdutf8::basic::from_utf8(output.pending()).is_err() {
        output.abandon();
        return Err(with_event(invalid_encoding()));
    }
    Ok(())
}

/// Also writes the message's members that are [`SHARED`].
fn describe(message: &[u8], shared: &mut Vec<u8>) -> Result<Message, SyntaxError> {
    let (mut cursor, mut values) = (Cursor::new(message), [None; SHARED.len()]);
    let (mut kind, mut events) = (None, None);
    cursor.enter_object()?;
    while let Some(key) = cursor.next_key()? {
        if key.is(b"logEvents") && cursor.peek()? == Kind::Array {
            events = Some(cursor.offset());
            // They come last as a rule, and then need not be passed over.
            if kind.is_some() && values.iter().all(Option::is_some) {
                break;
            }
        }
        let value = cursor.skip()?;
        if key.is(b"messageType") {
            kind = Some(value);
        } else if let Some(index) = SHARED.iter().position(|name| key.is(name.as_bytes())) {
            values[index] = Some(value);
        }
    }
    if kind == Some(b"\"CONTROL_MESSAGE\"") {
        return Ok(Message::Control);
    }
    if values.iter().flatten().any(|value| value.len() > LONGEST_SHARED) {
        return Ok(Message::Unknown);
    }
    shared.clear();
    for (name, value) in SHARED.iter().zip(values).filter_map(|(name, value)| Some((name, value?))) {
        [b",\"", name.as_bytes(), b"\":", value].iter().for_each(|part| shared.extend_from_slice(part));
    }
    compact(shared, 0);
    Ok(events.map_or(Message::Unknown, |events| Message::Data { events }))
}

fn no_messages() -> RecordBatch {
    RecordBatch::new(Bytes::new(), Vec::new(), Position::START, 0)
}

fn line_breaks(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

fn after(origin: Position, lines: u64, bytes: usize) -> Position {
    Position { line: origin.line + lines, offset: origin.offset + bytes as u64 }
}
