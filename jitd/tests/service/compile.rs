//! `jitd compile`

use crate::harness::*;
use jitd_compiler::opt::PIPELINE;
use std::fs;

const COUNT: &str = include_str!("count.jitd");
/// Every part but the times, which do not repeat.
const STEADY: [&str; 2] = ["--show", "input,passes,code,exits"];

fn compile(text: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    let folder = Folder::new();
    folder.write("unit.jitd", text);
    finish(folder.command(JITD).args(["compile", "unit.jitd"]).args(flags))
}

/// The first word or two of each section's title.
fn titles(listing: &str) -> Vec<&str> {
    let titles = listing.lines().filter_map(|line| line.strip_prefix("; ==== "));
    titles.map(|title| title.trim_end_matches(" ====").split(',').next().unwrap()).collect()
}

#[test]
fn every_pass_is_shown_and_timed_in_its_order() {
    let listing = compile(COUNT, &[]).text();
    let passes: Vec<_> = PIPELINE.iter().map(|pass| pass.name).collect();
    let after = passes.iter().map(|pass| format!("after {pass}")).collect::<Vec<_>>().join(",");
    assert_eq!(titles(&listing).join(","), format!("input,{after},code,exits,times"));
    let rows = listing.split_once("SHARE\n").unwrap().1.lines();
    let timed: Vec<_> = rows.map(|row| row.split("  ").next().unwrap()).collect();
    assert_eq!(timed, [&passes[..], &["select and allocate", "emit", "total"]].concat());
}

#[test]
fn flags_choose_the_parts_and_leave_out_passes() {
    assert_eq!(titles(&compile(COUNT, &["--show", "times,code"]).text()), ["code", "times"]);
    let lowered = compile(COUNT, &["--after", "lower_values"]).text();
    assert_eq!(titles(&lowered), ["after lower_values"]);
    assert!(lowered.contains("guard_tag") && !lowered.contains("guard_kind"), "{lowered}");
    let without = compile(COUNT, &["--no", "simplify", "--no", "unbox_params"]).text();
    assert!(!without.contains("simplify") && !without.contains("unbox_params"), "{without}");
}

#[test]
fn a_pass_that_cannot_be_left_out_is_refused() {
    compile(COUNT, &["--no", "simplfy"]).assert_fails_with(&[r#"did you mean "simplify""#]);
    compile(COUNT, &["--no", "lower_values"]).assert_fails_with(&["is required"]);
    compile(COUNT, &["--no", "inline"]).assert_fails_with(&["JITD=no=inline"]);
    compile(COUNT, &["--after", "nothing"]).assert_fails_with(&["lower_values"]);
}

#[test]
fn the_disassembly_names_labels_symbols_sites_and_exits() {
    let listing = compile(COUNT, &["--show", "code,exits"]).text();
    let words = ["entry:\n", "[<limit>]", "[<exit handler>]", "; f0:4 in count demo.src:1\n"];
    assert_has(&listing, &words);
    assert_has(&listing, &["; type {int} at f0:4\n", "exit0: type {int} at f0:4\n", "slot 0 = "]);
    let instructions = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let jumps: Vec<_> =
        instructions.filter(|words| words.get(1).is_some_and(|it| it.starts_with('j'))).collect();
    assert!(jumps.len() >= 3, "{listing}");
    jumps.iter().for_each(|words| assert_has(&listing, &[&format!("\n{}:\n", words[2])]));
}

#[test]
fn a_unit_that_lua_dumped_gives_as_many_bytes_as_it_did_there() {
    let folder = Folder::new();
    let mut lua = folder.command(lua_binary());
    lua.env("JITD", "sync,log,dump=units,socket=none");
    let log =
        finish(lua.args(["-e", "local x = 0 for i = 1, 20000 do x = x + i / 2.5 end"])).stderr;
    let size = log.split_once(" bytes").unwrap().0.rsplit(' ').next().unwrap();
    let dump = folder.path("units").read_dir().unwrap().next().unwrap().unwrap().path();
    let input = fs::File::open(dump).unwrap();
    let listing = finish(folder.command(JITD).args(["compile", "-"]).stdin(input)).text();
    assert_has(&listing, &[&format!("code, {size} bytes"), "patchpoint for exit0: invalidated"]);
}

#[test]
fn a_file_from_windows_reads_like_a_clean_one() {
    let (clean, crlf) = (compile(COUNT, &STEADY).text(), COUNT.replace('\n', "\r\n"));
    let marked = format!("\u{feff}{crlf}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [crlf.as_bytes(), marked.as_bytes(), &utf16] {
        assert_eq!(compile(variant, &STEADY).text(), clean);
    }
}

#[test]
fn bad_text_is_reported_with_its_place() {
    compile(COUNT.replace("iadd", "iad"), &[]).assert_fails_with(&["jitd: unit.jitd:17:13: "]);
    compile(b"\n  \xff\x00", &[]).assert_fails_with(&["jitd: unit.jitd:2:3: "]);
}

#[test]
fn invalid_ir_is_reported_with_its_place_and_under_its_own_names() {
    for (right, wrong, message) in [
        (COUNT, "", "1:1: the entry block must take one int"),
        ("kind int 3", "kind int 0", "3:1: kind int repeats tag 0"),
        ("iadd v5, v6", "iadd v5", "17:3: v7, the `iadd` at pc 0 of count demo.src:1, takes"),
        ("b2 b3", "b2 b9", "12:1: b1 goes to b9, which"),
        (
            "return v7",
            "return v10",
            "28:3: this node, the `return` at pc 0 of count demo.src:1, takes",
        ),
    ] {
        compile(COUNT.replace(right, wrong), &[])
            .assert_fails_with(&[&format!("jitd: unit.jitd:{message}")]);
    }
}

#[test]
fn a_file_that_is_missing_or_endless_is_refused() {
    let compile = |path| finish(Folder::new().command(JITD).args(["compile", path]));
    compile("absent.jitd").assert_fails_with(&["cannot read absent.jitd"]);
    compile(".").assert_fails_with(&["cannot read ."]);
    compile("/dev/zero").assert_fails_with(&["at most 32 MiB"]);
}

#[test]
fn names_stay_text_on_a_terminal() {
    let name = r#""\u001b[2J\u009b\u202e\nforged:""#;
    let unit = COUNT.replace(r#""limit""#, name).replace(r#""count demo.src:1""#, name);
    let listing = compile(unit, &[]).text();
    assert_has(&listing, &[r"[<\u{1b}[2J\u{9b}\u{202e}\nforged:>]"]);
    assert!(!listing.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{listing}");
    assert!(!listing.contains("\nforged"), "{listing}");
}
