//! Binding a call's arguments to parameters. Each expectation is what CPython does with that call.

use _native::bytecode::arguments::Argument::{
    self, Default, Given, KeywordDefault, Keywords, Rest,
};
use _native::bytecode::arguments::Signature;

type Bound = Option<Vec<Argument<&'static str>>>;

const EMPTY: Signature<&str> = Signature {
    parameters: &[],
    positional_only: 0,
    positional: 0,
    defaults: &[],
    takes_rest: false,
    takes_keywords: false,
};

/// `def f(a, /, b, c="C", *, d)`
const MIXED: Signature<&str> = Signature {
    parameters: &["a", "b", "c", "d"],
    positional_only: 1,
    positional: 3,
    defaults: &["C"],
    ..EMPTY
};

/// `def f(a, /, b, c="C", *args, d, **kwargs)`
const STARRED: Signature<&str> = Signature { takes_rest: true, takes_keywords: true, ..MIXED };

/// `def f(a, b)` with these `__defaults__`, called with so many positional arguments.
fn call_pair(defaults: &[&'static str], count: usize) -> Bound {
    Signature { parameters: &["a", "b"], positional: 2, defaults, ..EMPTY }.bind(count, &[])
}

#[test]
fn a_function_without_parameters_takes_no_argument() {
    assert_eq!(EMPTY.bind(0, &[]), Some(vec![]));
    assert_eq!(EMPTY.bind(1, &[]), None);
    assert_eq!(EMPTY.bind(1, &["a"]), None);
}

#[test]
fn positional_arguments_must_be_neither_too_few_nor_too_many() {
    assert_eq!(call_pair(&[], 1), None);
    assert_eq!(call_pair(&[], 2), Some(vec![Given(0), Given(1)]));
    assert_eq!(call_pair(&[], 3), None);
}

#[test]
fn defaults_belong_to_the_last_parameters_and_yield_to_arguments() {
    assert_eq!(call_pair(&["B"], 0), None);
    assert_eq!(call_pair(&["B"], 1), Some(vec![Given(0), Default("B")]));
    assert_eq!(call_pair(&["B"], 2), Some(vec![Given(0), Given(1)]));
    assert_eq!(call_pair(&["A", "B"], 0), Some(vec![Default("A"), Default("B")]));
}

#[test]
fn of_more_defaults_than_parameters_the_first_are_ignored() {
    assert_eq!(call_pair(&["X", "A", "B"], 0), Some(vec![Default("A"), Default("B")]));
}

#[test]
fn keywords_come_in_any_order() {
    let bound = MIXED.bind(4, &["d", "c", "b"]);
    assert_eq!(bound, Some(vec![Given(0), Given(3), Given(2), Given(1)]));
}

#[test]
fn a_default_fills_a_gap_before_a_keyword() {
    assert_eq!(MIXED.bind(3, &["d"]), Some(vec![Given(0), Given(1), Default("C"), Given(2)]));
}

#[test]
fn a_keyword_only_parameter_takes_neither_a_position_nor_a_positional_default() {
    assert_eq!(MIXED.bind(4, &[]), None);
    assert_eq!(MIXED.bind(3, &[]), Some(vec![Given(0), Given(1), Given(2), KeywordDefault("d")]));
}

#[test]
fn a_positional_only_parameter_takes_no_keyword() {
    assert_eq!(MIXED.bind(3, &["a", "b", "d"]), None);
}

#[test]
fn no_parameter_is_bound_twice() {
    assert_eq!(MIXED.bind(4, &["b", "d"]), None);
    assert_eq!(MIXED.bind(4, &["d", "d"]), None);
}

#[test]
fn an_unknown_keyword_is_refused() {
    assert_eq!(MIXED.bind(4, &["d", "e"]), None);
}

#[test]
fn more_keywords_than_arguments_are_refused() {
    assert_eq!(MIXED.bind(1, &["b", "d"]), None);
}

#[test]
fn stars_take_what_no_parameter_does() {
    let named = [Given(0), Given(1), Given(2), Given(6)];
    let stars = [Rest(3..5), Keywords(vec![("e", 5), ("a", 7)])];
    assert_eq!(STARRED.bind(8, &["e", "d", "a"]), Some([&named[..], &stars].concat()));
}

#[test]
fn stars_may_stay_empty() {
    let named = [Given(0), Given(1), Default("C"), KeywordDefault("d")];
    let stars = [Rest(2..2), Keywords(vec![])];
    assert_eq!(STARRED.bind(2, &[]), Some([&named[..], &stars].concat()));
}

#[test]
fn stars_excuse_no_missing_or_repeated_argument() {
    assert_eq!(STARRED.bind(2, &["e"]), None);
    assert_eq!(STARRED.bind(3, &["b"]), None);
    assert_eq!(STARRED.bind(4, &["e", "e"]), None);
}
