//! Code, lines and unwind records for `perf inject --jit`, in the format that Linux's
//! `tools/perf/Documentation/jitdump-specification.txt` gives.

use super::process_file::ProcessFile;
use crate::base::clock::perf_timestamp;
use crate::base::x64::{elf, unwind};
use crate::code::installed::InstalledCode;
use crate::code::placement::CodeMemory;
use jitd_proto::code::CodeMap;
use jitd_proto::printable;
use rustix::mm::{MapFlags, ProtFlags, mmap};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MAGIC: u32 = 0x4A69_5444;
const VERSION: u32 = 1;
const HEADER_BYTES: u32 = 40;
const RECORD_HEADER_BYTES: usize = 16;

#[derive(Clone, Copy)]
enum Kind {
    Load = 0,
    DebugInfo = 2,
    UnwindingInfo = 4,
}

static FILE: ProcessFile = ProcessFile::new("the jitdump");
/// perf makes a file for each index, and units of different agents have the same numbers.
static NEXT_INDEX: AtomicU64 = AtomicU64::new(1);

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn u32s(&mut self, numbers: &[u32]) {
        self.0.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }

    fn u64s(&mut self, numbers: &[u64]) {
        self.0.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }

    fn text(&mut self, text: &str) {
        self.0.extend(printable(text).bytes().chain([0]));
    }

    fn record(&mut self, kind: Kind, write: impl FnOnce(&mut Bytes)) {
        let mut body = Bytes::default();
        write(&mut body);
        self.u32s(&[kind as u32, (RECORD_HEADER_BYTES + body.0.len()) as u32]);
        self.u64s(&[perf_timestamp()]);
        self.0.extend(body.0);
    }
}

pub(super) fn add(folder: &Path, installed: &InstalledCode) {
    let (pid, map, mut out) = (std::process::id(), installed.map(), Bytes::default());
    FILE.append(&folder.join(format!("jit-{pid}.dump")), |file, is_new| {
        if is_new {
            mark(file)?;
            out.u32s(&[MAGIC, VERSION, HEADER_BYTES, elf::MACHINE.0.into(), 0, pid]);
            out.u64s(&[perf_timestamp(), 0]);
        }
        // The first two records are about the load that follows them.
        out.record(Kind::DebugInfo, |body| lines(body, &map));
        let (start, code) = (map.addresses().start, installed.memory.read());
        let code = &code[map.instructions.start as usize..];
        // perf takes the tables to lie after the code, where the host may have put more.
        if let CodeMemory::Agent(_) = installed.memory {
            let tables =
                unwind::tables_for_perf(&installed.frame_changes, map.instructions.clone())?;
            out.record(Kind::UnwindingInfo, |body| {
                body.u64s(
                    &[tables.len(), unwind::INDEX_BYTES, tables.len()].map(|size| size as u64),
                );
                body.0.extend(&tables);
            });
        }
        out.record(Kind::Load, |body| {
            body.u32s(&[pid, rustix::thread::gettid().as_raw_pid() as u32]);
            body.u64s(&[start, start, code.len() as u64, NEXT_INDEX.fetch_add(1, Relaxed)]);
            body.text(&map.name);
            body.0.extend(code);
        });
        Ok(out.0)
    });
}

/// perf learns of the file from an executable mapping of it, which stays for a perf that comes later.
fn mark(file: &File) -> io::Result<()> {
    let protection = ProtFlags::READ | ProtFlags::EXEC;
    // SAFETY: the kernel picks a free address, and nothing reads or runs the mapping.
    let mapped = unsafe { mmap(std::ptr::null_mut(), 1, protection, MapFlags::PRIVATE, file, 0) };
    mapped.map(drop).map_err(|error| {
        io::Error::other(format!("cannot map it ({error}); is its folder mounted noexec?"))
    })
}

fn lines(body: &mut Bytes, map: &CodeMap) {
    // perf ends the table at its last entry.
    let end = map.lines.last().map(|&(_, line)| (map.instructions.end, line));
    body.u64s(&[map.addresses().start, (map.lines.len() + usize::from(end.is_some())) as u64]);
    for (offset, source) in map.lines.iter().copied().chain(end) {
        body.u64s(&[map.address + u64::from(offset)]);
        body.u32s(&[source.line, 0]);
        body.text(&map.functions[source.function as usize].file);
    }
}
