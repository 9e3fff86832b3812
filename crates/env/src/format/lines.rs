//! From byte offsets to positions, for parsers that give only the first.

use crate::Position;

pub(super) struct Lines<'t> {
    text: &'t str,
    starts: Vec<usize>,
    /// The last offset, with its line and column from 0, so that one long line is not counted over and over.
    last: (usize, usize, usize),
}

impl<'t> Lines<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1)).collect();
        Self { text, starts, last: (0, 0, 0) }
    }

    pub(super) fn position(&mut self, offset: usize) -> Position {
        let (last, last_line, last_column) = self.last;
        let holds = |&line: &usize| {
            self.starts.get(line).is_some_and(|&start| start <= offset)
                && self.starts.get(line + 1).is_none_or(|&end| offset < end)
        };
        let near = (last_line..last_line + 3).find(holds);
        let line = near.unwrap_or_else(|| self.starts.partition_point(|&start| start <= offset) - 1);
        let count = |from: usize, to: usize| self.text.get(from..to).map_or(0, |text| text.chars().count());
        let column = match line == last_line {
            true if offset >= last => last_column + count(last, offset),
            true => last_column.saturating_sub(count(offset, last)),
            false => count(self.starts[line], offset),
        };
        self.last = (offset, line, column);
        Position::new(line + 1, column + 1)
    }
}
