//! The names of native functions, from the files that a process has mapped.

use super::ring::Mapping;
use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

#[derive(Default)]
struct Library {
    /// By their offsets in the file, in ascending order.
    functions: Vec<(Range<u64>, String)>,
}

pub struct Symbols {
    /// The process's own root folder, which differs in a container. Held open, it outlives the process.
    root: Option<File>,
    libraries: HashMap<PathBuf, Library>,
}

impl Library {
    fn read(path: &Path) -> Option<Library> {
        // The process can put anything at that path, and opening a FIFO would block.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        let file = ReadCache::new(file);
        let file = object::File::parse(&file).ok()?;
        let offset_of = |address: u64| {
            file.segments().find_map(|segment| {
                let ((start, size), within) =
                    (segment.file_range(), address.checked_sub(segment.address())?);
                start.checked_add(within).filter(|_| within < size)
            })
        };
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let functions =
            symbols.filter(|it| it.kind() == SymbolKind::Text && it.size() > 0).filter_map(|it| {
                let (start, name) =
                    (offset_of(it.address())?, rustc_demangle::demangle(it.name().ok()?));
                Some((start..start.saturating_add(it.size()), format!("{name:#}")))
            });
        let mut functions: Vec<_> = functions.collect();
        functions.sort_by_key(|(offsets, _)| offsets.start);
        Some(Library { functions })
    }
}

impl Symbols {
    pub fn under(root: PathBuf) -> Symbols {
        Symbols { root: File::open(root).ok(), libraries: HashMap::new() }
    }

    /// The function at `address`, or the file's name in brackets if it has no symbol there.
    pub fn name(&mut self, mapping: &Mapping, address: u64) -> String {
        let Library { functions } =
            self.libraries.entry(mapping.path.clone()).or_insert_with(|| {
                let path = mapping.path.strip_prefix("/").ok();
                let root = self.root.as_ref().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()));
                let library = path.zip(root).map(|(path, root)| Path::new(&root).join(path));
                library.and_then(|path| Library::read(&path)).unwrap_or_default()
            });
        let offset = (address - mapping.addresses.start).wrapping_add(mapping.offset);
        let before = functions[..functions.partition_point(|(it, _)| it.start <= offset)].last();
        match before.filter(|(offsets, _)| offsets.contains(&offset)) {
            Some((_, name)) => name.clone(),
            None => {
                let file = mapping.path.file_name().unwrap_or_default().to_string_lossy();
                format!("[{}]", file.trim_matches(['[', ']']))
            }
        }
    }
}
