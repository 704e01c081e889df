//! Finds warm code. Counting every call would slow the code that stays interpreted, so a thread
//! has the interpreter say where it is, less and less often while that shows nothing new.

use crate::callbacks::with_jit;
use crate::heap::Thread;
use crate::jit::Jit;
use crate::{abi, stopwatch};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

const FIRST_PERIOD_MICROS: u32 = 2_000;
/// The longest while samples land in code that is not hot yet.
const SEARCHING_PERIOD_MICROS: u32 = 3_000;
const LONGEST_PERIOD_MICROS: u32 = 20_000;
/// A hot function's callers have its loop, or are worth inlining it into.
const SAMPLED_FRAMES: u32 = 3;

/// Such ticks are not counted, so they are estimated from the time.
const NANOS_PER_ADVISED_TICK: u128 = 100;

static PERIOD_MICROS: AtomicU32 = AtomicU32::new(FIRST_PERIOD_MICROS);
/// Between these two, it is posted.
const ANSWERED: u32 = 0;
const AWAITED: u32 = 2;
static REQUEST: AtomicU32 = AtomicU32::new(ANSWERED);
static IS_STOPPING: AtomicBool = AtomicBool::new(false);
/// Locked only under the GIL.
static THREAD: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

fn sampling_thread() -> MutexGuard<'static, Option<JoinHandle<()>>> {
    THREAD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start() -> std::io::Result<()> {
    let mut thread = sampling_thread();
    if thread.is_none() {
        IS_STOPPING.store(false, SeqCst);
        *thread = Some(jitd_agent::spawn_thread("jitd-sample", run)?);
    }
    Ok(())
}

/// Returns whether it was running.
pub fn stop() -> bool {
    let thread = sampling_thread().take();
    IS_STOPPING.store(true, SeqCst);
    thread.inspect(|it| it.thread().unpark()).is_some_and(|it| it.join().is_ok())
}

/// While the interpreter is blocked, the last request stays open and this thread sleeps.
fn run() {
    while !IS_STOPPING.load(SeqCst) {
        thread::park_timeout(Duration::from_micros(PERIOD_MICROS.load(SeqCst).into()));
        if IS_STOPPING.load(SeqCst) {
            // The wake-up has been used.
            break;
        } else if REQUEST.fetch_update(SeqCst, SeqCst, |it| Some(AWAITED.min(it + 1)))
            != Ok(ANSWERED)
        {
            thread::park();
        } else {
            stopwatch::note_request();
            if !abi::jitd_post(on_sample) {
                REQUEST.store(ANSWERED, SeqCst);
            }
        }
    }
}

extern "C" fn on_sample(_: *mut c_void) -> c_int {
    let longest =
        if with_jit(take_sample) { SEARCHING_PERIOD_MICROS } else { LONGEST_PERIOD_MICROS };
    PERIOD_MICROS.store(longest.min(PERIOD_MICROS.load(SeqCst) / 8 * 9), SeqCst);
    if REQUEST.swap(ANSWERED, SeqCst) == AWAITED {
        sampling_thread().as_ref().inspect(|it| it.thread().unpark());
    }
    0
}

/// Returns whether the innermost code is still to earn its compile.
fn take_sample(jit: &Jit) -> bool {
    jit.vm.keep_up();
    let Some(time) = stopwatch::note_answer() else { return false };
    let period = time.min(Duration::from_micros(PERIOD_MICROS.load(SeqCst).into()));
    let frames = Thread::current().frames().take_while(|_| jit.is_on());
    let mut is_wanted = false;
    for (depth, record) in
        (0..SAMPLED_FRAMES).zip(frames.filter_map(|frame| jit.warm(frame.code())))
    {
        if depth == 0 && jit.vm.agent().wants_advice() && abi::jitd_is_monitored(record.code) {
            let why =
                ["a tracer, a profiler or a monitoring tool is on", "Switch that off around it."];
            let ticks = (period.as_nanos() / NANOS_PER_ADVISED_TICK) as u64;
            record.details().inspect(|it| {
                jit.vm.agent().advise_interpreted(&it.function, ticks, || why.map(String::from))
            });
        }
        if record.is_muted() {
            // Not every tool says when it leaves.
            jit.make_way(Some(record.code), false);
        }
        if record.account.is_new() {
            // The code may be older than the profiles.
            jit.follow_prospect(record.code);
        }
        if record.account.earn_by_sample(period / (1 << depth)) {
            if !record.is_counted() {
                record.rest.update(|rest| rest.saturating_sub(record.account.ticks_earned()));
            }
            record.set_counted(true);
        } else {
            is_wanted |= depth == 0 && !record.is_counted();
        }
    }
    is_wanted
}
