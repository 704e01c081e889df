//! Names compiled code for `perf report`, in `/tmp/perf-PID.map`.

use super::process_file::ProcessFile;
use std::ops::Range;

static FILE: ProcessFile = ProcessFile::new("the perf map");
static SHARED_FILE: ProcessFile = ProcessFile::keeping_old("the perf map");

pub(super) fn add(code: Range<usize>, name: &str, is_shared: bool) {
    let file = if is_shared { &SHARED_FILE } else { &FILE };
    let line = format!("{:x} {:x} {}\n", code.start, code.len(), jitd_proto::printable(name));
    file.append(format!("/tmp/perf-{}.map", std::process::id()).as_ref(), |_, _| Ok(line.into()));
}
