//! Keeps compiled code in files, for later processes that build the same units.
//!
//! **Problem.** A saved profile spares a warm start its deopts, but most of what the JIT costs is the compiler.
//!
//! **Approach.** Compiling is a pure function, and code has no addresses until it is installed. So a result is stored
//! under a hash of all that went into it. The host still translates, and so makes its guards and assumptions for the
//! heap that it has now: a cache that is stale only misses.
//!
//! **Invariant.** Code is taken only from a folder and a file that no other user can write, and only if its checksum,
//! which covers the key, is right. Whatever goes wrong costs a compile.

use jitd_compiler::output::Code;
use jitd_compiler::{BUILD, Settings, Unit};
use rustix::fs::{self, AtFlags, Dir, Mode, OFlags};
use std::ffi::CString;
use std::fs::{DirBuilder, File};
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use xxhash_rust::xxh3::Xxh3Default;

const SUFFIX: &str = ".jitd-code";
const MAX_FILE: u64 = 4 << 20;
/// A sweep removes the files that were used longest ago, down to this. One store in so many makes a sweep.
const MAX_FOLDER: u64 = 64 << 20;
const STORES_PER_SWEEP: u128 = 128;

/// The place in the cache for the code of one unit.
pub(super) struct Slot {
    folder: File,
    key: u128,
}

fn require_private(file: File) -> io::Result<File> {
    let (metadata, others) = (file.metadata()?, Mode::WGRP | Mode::WOTH);
    let is_private = metadata.uid() == rustix::process::geteuid().as_raw()
        && metadata.mode() & others.bits() == 0;
    is_private.then_some(file).ok_or_else(|| io::Error::other("another user could write to it"))
}

/// It is opened for each unit, since a process may close descriptors or change its user.
fn open_folder(path: &Path) -> io::Result<File> {
    let open = || fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    let create = |_| DirBuilder::new().recursive(true).mode(0o700).create(path);
    let folder = open().or_else(|error| create(error).and_then(|()| Ok(open()?)))?;
    require_private(folder.into())
}

impl Slot {
    pub fn new(folder: &Path, unit: &Unit, settings: Settings) -> io::Result<Slot> {
        let (folder, mut hasher) = (open_folder(folder)?, Xxh3Default::new());
        (BUILD, settings, unit).hash(&mut hasher);
        Ok(Slot { folder, key: hasher.digest128() })
    }

    fn name(&self) -> String {
        format!("{:032x}{SUFFIX}", self.key)
    }

    fn checksum(&self, payload: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3Default::new();
        (self.key, payload).hash(&mut hasher);
        hasher.digest128().to_le_bytes()
    }

    fn open(&self, name: &str, flags: OFlags) -> io::Result<File> {
        // Opening a pipe would wait for its other end.
        let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        require_private(fs::openat(&self.folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// None if there is no file for it.
    pub fn load(&self) -> io::Result<Option<Code>> {
        let file = match self.open(&self.name(), OFlags::RDONLY) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let mut bytes = Vec::new();
        bytes.try_reserve(file.metadata()?.len().min(MAX_FILE) as usize + 1)?;
        file.take(MAX_FILE).read_to_end(&mut bytes)?;
        let (_, payload) = bytes
            .split_first_chunk()
            .filter(|&(checksum, payload)| *checksum == self.checksum(payload))
            .ok_or_else(|| io::Error::other("a file is damaged"))?;
        postcard::from_bytes(payload).map(Some).map_err(io::Error::other)
    }

    pub fn store(&self, code: &Code) -> io::Result<()> {
        let payload = postcard::to_stdvec(code).map_err(io::Error::other)?;
        let bytes = [&self.checksum(&payload)[..], &payload].concat();
        // To write past the process's limit would raise a signal.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
        if bytes.len() as u64 > limit.unwrap_or(MAX_FILE).min(MAX_FILE) {
            return Ok(());
        }
        if self.key.is_multiple_of(STORES_PER_SWEEP) {
            sweep(&self.folder, MAX_FOLDER)?;
        }
        // Others may be reading the file, or writing it too.
        let draft = format!("{}-{}", rustix::thread::gettid().as_raw_pid(), self.name());
        let written = self
            .open(&draft, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?
            .write_all(&bytes)
            .and_then(|()| Ok(fs::renameat(&self.folder, &draft, &self.folder, self.name())?));
        written.inspect_err(|_| _ = fs::unlinkat(&self.folder, &draft, AtFlags::empty()))
    }
}

fn sweep(folder: &File, most_bytes: u64) -> io::Result<()> {
    let mut files: Vec<(i64, u64, CString)> = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = entry?.file_name().to_owned();
        if name.as_bytes().ends_with(SUFFIX.as_bytes())
            && let Ok(stat) = fs::statat(folder, &name, AtFlags::SYMLINK_NOFOLLOW)
        {
            files.push((stat.st_atime.max(stat.st_mtime), stat.st_size as u64, name));
        }
    }
    files.sort_unstable();
    let mut kept = 0;
    for (_, bytes, name) in files.iter().rev() {
        kept += bytes;
        if kept > most_bytes {
            // Another process may be sweeping too.
            _ = fs::unlinkat(folder, name, AtFlags::empty());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{FileTimes, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, UNIX_EPOCH};

    fn slot(folder: &Path, key: u128) -> Slot {
        Slot { folder: open_folder(folder).unwrap(), key }
    }

    fn code(length: usize) -> Code {
        Code { bytes: vec![0x90; length], ..Code::default() }
    }

    #[test]
    fn a_file_counts_only_if_it_is_whole_and_under_its_own_key() {
        let folder = tempfile::tempdir().unwrap();
        let (first, second) = (slot(folder.path(), 1), slot(folder.path(), 2));
        first.store(&code(100)).unwrap();
        assert_eq!((first.load().unwrap(), second.load().unwrap()), (Some(code(100)), None));

        let [path, other] = [&first, &second].map(|it| folder.path().join(it.name()));
        std::fs::copy(&path, other).unwrap();
        assert!(second.load().is_err());
        let whole = std::fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                std::fs::write(&path, damaged).unwrap();
                assert!(first.load().is_err());
            }
        }
    }

    #[test]
    fn what_others_can_write_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let slot = slot(folder.path(), 1);
        slot.store(&code(1)).unwrap();
        for mode in [0o720, 0o702] {
            for path in [folder.path(), &folder.path().join(slot.name())] {
                std::fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
            }
            assert!(open_folder(folder.path()).is_err() && slot.load().is_err());
        }
    }

    #[test]
    fn a_sweep_keeps_the_latest_files_and_those_of_others() {
        let folder = tempfile::tempdir().unwrap();
        let slots = [1, 2, 3].map(|key| slot(folder.path(), key));
        for (slot, day) in slots.iter().zip([2, 1, 3]) {
            slot.store(&code(1_000)).unwrap();
            let time = UNIX_EPOCH + Duration::from_secs(day * 86_400);
            let times = FileTimes::new().set_accessed(time).set_modified(time);
            slot.open(&slot.name(), OFlags::RDONLY).unwrap().set_times(times).unwrap();
        }
        std::fs::write(folder.path().join("notes"), [0; 5_000]).unwrap();
        sweep(&slots[0].folder, 2_500).unwrap();
        assert_eq!(slots.map(|it| it.load().unwrap().is_some()), [true, false, true]);
        assert!(folder.path().join("notes").exists());
    }
}
