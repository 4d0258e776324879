//! Finding a row's cells.
//!
//! csv-core reads on past a stray quote without a sign, which can merge rows, and copies every byte.

use memchr::memchr2;

const BLOCK: usize = 64;
/// The delimiter of a table with one column. A line's end is recognised first.
pub(super) const NO_DELIMITER: u8 = b'\n';

/// Where a cell's text lies in its row, without the quotes around it.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub(super) start: usize,
    pub(super) end: usize,
    /// Whether it holds nothing that JSON escapes.
    pub(super) plain: bool,
    /// Whether it was in quotes, so that a quote inside is doubled.
    pub(super) quoted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum QuoteFault {
    Unclosed,
    /// Text follows the closing quote, which is at this place.
    Stray(usize),
}

/// What is known of a row so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub(super) cells: usize,
    /// The number of cells up to the last that is not empty.
    pub(super) filled: usize,
    pub(super) has_quotes: bool,
    pub(super) has_escapes: bool,
    /// The line breaks inside cells.
    pub(super) breaks: u64,
    /// The first break in the last cell that has any.
    pub(super) suspect_break: Option<usize>,
    pub(super) fault: Option<QuoteFault>,
    /// The row's length, without and with its line's end.
    pub(super) length: usize,
    pub(super) taken: usize,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    row: Row,
    /// Whether quotes are ordinary characters.
    literal: bool,
    /// All before this has been looked at.
    scanned: usize,
    cell_start: usize,
    needs_escapes: bool,
    in_quotes: bool,
    closing_quote: Option<usize>,
}

/// It is shown a row from its start again and again, each time with more, until the row is whole.
pub(super) struct Splitter {
    pub(super) delimiter: u8,
    /// The row's first cells. Those past `kept` are only counted.
    pub(super) cells: Vec<Cell>,
    kept: usize,
    progress: Option<Progress>,
}

impl Splitter {
    pub(super) fn new(delimiter: u8, kept: usize) -> Self {
        Self { delimiter, cells: Vec::new(), kept, progress: None }
    }

    /// The row at the start of `bytes`, once it is whole.
    #[inline]
    pub(super) fn split(&mut self, bytes: &[u8], ended: bool) -> Option<Row> {
        let mut progress = self.progress.take().unwrap_or_else(|| {
            self.cells.clear();
            Progress::default()
        });
        if self.advance(&mut progress, bytes, ended) {
            return Some(progress.row);
        }
        self.progress = Some(progress);
        None
    }

    /// The first line of `bytes`, which is whole, with its quotes as ordinary characters.
    pub(super) fn split_literally(&mut self, bytes: &[u8]) -> Row {
        self.cells.clear();
        self.progress = Some(Progress { literal: true, ..Progress::default() });
        self.split(bytes, true).unwrap_or_default()
    }

    /// The unfinished row, if it is inside quotes.
    pub(super) fn open_row(&self) -> Option<Row> {
        self.progress.filter(|progress| progress.in_quotes).map(|progress| progress.row)
    }

    /// Starts the next row, whatever has become of this one.
    pub(super) fn reset(&mut self) {
        self.progress = None;
    }

    /// Gives up the unfinished row's cells, and returns how many of its bytes not to show again.
    pub(super) fn forget(&mut self) -> usize {
        let Some(progress) = &mut self.progress else { return 0 };
        // One byte stays, so that the middle of a cell is not taken for its start.
        let forgotten = progress.scanned.saturating_sub(1);
        progress.scanned -= forgotten;
        progress.cell_start = progress.cell_start.saturating_sub(forgotten);
        progress.closing_quote = None;
        forgotten
    }

    #[inline]
    fn advance(&mut self, progress: &mut Progress, bytes: &[u8], ended: bool) -> bool {
        let mut base = progress.scanned;
        while base < bytes.len() {
            let mut marks = marks(&bytes[base..], self.delimiter);
            let mut next_base = base + BLOCK;
            while marks != 0 {
                let at = base + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                let (byte, next) = (bytes[at], bytes.get(at + 1).copied());
                if next.is_none() && !ended && matches!(byte, b'\r' | b'"') {
                    progress.scanned = at;
                    return false;
                }
                match byte {
                    b'"' if progress.in_quotes && next == Some(b'"') => {
                        progress.needs_escapes = true;
                        marks &= marks.wrapping_sub(1);
                        next_base = next_base.max(at + 2);
                    }
                    _ if progress.in_quotes => progress.inside_quotes(byte, next, at),
                    b'\n' | b'\r' => {
                        self.end_cell(progress, bytes, at);
                        let taken = at + 1 + usize::from(byte == b'\r' && next == Some(b'\n'));
                        (progress.row.length, progress.row.taken) = (at, taken);
                        return true;
                    }
                    _ if byte == self.delimiter => self.end_cell(progress, bytes, at),
                    b'"' if at == progress.cell_start && !progress.literal => progress.in_quotes = true,
                    _ => progress.needs_escapes = true,
                }
            }
            base = next_base;
        }
        progress.scanned = bytes.len();
        if ended {
            self.end_cell(progress, bytes, bytes.len());
            (progress.row.length, progress.row.taken) = (bytes.len(), bytes.len());
            if progress.in_quotes {
                progress.row.fault = Some(QuoteFault::Unclosed);
            }
        }
        ended
    }

    #[inline(always)]
    fn end_cell(&mut self, progress: &mut Progress, bytes: &[u8], end: usize) {
        let (start, plain) = (progress.cell_start, !progress.needs_escapes);
        let mut cell = Cell { start, end, plain, quoted: false };
        if let Some(quote) = progress.closing_quote.take() {
            cell = Cell { start: start + 1, end: quote, plain, quoted: true };
            progress.row.has_quotes = true;
            if bytes[quote + 1..end].iter().any(|&byte| byte != b' ') {
                // No later quote can be trusted to carry the row past this line.
                (progress.row.fault, progress.literal) = (Some(QuoteFault::Stray(quote)), true);
            }
        }
        let row = &mut progress.row;
        row.cells += 1;
        row.has_escapes |= !plain;
        if cell.end > cell.start {
            row.filled = row.cells;
        }
        if row.cells <= self.kept {
            self.cells.push(cell);
        }
        (progress.cell_start, progress.needs_escapes) = (end + 1, false);
    }
}

impl Progress {
    #[inline]
    fn inside_quotes(&mut self, byte: u8, next: Option<u8>, at: usize) {
        if byte == b'"' {
            (self.in_quotes, self.closing_quote) = (false, Some(at));
            return;
        }
        self.needs_escapes |= byte < b' ' || byte == b'\\';
        if matches!(byte, b'\n' | b'\r') {
            self.row.breaks += u64::from(byte == b'\n' || next != Some(b'\n'));
            if self.row.suspect_break.is_none_or(|earlier| earlier < self.cell_start) {
                self.row.suspect_break = Some(at);
            }
        }
    }
}

/// A bit for each delimiter, quote, backslash and control character in the first block of `bytes`.
/// The compiler turns this into vector instructions.
#[inline]
fn marks(bytes: &[u8], delimiter: u8) -> u64 {
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let is_mark = |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\\') | (byte < b' ');
    let Some(block) = bytes.first_chunk::<BLOCK>() else {
        return bytes.iter().rfold(0, |marks, &byte| marks << 1 | u64::from(is_mark(byte)));
    };
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(is_mark(byte));
    }
    let words = flags.as_chunks::<8>().0.iter();
    words.rfold(0, |marks, word| marks << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56)
}

/// The length of the first line, without and with its end.
pub(super) fn first_line(bytes: &[u8]) -> (usize, usize) {
    memchr2(b'\n', b'\r', bytes)
        .map_or((bytes.len(), bytes.len()), |at| (at, at + 1 + usize::from(bytes[at..].starts_with(b"\r\n"))))
}
