//! Follows the files that agents write under the option `code-maps`.

use jitd_proto::code::Record;
use std::collections::HashMap;
use std::fs::{DirEntry, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

pub struct CodeFiles {
    folder: PathBuf,
    /// How much has been read of each.
    offsets: HashMap<u32, u64>,
}

impl CodeFiles {
    pub fn in_folder(folder: PathBuf) -> CodeFiles {
        CodeFiles { folder, offsets: HashMap::new() }
    }

    /// The records that each process has written since the last call, by its PID in its own namespace.
    pub fn read_new(&mut self) -> HashMap<u32, Vec<Record>> {
        let read = |entry: DirEntry| {
            let pid = entry.file_name().to_str()?.strip_suffix(".code")?.parse().ok()?;
            let (offset, mut bytes) = (self.offsets.entry(pid).or_default(), Vec::new());
            entry.metadata().ok().filter(|it| it.is_file() && it.len() > *offset)?;
            let mut file = File::open(entry.path()).ok()?;
            file.seek(SeekFrom::Start(*offset)).and_then(|_| file.read_to_end(&mut bytes)).ok()?;
            let mut rest = bytes.as_slice();
            let records = Record::take_from(&mut rest);
            *offset += (bytes.len() - rest.len()) as u64;
            Some((pid, records))
        };
        self.folder.read_dir().into_iter().flatten().flatten().filter_map(read).collect()
    }
}
