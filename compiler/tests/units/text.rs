//! The text form reads back, and its errors say where they are.

use crate::samples::*;
use jitd_compiler::opt::PIPELINE;
use jitd_compiler::{Compiler, Error, Settings, Unit, verify};

const EVERY_IMMEDIATE: &str = r#"encoding low_bits 3
kind nil 0 unit
kind int 1 int
kind object 2 pointer
class heap mutable
function f0 "a \"name\"; with\nmarks"
function f1 "λ"
symbol s0 "x"

b0(v0: int):
  v1: {*} = load[heap u64 -8 s0] v0 @f1:7
  v2: {nil} = box[nil]
  v3: state = state[f0:2 base 0 note 5 slots(0 3)] v1, v2
  v4: state = state[f1:0 base 4 note 0 slots()] v3
  v5: {int object} = guard_kind[type {int object}] v4, v1
  v6: bool = is_kind[{int}] v5
  branch[b1 b2] v6

b1:
  v7: int = symbol[s0]
  v8: float = fconst[-0.0]
  v9: float = fconst[nan -2251799813685247]
  v10: float = fconst[-inf]
  v11: float = fconst[1e-300]
  v12: int = call[c reads(*) writes(frame heap) may(throw run_guest)] v7, v8, v9, v10, v11
  v13: int = iconst[-9223372036854775808]
  jump[b3] v12, v13

b2 cold:
  exit[unreached] v4

b3(v14: int, v15: int):
  return v15
"#;

#[test]
fn every_immediate_prints_as_it_was_read() {
    let unit: Unit = EVERY_IMMEDIATE.parse().unwrap();
    verify(&unit).unwrap();
    assert_eq!(unit.to_string(), EVERY_IMMEDIATE);
}

#[test]
fn a_unit_reads_back_before_and_after_each_pass() {
    let check = |unit: &Unit| {
        let text = unit.to_string();
        let parsed: Unit = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
        verify(&parsed).unwrap();
        assert_eq!(parsed.to_string(), text);
    };
    for mut unit in random_units().step_by(5) {
        check(&unit);
        for pass in PIPELINE {
            (pass.run)(&mut unit);
            check(&unit);
        }
    }
}

#[test]
fn comments_spacing_and_numbering_do_not_matter() {
    let untidy = unit("; a comment\r\n\r\n  b7( v9 : int ) : ; another\r\n\treturn   v9");
    assert_eq!(untidy.to_string(), unit("b0(v0: int):\nreturn v0").to_string());
}

#[test]
fn a_syntax_error_has_a_line_and_a_column() {
    const BAD_CONSTANT: &str = "expected a constant of its own type, with no extra operand";
    let cases = [
        ("  v1: int = plus v0, v0", 13, "expected an op"),
        ("  return v1", 10, "expected a value defined above"),
        ("  v0: int = iconst[1]", 3, "expected a new value"),
        ("  v1: integer = iconst[1]", 7, "expected a type"),
        ("  v1: int = iconst[1.5]", 20, "expected an integer"),
        ("  v1: int = iconst[1", 21, "expected `]`"),
        ("  v1: {text} = box[text]", 8, "expected a declared kind"),
        ("  v1: int = load[heap u64 0] v0", 18, "expected a declared class"),
        ("  v1: int = symbol[s0]", 20, "expected a declared `s` name"),
        ("  v1: float = iconst[1]", 3, BAD_CONSTANT),
        ("  v1: int = iconst[1] v0", 3, BAD_CONSTANT),
        ("  return v0 )", 13, "expected the end of the line"),
    ];
    for (line, column, problem) in cases {
        let error = format!("\nb0(v0: int):\n{line}").parse::<Unit>().err();
        assert_eq!(
            error,
            Some(Error::Syntax { line: 3, column, problem: problem.into() }),
            "{line}"
        );
    }
    let error = "encoding low_bits 9".parse::<Unit>().unwrap_err();
    assert_eq!(error.to_string(), "line 1, column 19: expected 1 to 8 bits");
    let error = "kind a 0 int\nkind a 1 int".parse::<Unit>().unwrap_err();
    assert_eq!(error.to_string(), "line 2, column 6: expected a new name");
    let error = "class frame mutable".parse::<Unit>().unwrap_err();
    assert_eq!(error.to_string(), "line 1, column 7: expected a new name");
}

#[test]
fn a_box_that_a_pass_made_constant_prints_as_a_constant() {
    let blocks = |payload| {
        format!(
            "v2: {{int}} = box[int] {payload} @f0:3
             v3: {{int}} = box[int] v1
             commit
             call[c reads() writes() may()] v0, v2, v3
             return v0"
        )
    };
    let start = "b0(v0: int):\n v1: int = iconst[7]\n";
    let mut passed = unit(&format!("{start} jump[b1] v1\n b1(v9: int):\n {}", blocks("v9")));
    let pass = PIPELINE.iter().find(|pass| pass.name == "remove_trivial_params").unwrap();
    (pass.run)(&mut passed);
    let written = unit(&format!("{start} jump[b1]\n b1:\n {}", blocks("v1")));
    assert_eq!(passed.to_string(), written.to_string());
}

#[test]
fn text_that_lacks_a_character_or_its_end_never_panics() {
    for (at, character) in EVERY_IMMEDIATE.char_indices() {
        let (before, after) =
            (&EVERY_IMMEDIATE[..at], &EVERY_IMMEDIATE[at + character.len_utf8()..]);
        for unit in [before.into(), format!("{before}{after}")].iter().flat_map(|text| text.parse())
        {
            _ = Compiler::default().compile(unit, Settings { verify: true, ..Settings::default() });
        }
    }
}

#[test]
fn the_example_in_the_docs_compiles() {
    let page = include_str!("../../../docs/ir.md");
    let example = page.split("```").nth(1).unwrap();
    let settings = Settings { verify: true, ..Settings::default() };
    Compiler::default().compile(example.parse().unwrap(), settings).unwrap();
}
