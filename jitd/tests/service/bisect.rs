//! `jitd bisect`

use crate::harness::*;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

fn bisect(folder: &Folder, flags: &[&str], program: impl AsRef<OsStr>) -> Command {
    let mut command = folder.command(JITD);
    command.env("JITD", "threshold=2").env("XDG_RUNTIME_DIR", folder.path(""));
    command.args(["bisect", "--output", "found"]).args(flags).arg("--").arg(program);
    command
}

/// See `lying_host.rs` for the plan.
fn bisect_liar(folder: &Folder, flags: &[&str], plan: &str) -> Command {
    let mut command = bisect(folder, flags, "env");
    command.arg(format!("LYING_HOST={plan}")).arg(std::env::current_exe().unwrap());
    command
}

fn bisect_shell(folder: &Folder, flags: &[&str], script: &str) -> Finished {
    finish(bisect(folder, flags, "sh").args(["-c", script]).env("LUA", lua_binary()))
}

#[track_caller]
fn row<'a>(report: &'a str, label: &str) -> &'a str {
    let found = report.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(':'));
    found.unwrap_or_else(|| panic!("no {label} in:\n{report}")).trim()
}

#[test]
fn a_lie_about_an_alias_class_is_traced_to_its_function_and_to_simplify() {
    let folder = Folder::new();
    let report = finish(&mut bisect_liar(&folder, &[], "alias 13 stdout")).text();
    let symptom = r#"stdout line 2 is "are wrong\n" instead of "are right\n""#;
    assert_eq!(
        ["Symptom", "Function", "Unit", "Pass"].map(|label| row(&report, label)),
        [symptom, "bump13 cells.src:13", "13, compiled alone", "simplify"]
    );
    let saved = fs::read_to_string(folder.path("found/JITD")).unwrap();
    assert_eq!(saved, "threshold=2,sync,only=13\n");

    let obey = |label| {
        let line = row(&report, label).replacen("jitd compile", &format!("'{JITD}' compile"), 1);
        finish(folder.command("sh").env("XDG_RUNTIME_DIR", folder.path("")).args(["-c", &line]))
    };
    assert_has(&obey("Reproduce").text(), &["are wrong"]);
    assert_has(&obey("Avoid").text(), &["are right"]);
    assert_has(&obey("Replay").text(), &["bump13 cells.src:13", "store[other"]);
}

#[test]
fn stderr_the_status_and_a_crash_count_as_output() {
    for (plan, function, symptom) in [
        ("alias 1 stderr", "bump1 cells.src:1", r#"stderr line 1 is "oops\n" instead of nothing"#),
        ("alias 20 status", "bump20 cells.src:20", "ends with exit status: 3 instead of"),
        ("alias 7 crash", "bump7 cells.src:7", "SIGABRT"),
    ] {
        let report = finish(&mut bisect_liar(&Folder::new(), &[], plan)).text();
        assert_eq!((row(&report, "Function"), row(&report, "Pass")), (function, "simplify"));
        assert_has(row(&report, "Symptom"), &[symptom]);
    }
}

#[test]
fn a_hang_counts_as_output() {
    let folder = Folder::new();
    let mut command = bisect_liar(&folder, &["--timeout", "2"], "alias 5 hang");
    let stdout = fs::File::create(folder.path("report")).unwrap();
    // Each hung run takes its two seconds, so this outlasts the harness's patience.
    let output = command.env("JITD", "threshold=2,only=5").stdout(stdout).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = fs::read_to_string(folder.path("report")).unwrap();
    assert_eq!((row(&report, "Function"), row(&report, "Pass")), ("bump5 cells.src:5", "simplify"));
    assert_has(row(&report, "Symptom"), &["a timeout after 2.0s instead of exit status: 0"]);
}

#[test]
fn a_wrong_translation_blames_no_pass() {
    let report = finish(&mut bisect_liar(&Folder::new(), &[], "constant 4 stdout")).text();
    assert_eq!(row(&report, "Function"), "bump4 cells.src:4");
    assert_has(row(&report, "Pass"), &["no single pass is to blame", "the host's translation"]);
}

#[test]
fn a_unit_that_kills_the_process_as_it_is_built_is_named() {
    for line in [1, 9] {
        let plan = format!("fatal {line} stdout");
        let report = finish(&mut bisect_liar(&Folder::new(), &[], &plan)).text();
        assert_eq!(row(&report, "Function"), format!("bump{line} cells.src:{line}"));
        assert_has(row(&report, "Replay"), &["no dump"]);
    }
}

#[test]
fn a_fault_that_needs_two_units_names_the_later_and_keeps_the_earlier() {
    let report = finish(&mut bisect_liar(&Folder::new(), &[], "alias 3,11 stdout")).text();
    assert_eq!(row(&report, "Function"), "bump11 cells.src:11");
    assert_has(&report, &["only after earlier units", "only=1..11"]);
}

#[test]
fn the_users_own_options_stay_in_force_but_for_their_reports() {
    let folder = Folder::new();
    let with = |options| finish(bisect_liar(&folder, &[], "alias 13 stdout").env("JITD", options));
    let report = with("threshold=2, LOG ,stats,dump=units,only=10..15,verify").text();
    assert_has(row(&report, "Reproduce"), &["threshold=2,only=10..15,verify,sync,only=13"]);
    assert!(!folder.path("units").exists());
    with("threshold=2,no=simplify").assert_fails_with(&["does not differ", "20 units"]);
    with("threshold=2,only=..12").assert_fails_with(&["does not differ", "12 units"]);
    with("threshold=100").assert_fails_with(&["does not differ", "nothing was compiled"]);
    with("sync,off").assert_fails_with(&["JITD has `off`"]);
}

/// Lua has no known miscompile, so this program acts one: it looks in its own log and options, and
/// goes wrong if `second` was compiled while `condition` holds.
fn bisect_lua(condition: &str) -> String {
    let program = format!(
        r#"local function first(x) return x + 1 end
        local function second(x) return x * 2 end
        local function third(x) return x - 1 end
        local sum = io.read("n") + 0
        for _ = 1, 50 do sum = third(second(first(sum))) % 1000 end
        local options, pid = os.getenv("JITD"), io.open("/proc/self/stat"):read("n")
        local log = io.open((options:match("log=([^,]*)"):gsub("%%p", pid)))
        local function on(pass) return not options:find("no=" .. pass) end
        local wrong = log and log:read("a"):find("compile second") and ({condition})
        print(wrong and -1 or sum)"#
    );
    let folder = Folder::new();
    folder.write("main.lua", program);
    let input = fs::File::open(folder.write("input", "7")).unwrap();
    finish(bisect(&folder, &[], lua_binary()).arg("main.lua").stdin(input)).text()
}

#[test]
fn a_lua_function_is_found_and_each_run_gets_the_same_input() {
    let report = bisect_lua("on 'inline'");
    assert_eq!((row(&report, "Function"), row(&report, "Pass")), ("second main.lua:2", "inline"));
    assert_eq!(row(&report, "Symptom"), r#"stdout line 1 is "-1\n" instead of "991\n""#);
}

#[test]
fn passes_that_share_the_blame_are_not_reported_as_one() {
    let both = bisect_lua("on 'inline' and on 'simplify'");
    assert_has(row(&both, "Pass"), &["no single pass", "inline and simplify together"]);
    let either = bisect_lua("on 'inline' or on 'simplify'");
    assert_has(row(&either, "Pass"), &["no single pass", "simplify is enough"]);
}

#[test]
fn a_command_that_is_right_is_reported_as_such() {
    let script = r#"exec "$LUA" -e 'local s = 0 for i = 1, 99 do s = s + i end error(s)'"#;
    bisect_shell(&Folder::new(), &[], script).assert_fails_with(&["does not differ", "1 unit "]);
}

#[test]
fn a_command_that_does_not_repeat_is_refused_unless_that_stream_is_ignored() {
    let (folder, script) = (Folder::new(), r#"echo >>runs; wc -l <runs >&2; "$LUA" -e ''"#);
    bisect_shell(&folder, &[], script).assert_fails_with(&["not repeatable", "stderr line 1"]);
    bisect_shell(&folder, &["--ignore", "stderr"], script).assert_fails_with(&["does not differ"]);
    let third_run = r#"echo >>runs; "$LUA" -e ''; test "$(wc -l <runs)" != 3"#;
    bisect_shell(&Folder::new(), &[], third_run).assert_fails_with(&["in some runs and not"]);
}

#[test]
fn a_difference_that_no_unit_causes_is_not_pinned_on_one() {
    let when = |pattern| {
        let script = format!(r#""$LUA" -e ''; case "$JITD" in {pattern}) ;; *) echo odd;; esac"#);
        bisect_shell(&Folder::new(), &[], &script)
    };
    when("*,off,*").assert_fails_with(&["no unit is to blame"]);
    when("*,off,*|*,sync,*").assert_fails_with(&["only without `sync`"]);
}

#[test]
fn a_command_without_an_agent_or_that_cannot_run_is_refused() {
    let folder = Folder::new();
    bisect_shell(&folder, &[], "echo hello").assert_fails_with(&["no jitd agent"]);
    finish(&mut bisect(&folder, &[], "absent")).assert_fails_with(&[r#"cannot run "absent""#]);
    bisect_shell(&folder, &["--timeout", "0"], "true").assert_fails_with(&["seconds above 0"]);
    bisect_shell(&folder, &["--timeout", "0.2"], "yes").assert_fails_with(&["even with JITD=off"]);
}

#[test]
fn an_interrupt_ends_the_commands_processes_and_leaves_no_files() {
    let (folder, scratch) = (Folder::new(), Folder::new());
    let mut command = bisect(&folder, &[], "sh");
    command.args(["-c", "sleep 600 & echo $! >pid; wait"]).env("TMPDIR", scratch.path(""));
    let mut running = Running::start(command.stderr(std::process::Stdio::null()));
    let pid = wait_for_line(|| fs::read_to_string(folder.path("pid")).unwrap_or_default(), &[]);
    running.signal(Signal::INT);
    assert_eq!(running.wait().code(), Some(1));
    // A zombie has no program.
    let program = Path::new("/proc").join(pid.trim()).join("exe");
    eventually("the command's child is gone", || !program.exists());
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 0);
}
