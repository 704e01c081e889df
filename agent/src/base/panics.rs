//! Catches the panics of a compile, and keeps their messages off the host's stderr.
//!
//! Only the process's one panic hook can do that. Ours passes every other panic on to the hook that
//! was there before it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: Cell<Option<String>> = const { Cell::new(None) };
}

pub(crate) fn install_hook() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    // A panic that aborts must be seen, and a thread that is unwinding may not change the hook.
    if cfg!(panic = "abort") || std::thread::panicking() {
        return;
    }
    let _no_fork = crate::base::fork::hold_off();
    if !IS_INSTALLED.swap(true, Ordering::Relaxed) {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match IS_CONTAINED.get() {
            true => _ = MESSAGE.try_with(|message| message.set(Some(panic.to_string()))),
            false => previous(panic),
        }));
    }
}

/// The error reads `panicked at PLACE: MESSAGE`, or only `panicked` if the host has replaced our hook.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let was_contained = IS_CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(was_contained);
    outcome.map_err(|_| match MESSAGE.try_with(Cell::take) {
        Ok(Some(message)) => message.replacen('\n', " ", 1),
        _ => "panicked".into(),
    })
}
