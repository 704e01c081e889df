//! Starts `jitd-lua` and collects what it reports. `harness.lua` is the other half.

use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const JITD_LUA: &str = env!("CARGO_BIN_EXE_jitd-lua");
pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jit");

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The `JITD` options that a program must not be able to tell from `off`.
pub const MODES: [&str; 6] = [
    "",
    "threshold=2",
    "sync,threshold=2,verify",
    "sync,threshold=2,verify,deopt-every=7",
    "sync,threshold=2,verify,invalidate-every=50",
    "sync,threshold=40,verify",
];

pub struct Process {
    child: Child,
    reports: TempDir,
    title: String,
}

impl Process {
    /// Starts the program in the folder of the fixtures.
    pub fn start(program: &str, options: &str, arguments: &[&str]) -> Process {
        let reports = TempDir::new().unwrap();
        let path = |name| reports.path().join(name);
        let (log, stats) = (path("log"), path("stats"));
        // Forced deopts come by the million, and writing each would take most of the suite's time.
        let repeats = if options.contains("deopt-every") { "" } else { "log-repeats," };
        let child = Command::new(program)
            .args(arguments)
            .current_dir(FIXTURES)
            .env(
                "ON_ONE_CORE",
                (std::thread::available_parallelism().unwrap().get() == 1).to_string(),
            )
            .env(
                "JITD",
                format!(
                    "no-advice,{repeats}log={},stats={},{options}",
                    log.display(),
                    stats.display()
                ),
            )
            .env_remove("LUA_INIT")
            .env_remove("LUA_INIT_5_4")
            .stdin(Stdio::null())
            .stdout(File::create(path("stdout")).unwrap())
            .stderr(File::create(path("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
        let title = format!("JITD={options} {program} {}", arguments.join(" "));
        Process { child, reports, title }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn read(&self, report: &str) -> String {
        let bytes = fs::read(self.reports.path().join(report)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into()
    }

    fn wait_for<T>(&mut self, what: &str, mut poll: impl FnMut(&mut Self) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(found) = poll(self) {
                return found;
            }
            assert!(started.elapsed() < PATIENCE, "{}: gave up waiting for {what}", self.title);
            sleep(Duration::from_millis(2));
        }
    }

    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_for(text, |process| process.read("stdout").contains(text).then_some(()));
    }

    /// Waits until the process has computed for a while longer, however busy the machine is.
    pub fn wait_for_cpu_time(&mut self) {
        let path = format!("/proc/{}/stat", self.id());
        let user_ticks = || -> u64 {
            let stat = fs::read_to_string(&path).unwrap();
            stat.rsplit_once(") ").unwrap().1.split(' ').nth(11).unwrap().parse().unwrap()
        };
        let enough = user_ticks() + 3;
        self.wait_for("CPU time", |_| (user_ticks() >= enough).then_some(()));
    }

    pub fn finish(mut self) -> Run {
        Run {
            status: self.wait_for("the exit", |process| process.child.try_wait().unwrap()),
            stdout: self.read("stdout"),
            stderr: self.read("stderr"),
            log: self.read("log"),
            stats: serde_json::from_str(&self.read("stats")).unwrap_or_default(),
            title: self.title.clone(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub log: String,
    stats: serde_json::Value,
    title: String,
}

/// Runs `jitd-lua`, which must succeed.
#[track_caller]
pub fn run(options: &str, arguments: &[&str]) -> Run {
    let run = Process::start(JITD_LUA, options, arguments).finish();
    run.check(run.status.success() && run.stderr.is_empty(), "the program failed");
    run
}

impl Run {
    #[track_caller]
    pub fn check(&self, holds: bool, complaint: &str) {
        let Run { title, status, stderr, log, .. } = self;
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(20)..].join("\n");
        assert!(holds, "{complaint}\n{title}\n{status}\n{stderr}The log ends:\n{tail}");
    }

    #[track_caller]
    pub fn stat(&self, name: &str) -> u64 {
        self.stats[name].as_u64().unwrap_or_else(|| panic!("{}: no stat {name}", self.title))
    }

    pub fn entries(&self) -> u64 {
        self.stat("call_entries") + self.stat("osr_entries")
    }

    /// The lines of one kind that the log has after the program last called `mark`, except for
    /// those that a stress option or the harness caused.
    pub fn events_after_mark(&self, kind: &str) -> impl Iterator<Item = &str> {
        let (_, events) = self.log.rsplit_once("mark\n").expect("the program calls `mark`");
        let prefix = format!("jitd: {kind} ");
        events.lines().filter(move |line| {
            line.starts_with(&prefix) && !line.ends_with("forced") && !line.contains("harness.lua")
        })
    }

    /// Checks that code from `source` was compiled, that code was entered, and that no compile failed.
    #[track_caller]
    pub fn assert_compiled(&self, source: &str) {
        self.check(self.stat("compile_failures") == 0, "a compile failed");
        let compiles_it = |line: &str| line.starts_with("jitd: compile ") && line.contains(source);
        self.check(self.stat("compiles") > 0, "nothing was compiled");
        self.check(self.log.lines().any(compiles_it), &format!("{source} was not compiled"));
        self.check(self.entries() > 0, "no compiled code was entered");
    }

    #[track_caller]
    pub fn assert_prints_as(&self, reference: &Run) {
        reference.check(!reference.stdout.is_empty(), "the program printed nothing");
        for (index, (got, wanted)) in self.stdout.lines().zip(reference.stdout.lines()).enumerate()
        {
            if got != wanted {
                self.check(false, &format!("line {} is\n  {got}\nand not\n  {wanted}", index + 1));
            }
        }
        self.check(self.stdout == reference.stdout, "the output has another length");
    }
}
