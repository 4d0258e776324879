//! Showing a scanner each record in one piece, wherever the chunks end.

use bytes::Buf;
use sluicebox_record::{Decoded, Position, Rejection};

use super::{Input, Reader, Records, Step};

/// What is joined to an unfinished record at a time: as much as it has already, within these bounds.
const SMALLEST_PIECE: usize = 1 << 10;
const LARGEST_PIECE: usize = 1 << 20;
/// An unfinished record up to this size needs no reservation.
const FREE: usize = 32 << 10;

/// Reads records that lie wholly in its window, and leaves an unfinished one there.
pub(crate) trait Scanner: 'static {
    /// Like [`Reader::step`], except that it may hold records back when it needs input. It bounds what
    /// it leaves in the window, and does not look through that again.
    fn scan(&mut self, window: &mut Input) -> Result<Step<Decoded>, Rejection>;

    /// The records held back.
    fn flush(&mut self) -> Option<Decoded>;

    /// Where the first record that has not been read starts.
    fn position(&self) -> Position;

    fn into_reader(self) -> Records
    where
        Self: Sized,
    {
        let window = Input::default();
        Box::new(Bridge { scanner: self, window, shown: 0, hungry: true, memory: [FREE, 0] })
    }
}

/// The window is the chunk itself. Only the bytes around a record that spans chunks are copied.
struct Bridge<S> {
    scanner: S,
    window: Input,
    /// How much of the input's start has been put at the window's end.
    shown: usize,
    hungry: bool,
    /// The window's and the scanner's.
    memory: [usize; 2],
}

impl<S: Scanner> Bridge<S> {
    /// Puts more in the window, or gives the step that has to come first.
    fn feed(&mut self, input: &mut Input) -> Option<Step<Decoded>> {
        let (left, unseen) = (self.window.bytes.len(), input.bytes.len() - self.shown);
        if unseen == 0 {
            (input.bytes, self.shown) = Default::default();
            if !input.ended || self.window.ended {
                return Some(self.scanner.flush().map_or(Step::NeedInput, Step::Emit));
            }
            self.window.ended = true;
        } else if left <= self.shown {
            input.bytes.advance(self.shown - left);
            self.shown = input.bytes.len().min(left + LARGEST_PIECE);
            self.window.bytes = input.bytes.slice(..self.shown);
        } else {
            let piece = unseen.min(left.clamp(SMALLEST_PIECE, LARGEST_PIECE));
            if left + piece > self.memory[0] {
                self.memory[0] = (left + piece) * 5 / 4;
                return Some(Step::NeedMemory(self.memory.iter().sum(), "a long record"));
            }
            self.window.append(input.bytes.slice(self.shown..self.shown + piece));
            self.shown += piece;
        }
        None
    }
}

impl<S: Scanner> Reader for Bridge<S> {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        loop {
            if self.hungry
                && let Some(step) = self.feed(input)
            {
                return Ok(step);
            }
            let step = self.scanner.scan(&mut self.window)?;
            self.hungry = matches!(step, Step::NeedInput);
            match step {
                Step::NeedInput => {}
                Step::NeedMemory(bytes, purpose) => {
                    self.memory[1] = bytes;
                    return Ok(Step::NeedMemory(self.memory.iter().sum(), purpose));
                }
                step => return Ok(step),
            }
        }
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        let position = rejection.position.unwrap_or(self.scanner.position());
        Ok(Err(rejection.at(position)))
    }
}
