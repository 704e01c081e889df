//! The counter page: 4096 bytes of 64-bit words, which an agent writes and a daemon reads.
//!
//! Counting must cost a VM no system call, and the counts must survive a process that is killed.
//! So they live in shared memory: the agent passes a memfd to the daemon, which maps it too. The
//! first word is [`MAGIC`], the second is the layout's version, and the slots follow.
//!
//! Neither side trusts the other. The memfd is sealed against resizing, so no agent can make the
//! daemon's reads fault, and against new writers, so no daemon can change the agent's counts.

use crate::counters::{SLOTS, Snapshot};
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::mm::{self, MapFlags, ProtFlags};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

pub const PAGE_BYTES: usize = 4096;
pub const MAGIC: u64 = u64::from_le_bytes(*b"jitdpage");
pub const VERSION: u64 = 1;
const HEADER_WORDS: usize = 2;
const TMPFS_MAGIC: fs::FsWord = 0x0102_1994;

type Words = [AtomicU64; PAGE_BYTES / 8];

fn words(mapping: &MmapRaw) -> &Words {
    // SAFETY: the mapping is one aligned page that cannot shrink, and it is only used atomically.
    unsafe { &*mapping.as_ptr().cast() }
}

fn read(words: &Words) -> Snapshot {
    words[HEADER_WORDS..][..SLOTS].iter().map(|slot| slot.load(Ordering::Relaxed)).collect()
}

fn sealed_file() -> io::Result<OwnedFd> {
    crate::check_file_limit(PAGE_BYTES)?;
    let file = fs::memfd_create("jitd-counters", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::ftruncate(&file, PAGE_BYTES as u64)?;
    rustix::io::pwrite(&file, [MAGIC.to_le_bytes(), VERSION.to_le_bytes()].as_flattened(), 0)?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW)?;
    Ok(file)
}

/// Leaves the agent's own mapping as the only way to write, so that a daemon cannot.
fn seal_writes(file: OwnedFd) -> io::Result<OwnedFd> {
    fs::fcntl_add_seals(&file, SealFlags::FUTURE_WRITE | SealFlags::SEAL)?;
    Ok(file)
}

enum Backing {
    Private(Box<Words>),
    Shared(MmapRaw),
}

/// An agent's counters.
pub struct Page(Backing);

impl Page {
    /// Makes a page in ordinary memory, for an agent that will not use a daemon.
    pub fn private() -> Page {
        Page(Backing::Private(Box::new([const { AtomicU64::new(0) }; _])))
    }

    /// Makes a page in a sealed memfd, and returns it with the descriptor to pass to a daemon.
    pub fn shared() -> io::Result<(Page, OwnedFd)> {
        let file = sealed_file()?;
        let mapping = MmapOptions::new().len(PAGE_BYTES).map_raw(file.as_raw_fd())?;
        Ok((Page(Backing::Shared(mapping)), seal_writes(file)?))
    }

    fn words(&self) -> &Words {
        match &self.0 {
            Backing::Private(words) => words,
            Backing::Shared(mapping) => words(mapping),
        }
    }

    pub fn slot(&self, index: usize) -> &AtomicU64 {
        &self.words()[HEADER_WORDS + index]
    }

    pub fn read(&self) -> Snapshot {
        read(self.words())
    }

    /// Gives a forked child a zeroed page of its own at the same address, so that it stops counting
    /// into its parent's. Returns the new descriptor if the page is shared and a memfd could be made.
    pub fn renew(&self) -> Option<OwnedFd> {
        let Backing::Shared(mapping) = &self.0 else {
            for index in 0..SLOTS {
                self.slot(index).store(0, Ordering::Relaxed);
            }
            return None;
        };
        let (address, protection) =
            (mapping.as_mut_ptr().cast(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: each call puts one writable page in place of the page that `mapping` owns.
        unsafe {
            let flags = MapFlags::FIXED | MapFlags::SHARED;
            let file = sealed_file()
                .ok()
                .filter(|file| mm::mmap(address, PAGE_BYTES, protection, flags, file, 0).is_ok());
            if file.is_none() {
                let _ = mm::mmap_anonymous(
                    address,
                    PAGE_BYTES,
                    protection,
                    MapFlags::FIXED | MapFlags::PRIVATE,
                );
            }
            seal_writes(file?).ok()
        }
    }
}

/// A daemon's view of an agent's page.
pub struct PageView(MmapRaw);

impl PageView {
    /// Maps a descriptor that an agent sent, after checking that reading it can never fault or hang.
    pub fn open(file: impl AsFd) -> io::Result<PageView> {
        // Asking for the seals first keeps us from touching a file whose file system can hang.
        if !fs::fcntl_get_seals(&file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK)) {
            return Err(io::Error::other("it is not a memfd that is sealed against shrinking"));
        }
        // A read of a huge page can fault when the host has none left.
        if fs::fstatfs(&file)?.f_type != TMPFS_MAGIC
            || fs::fstat(&file)?.st_size != PAGE_BYTES as i64
        {
            return Err(io::Error::other(format!(
                "it is not {PAGE_BYTES} bytes of ordinary memory"
            )));
        }
        let mapping =
            MmapOptions::new().len(PAGE_BYTES).map_raw_read_only(file.as_fd().as_raw_fd())?;
        let [magic, version] = [0, 1].map(|index| words(&mapping)[index].load(Ordering::Relaxed));
        if magic != MAGIC || version == 0 {
            return Err(io::Error::other("it does not start with the header of a counter page"));
        }
        Ok(PageView(mapping))
    }

    pub fn read(&self) -> Snapshot {
        read(words(&self.0))
    }
}
