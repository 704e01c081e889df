//! Names compiled code for `perf report`, in `/tmp/perf-PID.map`.

use super::process_file::ProcessFile;
use std::ops::Range;

static FILE: ProcessFile = ProcessFile::new("the perf map");

pub(super) fn add(code: Range<usize>, name: &str) {
    let line = format!("{:x} {:x} {}\n", code.start, code.len(), jitd_proto::printable(name));
    FILE.append(format!("/tmp/perf-{}.map", std::process::id()).as_ref(), |_, _| Ok(line.into()));
}
