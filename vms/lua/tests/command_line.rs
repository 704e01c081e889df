//! `jitd-lua` behaves as stock `lua` does, seen from outside the process.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::ptr;

/// The command, named `lua`, in the folder of the fixtures and with no Lua variables set.
fn lua(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jitd-lua"));
    command.arg0("lua").args(arguments).env_clear();
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command_line"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

struct Outcome {
    stdout: String,
    stderr: String,
    code: Option<i32>,
}

impl Outcome {
    fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        // The child may end without reading.
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Self::wait_for(child)
    }

    fn wait_for(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            code: output.status.code(),
        }
    }

    #[track_caller]
    fn success(self) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    fn failure(self) -> String {
        assert_eq!(self.code, Some(1));
        self.stderr
    }
}

fn run(arguments: &[&str]) -> Outcome {
    Outcome::of(&mut lua(arguments), "")
}

/// Pipes `input` to the interactive loop. The version line is left out of the result.
fn repl(input: &str) -> Outcome {
    let mut outcome = Outcome::of(&mut lua(&["-i"]), input);
    outcome.stdout = outcome.stdout.split_once('\n').unwrap().1.to_owned();
    outcome
}

/// Waits until the child has printed the line `ready`, and sends it SIGINT.
fn interrupt_when_ready(child: &mut Child) {
    // A buffer of one byte reads no further than that line.
    let mut lines = BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "ready"));
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGINT) }, 0);
}

#[test]
fn version_is_one_line_and_stdin_is_not_run() {
    let version = Outcome::of(&mut lua(&["-v"]), "print'ran'").success();
    assert!(version.starts_with("Lua 5.4.") && version.ends_with(" Lua.org, PUC-Rio\n"));
    assert_eq!(version.lines().count(), 1);
}

#[test]
fn a_bad_option_shows_the_usage_before_anything_runs() {
    for (arguments, complaint) in [
        (&["-eprint(1)", "-x"][..], "unrecognized option '-x'"),
        (&["--help"], "unrecognized option '--help'"),
        (&["-iv"], "unrecognized option '-iv'"),
        (&["-e"], "'-e' needs argument"),
        (&["-l", "-v"], "'-l' needs argument"),
    ] {
        let outcome = run(arguments);
        assert_eq!(outcome.stdout, "");
        let start = format!("lua: {complaint}\nusage: lua [options] [script [args]]\n");
        assert!(outcome.failure().starts_with(&start), "{arguments:?}");
    }
}

#[test]
fn options_run_in_order() {
    let outcome = run(&["-ewarn'off'", "-W", "-e", "warn'on'", "-lm=math", "-eprint(m.pi//1)"]);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("3.0\n", "Lua warning: on\n"));
}

#[test]
fn a_required_module_loses_its_version_in_the_global_name() {
    let preload = "package.preload['mod-2'] = function(name) return name end";
    assert_eq!(run(&["-e", preload, "-l", "mod-2", "-eprint(mod)"]).success(), "mod-2\n");
}

#[test]
fn a_script_gets_arg_and_varargs() {
    let output = run(&["-W", "--", "arguments.lua", "-v", ""]).success();
    assert_eq!(output, "-3=lua -2=-W -1=-- 0=arguments.lua 1=-v 2= \n-v\t\n");
}

#[test]
fn without_a_script_arg_starts_at_the_program() {
    assert_eq!(run(&["-eprint(arg[0], #arg)"]).success(), "lua\t1\n");
}

#[test]
fn varargs_come_from_arg_as_options_left_it() {
    let outcome = Outcome::of(&mut lua(&["-earg[1]=7", "-", "a", "b"]), "print(...)");
    assert_eq!(outcome.success(), "7\tb\n");
    assert_eq!(run(&["-earg=1", "-"]).failure(), "lua: 'arg' is not a table\n");
    let endless = "setmetatable(arg, {__len = function() return math.maxinteger end})";
    assert!(run(&["-e", endless, "-"]).failure().contains("too many arguments to script"));
}

#[test]
fn arguments_need_not_be_utf8() {
    let bytes = [&b"-ex='\xfe'"[..], b"-", b"\xff"].map(OsStr::from_bytes);
    let outcome = Outcome::of(lua(&[]).args(bytes), "print(x:byte(), (...):byte())");
    assert_eq!(outcome.success(), "254\t255\n");
}

#[test]
fn a_hyphen_after_the_options_end_is_a_file_name() {
    assert!(run(&["--", "-"]).failure().starts_with("lua: cannot open -"));
}

#[test]
fn stdin_is_the_default_program_and_fails_only_when_named() {
    assert_eq!(Outcome::of(&mut lua(&["-lmath"]), "print(1)").success(), "1\n");
    let unnamed = Outcome::of(&mut lua(&[]), "error'x'");
    assert!(unnamed.stderr.starts_with("lua: stdin:1: x\n"));
    assert_eq!(unnamed.code, Some(0));
    assert_eq!(Outcome::of(&mut lua(&["-"]), "error'x'").code, Some(1));
}

#[test]
fn lua_init_runs_first_and_the_versioned_name_wins() {
    let mut command = lua(&["-eprint(x)"]);
    assert_eq!(Outcome::of(command.env("LUA_INIT", "x=1"), "").success(), "1\n");
    command.env("LUA_INIT_5_4", "@arguments.lua");
    assert_eq!(Outcome::of(&mut command, "").success(), "0=lua 1=-eprint(x) \n\nnil\n");
    command.env("LUA_INIT_5_4", "error'x'");
    assert!(Outcome::of(&mut command, "").failure().starts_with("lua: LUA_INIT_5_4:1: x\n"));
}

#[test]
fn the_environment_can_be_ignored() {
    let mut command = lua(&["-E", "-eprint(x, package.path == 'p')"]);
    command.env("LUA_INIT", "x=1").env("LUA_PATH", "p");
    assert_eq!(Outcome::of(&mut command, "").success(), "nil\tfalse\n");
}

#[test]
fn an_error_stops_the_run_with_a_traceback() {
    let outcome = run(&["-eerror'boom'", "-eprint'later'"]);
    assert_eq!(outcome.stdout, "");
    assert_eq!(
        outcome.failure(),
        "lua: (command line):1: boom\nstack traceback:\n\t[C]: in function 'error'\n\
         \t(command line):1: in main chunk\n\t[C]: in ?\n"
    );
}

#[test]
fn error_objects_are_described() {
    let described = "error(setmetatable({}, {__tostring = function() return 'mine' end}))";
    assert_eq!(run(&["-e", described]).failure(), "lua: mine\n");
    assert!(run(&["-eerror{}"]).failure().starts_with("lua: (error object is a table value)\n"));
    assert!(run(&["-eerror(4.5)"]).failure().starts_with("lua: 4.5\nstack traceback:"));
}

#[test]
fn an_error_outside_any_chunk_is_reported() {
    for (object, message) in [("7", "lua: 7\n"), ("{}", "lua: (error message not a string)\n")] {
        let strict = format!("setmetatable(_G, {{__newindex = function() error({object}) end}})");
        assert_eq!(run(&["-e", &strict, "-lm=math"]).failure(), message);
    }
}

#[test]
fn the_state_closes_after_the_error_report() {
    let code = "x = setmetatable({}, {__gc = function() io.stderr:write'closed' end}) error'x'";
    assert!(run(&["-e", code]).failure().ends_with("[C]: in ?\nclosed"));
}

#[test]
fn buffered_output_is_written_at_exit() {
    assert_eq!(run(&["-eio.write'a'"]).success(), "a");
    let outcome = run(&["-eio.write'a' os.exit(3)"]);
    assert_eq!((&*outcome.stdout, outcome.code), ("a", Some(3)));
}

#[test]
fn the_collector_runs_in_generational_mode() {
    let code = "print(collectgarbage'isrunning', collectgarbage'incremental')";
    assert_eq!(run(&["-e", code]).success(), "true\tgenerational\n");
}

#[test]
fn call_hooks_see_only_the_chunks() {
    let count = "n = 0 debug.sethook(function() n = n + 1 end, 'c')";
    assert_eq!(Outcome::of(&mut lua(&["-e", count, "-"]), "print(n)").success(), "1\n");
}

#[test]
fn a_closed_pipe_ends_the_process() {
    let mut child = lua(&["-erepeat until not io.write'x'"]).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGPIPE));
}

#[test]
#[cfg(target_os = "linux")]
fn sigsegv_has_no_handler() {
    let code = "io.write(io.open'/proc/self/status':read'a':match'SigCgt:%s*(%x+)')";
    let caught = u64::from_str_radix(&run(&["-e", code]).success(), 16).unwrap();
    assert_eq!(caught & (1 << (libc::SIGSEGV - 1)), 0);
}

#[test]
fn ctrl_c_raises_an_error() {
    let mut child = lua(&["-eprint'ready' while true do end"]).spawn().unwrap();
    interrupt_when_ready(&mut child);
    assert!(Outcome::wait_for(child).failure().contains("interrupted!\nstack traceback:"));
}

#[test]
fn ctrl_c_can_be_caught_and_a_second_one_ends_the_process() {
    let code = "local function spin() print'ready' while true do end end pcall(spin) spin()";
    let mut child = lua(&["-e", code]).spawn().unwrap();
    interrupt_when_ready(&mut child);
    interrupt_when_ready(&mut child);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
}

#[test]
fn the_repl_survives_ctrl_c_in_each_entry() {
    let mut child = lua(&["-i"]).spawn().unwrap();
    let input = "print'ready' while true do end\n".repeat(2) + "6*7\n";
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    interrupt_when_ready(&mut child);
    interrupt_when_ready(&mut child);
    let outcome = Outcome::wait_for(child);
    assert_eq!(outcome.stderr.matches("interrupted!").count(), 2);
    assert_eq!((&*outcome.stdout, outcome.code), ("> 6*7\n42\n> \n", Some(0)));
}

#[test]
fn the_repl_prints_expressions_and_continues_statements() {
    let output = repl("1, nil\nx =\n2\n=x").success();
    assert_eq!(output, "> 1, nil\n1\tnil\n> x =\n>> 2\n> =x\n2\n> \n");
}

#[test]
fn the_repl_reports_errors_without_the_program_name_and_goes_on() {
    let outcome = repl("x = = 1\nprint = nil\n1\nx =\n");
    assert_eq!(
        outcome.stderr,
        "stdin:1: unexpected symbol near '='\n\
         error calling 'print' (attempt to call a nil value)\n\
         stdin:1: unexpected symbol near <eof>\n"
    );
    assert_eq!(outcome.code, Some(0));
}

#[test]
fn prompts_can_be_any_value() {
    let output = repl("_PROMPT, _PROMPT2 = 1, false\ndo\nend\n").success();
    assert!(output.ends_with("\n1do\nfalseend\n1\n"), "{output}");
    let broken = "_PROMPT = setmetatable({}, {__tostring = function() error('no', 0) end})\n";
    assert_eq!(repl(broken).failure(), "no\n");
}

#[test]
fn the_repl_shares_its_streams_with_lua() {
    let output = repl("x = io.read()\ndata\ndo io.write(x) end\n").success();
    assert_eq!(output, "> x = io.read()\n> do io.write(x) end\ndata> \n");
}

/// The command with no arguments, on a pseudo-terminal.
struct Terminal {
    child: Child,
    master: File,
}

impl Terminal {
    fn open(kind: &str) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: the other arguments are optional, and on success both descriptors are new.
        let (master, slave) = unsafe {
            let status =
                libc::openpty(&mut master, &mut slave, ptr::null_mut(), ptr::null(), ptr::null());
            assert_eq!(status, 0);
            for descriptor in [master, slave] {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        let stream = || slave.try_clone().unwrap();
        let mut command = lua(&[]);
        command.env("TERM", kind).stdin(stream()).stdout(stream()).stderr(stream());
        // A shell's background job inherits SIGINT as ignored, which a terminal's job does not.
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        let mut terminal = Self { child: command.spawn().unwrap(), master };
        terminal.read_until("PUC-Rio");
        terminal
    }

    fn read_until(&mut self, text: &str) {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            let mut byte = [0];
            if let Err(error) = self.master.read_exact(&mut byte) {
                panic!("{error}: no {text:?} in {:?}", String::from_utf8_lossy(&seen));
            }
            seen.extend(byte);
        }
    }

    fn type_at_prompt(&mut self, keys: &[u8]) {
        self.read_until("> ");
        self.master.write_all(keys).unwrap();
    }
}

#[test]
fn a_terminal_has_history_and_keeps_lines_typed_ahead() {
    let mut terminal = Terminal::open("xterm");
    terminal.type_at_prompt(b"n = 1000\rdo n = n + 1\rprint(n) end\r");
    terminal.read_until("1001\r\n");
    terminal.type_at_prompt(b"\x1b[A\r");
    terminal.read_until("1002\r\n");
    terminal.type_at_prompt(b"\x04");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(0));
}

#[test]
fn bad_bytes_on_a_terminal_drop_the_line_and_ctrl_c_quits() {
    let mut terminal = Terminal::open("xterm");
    terminal.type_at_prompt(b"\xff");
    terminal.read_until("not UTF-8");
    terminal.type_at_prompt(b"\x03");
    assert_eq!(terminal.child.wait().unwrap().signal(), Some(libc::SIGINT));
}

#[test]
fn a_dumb_terminal_goes_on_after_an_abandoned_entry() {
    let mut terminal = Terminal::open("dumb");
    terminal.type_at_prompt(b"do\n");
    terminal.type_at_prompt(b"\x04");
    terminal.read_until("near <eof>");
    terminal.type_at_prompt(b"6*7\n");
    terminal.read_until("42\r\n");
    terminal.type_at_prompt(b"\x04");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(0));
}
