//! Runs a scenario as a process of its own: this program, started again with the scenario's place.

use crate::harness::{Finished, Folder, finish};
use jitd_agent::{Agent, Options, Stats};
use std::io;

const VARIABLE: &str = "SURVIVAL_SCENARIO";
/// Low enough to compile soon, and high enough for a steady profile.
const THRESHOLD: &str = "threshold=40";

/// Made at its first use, so that a scenario can shut a sandbox first.
pub fn agent() -> &'static Agent {
    Agent::of_process(Options::from_environment)
}

pub fn stats() -> Stats {
    agent().stats()
}

pub fn is_jit_on() -> bool {
    !agent().options().off
}

/// Runs before the test harness has started a thread or printed anything.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_THE_TESTS: extern "C" fn() = play_if_asked;

fn origin() -> *const () {
    play_if_asked as *const ()
}

extern "C" fn play_if_asked() {
    let Ok(distance) = std::env::var(VARIABLE) else { return };
    let address = origin().wrapping_byte_offset(distance.parse().unwrap());
    // SAFETY: `play` measured the distance to a `fn()` in this same program.
    unsafe { std::mem::transmute::<*const (), fn()>(address)() };
    std::process::exit(0);
}

pub struct Run {
    pub finished: Finished,
    pub log: String,
    stats: serde_json::Value,
}

impl Run {
    #[track_caller]
    pub fn stat(&self, name: &str) -> u64 {
        self.stats[name].as_u64().unwrap()
    }

    /// Checks that the workload's code was entered, and left by a guard and by an invalidation.
    #[track_caller]
    pub fn assert_ran_compiled(&self) {
        let entries = self.stat("call_entries") + self.stat("osr_entries");
        assert!(entries > 0 && self.stat("invalidations") > 0, "{}\n{}", self.stats, self.log);
        assert!(self.log.contains("saw float"), "{}", self.log);
    }
}

/// The agent looks for a daemon at the folder's socket, and nowhere else.
#[track_caller]
pub fn play(folder: &Folder, options: &str, scenario: fn()) -> Run {
    let distance = (scenario as usize).wrapping_sub(origin().addr()) as isize;
    let mut command = folder.command(std::env::current_exe().unwrap());
    let reports = "socket=agent.sock,log=log,stats=stats";
    command.env(VARIABLE, distance.to_string());
    let finished = finish(command.env("JITD", format!("{THRESHOLD},{reports},{options}")));
    let take = |name| {
        let text = std::fs::read_to_string(folder.path(name)).unwrap_or_default();
        let _ = std::fs::remove_file(folder.path(name));
        text
    };
    Run { finished, log: take("log"), stats: take("stats").parse().unwrap_or_default() }
}

#[track_caller]
pub fn survive_in(folder: &Folder, options: &str, scenario: fn()) -> Run {
    let (expected, run) = (play(folder, "off", scenario).finished, play(folder, options, scenario));
    assert!(expected.status.code().is_some() && !expected.stdout.is_empty(), "{expected:#?}");
    assert_eq!(expected.stderr, "");
    assert_eq!(format!("{:#?}", run.finished), format!("{expected:#?}"), "\n{}", run.log);
    run
}

#[track_caller]
pub fn survive(options: &str, scenario: fn()) -> Run {
    survive_in(&Folder::new(), options, scenario)
}

/// Runs `work` in a forked child, and waits until that has succeeded.
pub fn in_child(work: impl FnOnce()) {
    // SAFETY: the child uses the agent, which is made for this, and the C library's allocator.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "{}", io::Error::last_os_error());
    if child == 0 {
        // SAFETY: a child that hangs ends with its parent. `_exit` writes no report over the parent's.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err();
            libc::_exit(failed.into());
        }
    }
    let mut status = -1;
    // SAFETY: `status` is a place for the result, and the child is ours.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0, "the child failed");
}
