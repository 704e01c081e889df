//! The first table is CPython 3.14's own, and its lines are what `co_lines` gives.

use _native::bytecode::lines_of;

#[test]
fn lines_go_far_forwards_and_backwards_and_a_unit_without_one_has_the_last() {
    let table = [
        128, 0, 224, 8, 9, 240, 78, 2, 0, 9, 10, 136, 65, 141, 5, 240, 81, 2, 73, 1, 9, 6, 128, 65,
        243, 84, 2, 0, 14, 15, 136, 1, 240, 2, 3, 9, 17, 216, 12, 13, 141, 70, 138, 65, 241, 5, 0,
        14, 15, 240, 10, 0, 12, 13, 128, 72, 248, 244, 5, 0, 16, 17, 244, 0, 1, 9, 17, 218, 12, 16,
        240, 3, 1, 9, 17, 250,
    ];
    let runs = [
        (1, 1),
        (3, 1),
        (74, 8),
        (2, 2),
        (76, 5),
        (77, 1),
        (78, 10),
        (76, 2),
        (81, 3),
        (79, 10),
        (80, 3),
        (79, 4),
    ];
    let expected = runs.into_iter().flat_map(|(line, units)| std::iter::repeat_n(line, units));
    assert_eq!(lines_of(&table, 1), Vec::from_iter(expected));
}

#[test]
fn bytes_that_are_no_table_give_some_lines() {
    assert_eq!(lines_of(&[0xF0, 0x7F, 0x7F, 0x7F, 0x7F, 0x7F, 0x7F, 0x7F], 1).len(), 1);
    assert_eq!(lines_of(&[0x01, 0xE8], 7), [7, 7, 7]);
}
