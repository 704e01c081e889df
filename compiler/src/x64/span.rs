//! A list that is stored as a part of a larger array, so that many short lists take one allocation.

use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The items from `start` to the end.
    pub fn since<T>(start: usize, items: &[T]) -> Span {
        Span { start: start as u32, end: items.len() as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}
