//! Runs the same small job in Lua or in Python.

use crate::harness::*;
use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

#[derive(Clone, Copy)]
pub enum Guest {
    Lua,
    Python,
}

/// Defines a test of each of these functions for each guest.
macro_rules! for_each_guest {
    ($($test:ident),* $(,)?) => {
        mod lua {
            $(#[test] fn $test() { super::$test(super::Guest::Lua) })*
        }
        mod python {
            $(#[test] #[ignore = "needs JITD_TEST_PYTHON"] fn $test() { super::$test(super::Guest::Python) })*
        }
    };
}
pub(super) use for_each_guest;

impl Guest {
    pub fn file(self) -> (&'static str, &'static str) {
        match self {
            Guest::Lua => ("job.lua", include_str!("v1/job.lua")),
            Guest::Python => ("job.py", include_str!("v1/job.py")),
        }
    }

    /// The folder may have its own version of the file.
    pub fn start(self, folder: &Folder, options: &str) -> Job {
        let ((name, source), outputs) = (self.file(), Folder::new());
        if !folder.path(name).exists() {
            folder.write(name, source);
        }
        let mut command = folder.command(match self {
            Guest::Lua => lua_binary(),
            Guest::Python => {
                std::env::var_os("JITD_TEST_PYTHON").expect("set JITD_TEST_PYTHON").into()
            }
        });
        command.args(matches!(self, Guest::Python).then_some("-mjitd")).arg(name);
        let socket = folder.socket();
        command.env(
            "JITD",
            format!(
                "threshold=100,log,log-repeats,service=shop,socket={},{options}",
                socket.display()
            ),
        );
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(outputs.path(name)).unwrap());
        Job {
            process: Running::start(command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr)),
            outputs,
        }
    }

    /// Returns the log, once the job has given the right result.
    #[track_caller]
    pub fn run(self, folder: &Folder, options: &str) -> Log {
        self.start(folder, options).finish()
    }

    /// The daemon must have profiles for it.
    #[track_caller]
    pub fn run_warm(self, folder: &Folder) -> Log {
        let job = self.start(folder, "");
        job.wait_for_log("the daemon has the profiles");
        job.finish()
    }
}

pub struct Job {
    process: Running,
    outputs: Folder,
}

impl Job {
    fn read(&self, output: &str) -> String {
        fs::read_to_string(self.outputs.path(output)).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        wait_for_line(|| self.read("stderr"), &[words]);
    }

    #[track_caller]
    fn work(&self, value: &str, wanted: &str) {
        let before = self.read("stdout");
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{value}").unwrap();
        let answer = wait_for_line(|| self.read("stdout")[before.len()..].into(), &[]);
        assert_eq!(answer.trim_end(), wanted, "{}", self.read("stderr"));
    }

    /// Gives it integers until both functions are compiled.
    #[track_caller]
    pub fn heat(&self) {
        eventually("both functions are compiled", || {
            self.work("4", "12 -4");
            Log(self.read("stderr")).with("compile") == BOTH
        });
    }

    #[track_caller]
    pub fn finish(self) -> Log {
        self.heat();
        self.finish_at_once()
    }

    /// It ends with a float.
    #[track_caller]
    pub fn finish_at_once(mut self) -> Log {
        self.work("4", "12 -4");
        self.work("4.5", "13.5 -4.5");
        drop(self.process.0.stdin.take());
        assert!(self.process.wait().success(), "{}", self.read("stderr"));
        Log(self.read("stderr"))
    }
}

pub struct Log(pub String);

impl Log {
    /// Those of the job's two functions that have such a line.
    pub fn with(&self, event: &str) -> Vec<&'static str> {
        let has = |name: &&str| self.0.contains(&format!("jitd: {event} {name} "));
        ["triple", "negate"].into_iter().filter(has).collect()
    }

    /// Only these functions started from a profile, and only the others had a deopt.
    #[track_caller]
    pub fn assert_warm(&self, warm: &[&str]) {
        let cold = ["triple", "negate"]
            .into_iter()
            .filter(|name| !warm.contains(name))
            .collect::<Vec<_>>();
        assert_eq!((&*self.with("inherit"), self.with("deopt")), (warm, cold), "{}", self.0);
    }
}

pub const BOTH: &[&str] = &["triple", "negate"];

/// Waits until the daemon has stored the profile of each of the job's functions as it was at exit.
pub fn wait_until_stored(daemon: &Daemon, folder: &Folder) {
    daemon.wait_for_total("jitd_agents", 0);
    eventually("the job's profiles are stored", || {
        super::recall(folder, "shop").len() >= BOTH.len()
    });
}
