//! Parsing `co_exceptiontable`, and finding the handler for an offset.

use _native::bytecode::{ExceptionTable, Handler};

/// CPython sets this bit in the first byte of each entry.
const FIRST: u8 = 128;
const MORE: u8 = 64;

fn handler(target: u32, depth: u32, pushes_lasti: bool) -> Option<Handler> {
    Some(Handler { target, depth, pushes_lasti })
}

#[test]
fn an_empty_table_handles_nothing() {
    assert_eq!(ExceptionTable::parse(&[]).handler_at(0), None);
}

#[test]
fn a_range_has_its_start_but_not_its_end() {
    let table = ExceptionTable::parse(&[FIRST | 2, 3, 9, 0]);
    let found = [1, 2, 4, 5].map(|offset| table.handler_at(offset));
    assert_eq!(found, [None, handler(9, 0, false), handler(9, 0, false), None]);
}

#[test]
fn the_lowest_bit_of_the_depth_asks_for_the_offset() {
    let table = ExceptionTable::parse(&[FIRST, 1, 9, 3 << 1 | 1, FIRST | 1, 1, 9, 3 << 1]);
    assert_eq!(table.handler_at(0), handler(9, 3, true));
    assert_eq!(table.handler_at(1), handler(9, 3, false));
}

#[test]
fn ranges_may_touch_or_leave_gaps() {
    let table = ExceptionTable::parse(&[FIRST, 2, 20, 0, FIRST | 2, 2, 21, 0, FIRST | 6, 1, 22, 0]);
    let targets = Vec::from_iter((0..8).map(|offset| table.handler_at(offset).map(|it| it.target)));
    assert_eq!(targets, [Some(20), Some(20), Some(21), Some(21), None, None, Some(22), None]);
}

#[test]
fn a_large_number_takes_several_bytes_with_the_highest_first() {
    let table = ExceptionTable::parse(&[FIRST | MORE | 1, 0, 63, MORE | 2, MORE, 5, MORE | 1, 1]);
    assert_eq!(table.handler_at(63), None);
    assert_eq!(table.handler_at(64), handler(2 * 64 * 64 + 5, 32, true));
    assert_eq!(table.handler_at(64 + 63), None);
}

#[test]
fn an_incomplete_entry_is_ignored() {
    let table = ExceptionTable::parse(&[FIRST, 1, 9, 0, FIRST | 1, 1, 9]);
    assert_eq!([table.handler_at(0), table.handler_at(1)], [handler(9, 0, false), None]);
}

#[test]
fn numbers_that_are_too_large_do_not_overflow() {
    let huge = [[MORE | 63; 9].as_slice(), &[63]].concat();
    let table = ExceptionTable::parse(&huge.repeat(4));
    assert_eq!([table.handler_at(0), table.handler_at(u32::MAX)], [None, None]);
}
