//! Follows a process's own perf map, in which a JIT that jitd knows nothing of names its code.
//!
//! Each line has an address and a size in hexadecimal, and then a name. The file only grows, and has no times, so a
//! later line replaces those that it overlaps.

use crate::pids;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// What lies past this in the file is not read.
const MAX_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct PerfMap {
    source: Option<Source>,
    /// Each name with the end of its code, by the start.
    names: BTreeMap<u64, (u64, String)>,
}

struct Source {
    /// The process's `/tmp`, which differs in a container. Held open, it outlives the process.
    folder: File,
    name: String,
    user: u32,
    /// How much has been read.
    offset: u64,
}

impl Source {
    fn of(pid: u32) -> Option<Source> {
        let process = pids::folder(pid).ok()?;
        let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
        let folder =
            File::options().read(true).custom_flags(flags).open(process.join("root/tmp")).ok()?;
        let (name, user) =
            (format!("perf-{}.map", pids::own_number(pid)?), fs::metadata(process).ok()?.uid());
        Some(Source { folder, name, user, offset: 0 })
    }

    /// The whole lines that have been added.
    fn read_new(&mut self) -> Option<Vec<u8>> {
        // Anyone can plant a file in /tmp, and opening a FIFO would block.
        let path =
            Path::new("/proc/self/fd").join(self.folder.as_raw_fd().to_string()).join(&self.name);
        let mut file = File::options()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(path)
            .ok()?;
        file.metadata().ok().filter(|it| it.is_file() && it.uid() == self.user)?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.offset)).ok()?;
        file.take(MAX_BYTES - self.offset).read_to_end(&mut bytes).ok()?;
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n')? + 1);
        self.offset += bytes.len() as u64;
        Some(bytes)
    }
}

fn parse(line: &str) -> Option<(Range<u64>, &str)> {
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    let start = number(start)?;
    Some((start..start.checked_add(number(size)?)?, name.trim_start()))
        .filter(|it| !it.0.is_empty())
}

impl PerfMap {
    pub fn of(pid: u32) -> PerfMap {
        PerfMap { source: Source::of(pid), names: BTreeMap::new() }
    }

    pub fn read_new(&mut self) {
        if let Some(bytes) = self.source.as_mut().and_then(Source::read_new) {
            self.add(&String::from_utf8_lossy(&bytes));
        }
    }

    fn add(&mut self, lines: &str) {
        for (addresses, name) in lines.lines().filter_map(parse) {
            let before = self.names.range(..addresses.start).next_back();
            let first = before
                .filter(|(_, (end, _))| *end > addresses.start)
                .map_or(addresses.start, |it| *it.0);
            self.names.extract_if(first..addresses.end, |_, _| true).for_each(drop);
            self.names.insert(addresses.start, (addresses.end, name.into()));
        }
    }

    pub fn name_at(&self, address: u64) -> Option<&str> {
        let (_, (end, name)) = self.names.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_line_replaces_what_it_overlaps_and_a_bad_one_is_skipped() {
        let mut map = PerfMap::default();
        map.add("1000 10 old\n1010 10 kept one\r\nnonsense\nffffffffffffffff 2 wraps\n0xff8  0x10 new\n");
        let names = [0xff7, 0x1000, 0x1008, 0x101f, 0x1020].map(|address| map.name_at(address));
        assert_eq!(names, [None, Some("new"), None, Some("kept one"), None]);
        map.add("1018 4 inner\n");
        assert_eq!([0x1010, 0x1018].map(|address| map.name_at(address)), [None, Some("inner")]);
    }
}
