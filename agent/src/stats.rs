//! What the agent counts, and the report of it.

use crate::options::{Destination, expand_pid};
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Ordering::Relaxed);
    }
}

macro_rules! stats {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The agent's counters at one moment.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub struct Stats { $($(#[$doc])* pub $name: u64,)* }

        #[derive(Default)]
        pub(crate) struct Counters { $(pub $name: Counter,)* }

        impl Counters {
            pub fn read(&self) -> Stats {
                Stats { $($name: self.$name.0.load(Ordering::Relaxed),)* }
            }
        }

        impl std::fmt::Display for Stats {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                $(writeln!(f, "jitd: {:<17}{:>10}", stringify!($name), self.$name)?;)*
                Ok(())
            }
        }
    };
}

stats! {
    /// Units that were compiled and installed.
    compiles,
    compile_failures,
    /// Times that the interpreter entered compiled code at the start of a function.
    call_entries,
    /// Times that it entered in the middle of one.
    osr_entries,
    /// Times that compiled code handed its frames back to the interpreter.
    deopts,
    /// Installed units whose assumptions broke.
    invalidations,
    /// Patchpoints that were turned into jumps.
    patches,
    code_bytes,
}

impl Stats {
    pub(crate) fn report(&self, destination: &Destination) {
        let Destination::File(path) = destination else {
            let _ = std::io::stderr().write_all(self.to_string().as_bytes());
            return;
        };
        let path = expand_pid(path);
        let json = serde_json::to_string_pretty(self).map_err(std::io::Error::from);
        if let Err(error) = json.and_then(|json| std::fs::write(&path, json + "\n")) {
            crate::log::warn(format!("cannot write the stats to {}: {error}", path.display()));
        }
    }
}
