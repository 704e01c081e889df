//! The text of `JITD`.

use jitd_agent::{Destination, Options};
use std::ffi::OsStr;
use std::num::NonZeroU32;
use std::os::unix::ffi::OsStrExt;

fn valid(text: impl AsRef<OsStr>) -> Options {
    let (options, errors) = Options::parse(text);
    assert_eq!(errors, []);
    options
}

/// The one error of a text that changes nothing.
fn rejected(text: &str) -> String {
    let (options, errors) = Options::parse(text);
    assert_eq!((options, errors.len()), (Options::default(), 1), "{text}");
    errors[0].to_string()
}

#[test]
fn each_option_sets_its_field() {
    let mut expected = Options::default();
    (expected.off, expected.sync, expected.perf_map, expected.verify) = (true, true, true, true);
    let count = |number| NonZeroU32::new(number).unwrap();
    (expected.threshold, expected.threads) = (count(5), count(3));
    (expected.deopt_every, expected.invalidate_every) = (Some(count(7)), Some(count(9)));
    expected.stats = Some(Destination::Stderr);
    expected.log = Some(Destination::File("a=%p.log".into()));
    expected.dump = Some("units".into());
    let text = "off,sync,perf-map,verify,threshold=5,threads=3,deopt-every=7,invalidate-every=9,\
                stats,log=a=%p.log,dump=units";
    assert_eq!(valid(text), expected);
}

#[test]
fn spaces_empty_items_and_the_case_of_names_do_not_matter() {
    assert_eq!(valid(" SYNC ,, Threshold = 5 ,"), valid("sync,threshold=5"));
    assert_eq!(valid(" , "), Options::default());
}

#[test]
fn a_file_name_keeps_its_case_spaces_and_bytes() {
    let name = OsStr::from_bytes(b"My \xFF.log");
    assert_eq!(
        valid(OsStr::from_bytes(b"LOG=My \xFF.log")).log,
        Some(Destination::File(name.into()))
    );
}

#[test]
fn the_last_of_two_settings_wins() {
    assert_eq!(valid("threshold=5,threshold=6"), valid("threshold=6"));
}

#[test]
fn an_unknown_option_names_the_nearest() {
    assert_eq!(rejected("treshold=5"), r#"unknown option "treshold" (did you mean "threshold"?)"#);
    assert_eq!(rejected("Perf_Map"), r#"unknown option "Perf_Map" (did you mean "perf-map"?)"#);
}

#[test]
fn a_bad_value_says_what_the_option_takes() {
    assert_eq!(
        rejected("threads=65"),
        r#"ignored "threads=65": threads takes a whole number from 1 to 64"#
    );
    assert_eq!(rejected("off=0"), r#"ignored "off=0": off takes no value"#);
    for value in ["", "=", "=0", "=-1", "=1.5", "=many", "=2147483648", "=99999999999999999999"] {
        assert!(rejected(&format!("threshold{value}")).contains("takes a whole number"));
    }
    assert!(rejected("stats=").contains("the name of a file"));
    assert!(rejected("dump").contains("the name of a folder"));
}

#[test]
fn an_error_leaves_the_other_options_in_force() {
    let (options, errors) = Options::parse("nonsense,sync,threads=0,verify");
    assert_eq!((options, errors.len()), (valid("sync,verify"), 2));
}

#[test]
fn only_takes_a_range_with_both_ends_included() {
    let ranges = ["3..7", "3", "3..", "..7", "3 .. 7"].map(|it| valid(format!("only={it}")).only);
    assert_eq!(ranges, [3..=7, 3..=3, 3..=u64::MAX, 0..=7, 3..=7]);
    for value in ["", "=", "=7..3", "=1-3", "=1...3", "=-1", "=a..b", "=1..2..3"] {
        assert!(rejected(&format!("only{value}")).contains("a rising range"));
    }
}

#[test]
fn no_can_be_repeated() {
    let skipped = valid("no=simplify,no=Peel-Loops,no=simplify").skipped;
    assert_eq!(skipped.names().collect::<Vec<_>>(), ["peel_loops", "simplify"]);
}

#[test]
fn an_unknown_or_required_pass_names_the_nearest_optional_one() {
    assert_eq!(
        rejected("no=simplfy"),
        r#"ignored "no=simplfy": no takes an optional pass, and there is no pass "simplfy" (did you mean "simplify"?)"#
    );
    let required = rejected("no=lower_values");
    assert!(required.contains(r#""lower_values" is required (the nearest optional one is ""#));
    assert!(rejected("no=").contains("the name of a pass"));
}

#[test]
fn stats_replace_their_file_whole() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "old").unwrap();
    jitd_agent::Agent::new(Options::parse(format!("stats={}", file.path().display())).0).report();
    assert!(std::fs::read_to_string(&file).unwrap().contains("compiles"));
    assert_eq!(std::io::read_to_string(file).unwrap(), "old");
}
