//! Writes each unit as text, under the option `dump`, for `jitd compile` to replay.

use crate::base::options::{Options, expand_pid};
use crate::base::stderr::WarnOnce;
use jitd_compiler::Unit;
use std::fs;

pub(crate) struct Dumps(WarnOnce);

impl Dumps {
    pub fn new() -> Dumps {
        Dumps(WarnOnce::new())
    }

    pub fn write(&self, options: &Options, number: u64, unit: &Unit) {
        let Some(folder) = options.dump.as_deref().map(expand_pid) else { return };
        let path = folder.join(format!("{}-{number:05}.jitd", std::process::id()));
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&path, unit.to_string()));
        if let Err(error) = written {
            self.0.warn(format!("cannot write {}: {error}", path.display()));
        }
    }
}
