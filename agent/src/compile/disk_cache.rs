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

use crate::base::descriptor::Descriptor;
use crate::base::stderr::WarnOnce;
use jitd_compiler::output::Code;
use jitd_compiler::{BUILD, Settings, Unit};
use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags, RawDir, Stat, fstat, lstat, stat};
use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::hash::Hash;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3Default;

const SUFFIX: &str = ".jitd-code";
const MAX_FILE: usize = 4 << 20;
/// A sweep removes the files that were used longest ago, down to this. One store in so many makes a sweep.
const MAX_FOLDER: i64 = 64 << 20;
const STORES_PER_SWEEP: u128 = 128;

/// The place in the cache for the code of one unit. It holds no descriptor, since the host may close them all
/// during a compile.
pub(super) struct Slot<'a> {
    folder: &'a Path,
    key: u128,
}

fn require_private(path: &Path, status: Stat) -> io::Result<Stat> {
    static WARNING: WarnOnce = WarnOnce::new();
    let is_ours = status.st_uid == rustix::process::geteuid().as_raw();
    if is_ours && !Mode::from_raw_mode(status.st_mode).intersects(Mode::WGRP | Mode::WOTH) {
        return Ok(status);
    }
    let problem = "another user could write to it";
    if is_ours {
        let path = path.display();
        WARNING.warn(format!("the code cache {path} is not used: {problem}; use `chmod go-w`"));
    }
    Err(io::Error::other(problem))
}

fn open(path: &Path, flags: OFlags) -> io::Result<Descriptor> {
    // Opening a pipe would wait for its other end.
    let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK;
    Descriptor::new(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?)
}

impl<'a> Slot<'a> {
    pub fn new(folder: &'a Path, unit: &Unit, settings: Settings) -> io::Result<Slot<'a>> {
        let mut hasher = Xxh3Default::new();
        (BUILD, settings, unit).hash(&mut hasher);
        Slot::with_key(folder, hasher.digest128())
    }

    /// The folder is checked each time, since a process may change its user.
    fn with_key(folder: &'a Path, key: u128) -> io::Result<Slot<'a>> {
        if !folder.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        require_private(folder, stat(folder)?)?;
        Ok(Slot { folder, key })
    }

    fn path(&self, prefix: &str) -> PathBuf {
        self.folder.join(format!("{prefix}{:032x}{SUFFIX}", self.key))
    }

    fn checksum(&self, payload: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3Default::new();
        (self.key, payload).hash(&mut hasher);
        hasher.digest128().to_le_bytes()
    }

    /// None if there is no file for it.
    pub fn load(&self) -> io::Result<Option<Code>> {
        let (path, mut bytes) = (self.path(""), Vec::new());
        let file = match open(&path, OFlags::RDONLY | OFlags::NOFOLLOW) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let size = require_private(&path, fstat(file.get()?)?)?.st_size;
        bytes.try_reserve_exact(MAX_FILE.min(size as usize))?;
        rustix::io::pread(file.get()?, spare_capacity(&mut bytes), 0)?;
        let (_, payload) = bytes
            .split_first_chunk()
            .filter(|&(checksum, payload)| *checksum == self.checksum(payload))
            .ok_or_else(|| io::Error::other("a file is damaged"))?;
        postcard::from_bytes(payload).map(Some).map_err(io::Error::other)
    }

    pub fn store(&self, code: &Code) -> io::Result<()> {
        let payload = postcard::to_stdvec(code).map_err(io::Error::other)?;
        let bytes = [&self.checksum(&payload)[..], &payload].concat();
        if bytes.len() > MAX_FILE {
            return Ok(());
        }
        jitd_proto::check_file_limit(bytes.len())?;
        if self.key.is_multiple_of(STORES_PER_SWEEP) {
            sweep(self.folder, MAX_FOLDER)?;
        }
        // Others may be reading the file, or writing it too.
        let draft = self.path(&format!("{}-", rustix::thread::gettid().as_raw_pid()));
        let written = write_new(&draft, &bytes).and_then(|()| fs::rename(&draft, self.path("")));
        if written.is_err() {
            _ = fs::remove_file(&draft);
        }
        written
    }
}

fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
    let is_whole = rustix::io::write(file.get()?, bytes)? == bytes.len();
    if is_whole { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
}

fn sweep(folder: &Path, most_bytes: i64) -> io::Result<()> {
    let (listing, mut files) = (open(folder, OFlags::DIRECTORY)?, Vec::new());
    let mut buffer = vec![MaybeUninit::uninit(); 32 << 10];
    let mut entries = RawDir::new(listing.get()?, &mut buffer);
    while let Some(entry) = entries.next().filter(|_| listing.is_ours()) {
        let path = folder.join(OsStr::from_bytes(entry?.file_name().to_bytes()));
        if path.as_os_str().as_bytes().ends_with(SUFFIX.as_bytes())
            && let Ok(status) = lstat(&path)
        {
            files.push((status.st_atime.max(status.st_mtime), status.st_size, path));
        }
    }
    files.sort_unstable();
    let mut kept = 0;
    for (_, bytes, path) in files.iter().rev() {
        kept += bytes;
        if kept > most_bytes {
            // Another process may be sweeping too.
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{File, FileTimes, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, UNIX_EPOCH};

    fn slot(folder: &Path, key: u128) -> Slot<'_> {
        Slot::with_key(folder, key).unwrap()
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

        let [path, other] = [&first, &second].map(|it| it.path(""));
        fs::copy(&path, other).unwrap();
        assert!(second.load().is_err());
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(&path, damaged).unwrap();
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
            for path in [folder.path(), &slot.path("")] {
                fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
            }
            assert!(Slot::with_key(folder.path(), 1).is_err() && slot.load().is_err());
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
            File::open(slot.path("")).unwrap().set_times(times).unwrap();
        }
        fs::write(folder.path().join("notes"), [0; 5_000]).unwrap();
        sweep(folder.path(), 2_500).unwrap();
        assert_eq!(slots.map(|it| it.load().unwrap().is_some()), [true, false, true]);
        assert!(folder.path().join("notes").exists());
    }
}
