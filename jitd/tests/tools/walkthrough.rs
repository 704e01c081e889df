//! `docs/walkthrough.md` shows what its commands really print.
//!
//! The page's fenced blocks are taken in order, in one folder. A `lua` block is the program. In a
//! `console` block, each line that starts with `$ ` is run, and the lines below it are its output.
//! A `profile` block is a table of the profile that those commands have saved. Times and addresses
//! are masked. `UPDATE_EXPECT=1` writes the blocks again; then check the prose around them.

use crate::harness::*;
use jitd_proto::profile::{self, Channel};
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};
use std::{env, fs, iter};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/walkthrough.md");
const FENCE: &str = "```";
/// The program, and two files that the page's commands write.
const SOURCE: &str = "cost.lua";
const SAVED_PROFILE: &str = "first.profile";
const UNITS: &str = "units";

#[test]
fn the_page_shows_what_jitd_prints() {
    check_blocks(|block| !needs_luac(block));
}

#[test]
#[ignore = "needs luac5.4; run `make test`"]
fn luac_prints_the_bytecode_on_the_page() {
    check_blocks(needs_luac);
}

fn needs_luac(block: &str) -> bool {
    block.starts_with("console\n$ luac")
}

/// Compares each wanted block with what it should be, or rewrites it.
fn check_blocks(is_wanted: impl Fn(&str) -> bool) {
    // Both tests may rewrite the page.
    static PAGE_LOCK: Mutex<()> = Mutex::new(());
    let _lock = PAGE_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let is_update = env::var_os("UPDATE_EXPECT").is_some();
    let (folder, mut checked) = (Folder::new(), 0);
    let mut parts: Vec<String> =
        fs::read_to_string(PAGE).unwrap().split(FENCE).map(String::from).collect();

    // Prose and blocks alternate.
    for block in parts.iter_mut().skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        let actual = match language {
            "lua" => {
                folder.write(SOURCE, body);
                continue;
            }
            _ if !is_wanted(block) => continue,
            "console" => run_commands(&folder, body),
            "profile" => profile_table(&folder),
            _ => panic!("nothing checks a {language:?} block"),
        };
        assert!(
            is_update || body == actual,
            "docs/walkthrough.md has\n{body}\nin place of\n{actual}\nUPDATE_EXPECT=1 rewrites it"
        );
        *block = format!("{language}\n{actual}");
        checked += 1;
    }
    assert!(checked > 0, "the page has no such block");
    if is_update {
        fs::write(PAGE, parts.join(FENCE)).unwrap();
    }
}

/// Each command of a `console` block, followed by what it prints on both streams.
fn run_commands(folder: &Folder, block: &str) -> String {
    let programs = lua_binary().parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(programs).chain(env::split_paths(&inherited))).unwrap();
    let mut transcript = String::new();
    for command in block.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let mut shell = folder.command("bash");
        shell.env("PATH", &path).args(["-eo", "pipefail", "-c", &format!("exec 2>&1; {command}")]);
        writeln!(transcript, "$ {command}").unwrap();
        for line in finish(&mut shell).text().trim_end().lines() {
            let words: Vec<_> = line.trim_end().split(' ').map(masked).collect();
            writeln!(transcript, "{}", words.join(" ")).unwrap();
        }
    }
    transcript
}

/// Replaces a time such as `1.5ms,`, or the address that ends one of luac's headings.
fn masked(word: &str) -> String {
    let after_number = word.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    let unit = after_number.trim_end_matches(',');
    if after_number != word && ["ns", "µs", "ms", "s"].contains(&unit) {
        after_number.replace(unit, "TIME")
    } else if word.starts_with("0x") && word.ends_with(')') {
        "ADDRESS)".into()
    } else {
        word.into()
    }
}

/// A row for each instruction in the saved profile, which has only the one function.
fn profile_table(folder: &Folder) -> String {
    let file = fs::read(folder.path(SAVED_PROFILE)).unwrap();
    let records: Vec<_> = profile::records(profile::open_file(&file).unwrap()).collect();
    let [Ok(record)] = records[..] else { panic!("there are {} profiles", records.len()) };
    let kinds = kind_names(folder);
    let mut table = String::from("pc  runs  seen\n");
    for (pc, site) in record.decode().unwrap().sites {
        let mut seen = Vec::new();
        for (channel, label) in [
            (Channel::Operand(false), "left"),
            (Channel::Operand(true), "right"),
            (Channel::Result, "result"),
        ] {
            if let Some(distribution) = site.seen.get(&channel) {
                let names = distribution.items.keys().map(|&kind| kinds[kind as usize].as_str());
                seen.push(format!("{label}: {}", names.collect::<Vec<_>>().join(" or ")));
            }
        }
        if let [not_taken, taken] = site.branches
            && not_taken + taken > 0
        {
            seen.push(format!("taken: {taken}, not taken: {not_taken}"));
        }
        let row = format!("{pc:>2}  {:>4}  {}", site.runs, seen.join(", "));
        writeln!(table, "{}", row.trim_end()).unwrap();
    }
    table
}

/// A saved profile has each kind's number, which is its place among a dump's declarations.
fn kind_names(folder: &Folder) -> Vec<String> {
    let dump = fs::read_dir(folder.path(UNITS)).unwrap().next().unwrap().unwrap();
    let text = fs::read_to_string(dump.path()).unwrap();
    let names = text.lines().filter_map(|line| line.strip_prefix("kind ")?.split(' ').next());
    names.map(String::from).collect()
}
