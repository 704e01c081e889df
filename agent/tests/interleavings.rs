//! A loom model of install against invalidate. It runs the agent's own `lifecycle` in every order
//! that the memory model allows, with a locked list standing in for the map of dependents.

#[expect(dead_code, reason = "the agent uses the rest")]
#[path = "../src/code/lifecycle.rs"]
mod lifecycle;

use lifecycle::{Lifecycle, Status};
use loom::sync::atomic::{AtomicU32, Ordering::Relaxed};
use loom::sync::{Arc, Mutex};
use loom::thread;

mod sync {
    pub use loom::sync::atomic::AtomicBool;
    use loom::sync::atomic::Ordering::{Acquire, Release};
    pub use loom::sync::{Mutex, MutexGuard};

    /// loom has none, so the value is published through a flag that it can see.
    pub struct OnceLock<T>(std::sync::OnceLock<T>, AtomicBool);

    impl<T> Default for OnceLock<T> {
        fn default() -> Self {
            OnceLock(Default::default(), Default::default())
        }
    }

    impl<T> OnceLock<T> {
        pub fn get(&self) -> Option<&T> {
            self.1.load(Acquire).then(|| self.0.get())?
        }

        pub fn get_or_init(&self, make: impl FnOnce() -> T) {
            let value = make();
            self.0.get_or_init(|| value);
            self.1.store(true, Release);
        }
    }
}

struct Code {
    assumed: u32,
    patches: AtomicU32,
}

type Body = Arc<Lifecycle<Code>>;

/// A value that code takes for a constant.
#[derive(Default)]
struct Global {
    value: AtomicU32,
    dependents: Mutex<Vec<Body>>,
}

impl Global {
    fn assume(&self, body: &Body) -> u32 {
        self.dependents.lock().unwrap().push(body.clone());
        self.value.load(Relaxed)
    }

    fn set(&self, value: u32) {
        self.value.store(value, Relaxed);
        for body in self.dependents.lock().unwrap().drain(..) {
            body.invalidate(|code| _ = code.patches.fetch_add(1, Relaxed));
        }
    }
}

fn install(body: &Body, assumed: u32) {
    body.finish(|| Ok(Code { assumed, patches: AtomicU32::new(0) }));
}

fn install_on_the_pool(body: &Body, assumed: u32) -> thread::JoinHandle<()> {
    let body = body.clone();
    thread::spawn(move || install(&body, assumed))
}

/// It cannot be entered, and a frame that is in it leaves at its next patchpoint.
fn assert_harmless(body: &Body) {
    assert!(matches!(body.status(), Status::Invalid));
    assert!(body.code().is_none_or(|code| code.patches.load(Relaxed) == 1));
}

#[test]
fn code_that_is_still_valid_has_the_value_that_another_thread_set() {
    static INSTALLS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    loom::model(|| {
        let (global, body) = (Arc::new(Global::default()), Arc::new(Lifecycle::new()));
        let shared = global.clone();
        let writer = thread::spawn(move || shared.set(1));
        install_on_the_pool(&body, global.assume(&body)).join().unwrap();
        writer.join().unwrap();
        match body.status() {
            Status::Installed(code) => {
                assert_eq!((code.assumed, code.patches.load(Relaxed)), (1, 0));
                INSTALLS.fetch_add(1, Relaxed);
            }
            _ => assert_harmless(&body),
        }
    });
    assert!(INSTALLS.load(Relaxed) > 0);
}

#[test]
fn a_value_that_changes_and_changes_back_during_a_compile_ends_it() {
    loom::model(|| {
        let (global, body) = (Global::default(), Arc::new(Lifecycle::new()));
        let pool = install_on_the_pool(&body, global.assume(&body));
        global.set(1);
        assert_harmless(&body);
        global.set(0);
        pool.join().unwrap();
        assert_harmless(&body);
    });
}

#[test]
fn each_of_two_threads_that_break_one_unit_returns_after_its_one_patch() {
    loom::model(|| {
        let (first, second) = (Global::default(), Global::default());
        let body = Arc::new(Lifecycle::new());
        let pool = install_on_the_pool(&body, first.assume(&body) + second.assume(&body));
        let shared = body.clone();
        let other = thread::spawn(move || {
            second.set(1);
            assert_harmless(&shared);
        });
        first.set(1);
        assert_harmless(&body);
        [pool, other].into_iter().for_each(|thread| thread.join().unwrap());
    });
}
