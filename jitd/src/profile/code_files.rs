//! Follows the files that agents write under the option `code-maps`.

use jitd_proto::code::Record;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

pub struct CodeFiles {
    folder: PathBuf,
    /// By PID: the file's name, and how much has been read.
    files: HashMap<u32, (String, u64)>,
}

impl CodeFiles {
    pub fn in_folder(folder: PathBuf) -> CodeFiles {
        CodeFiles { folder, files: HashMap::new() }
    }

    /// Returns the records that a process has written since the last call. One without an agent has
    /// none.
    pub fn read_new(&mut self, pid: u32) -> Vec<Record> {
        // An agent names the file for its PID in its own namespace.
        let unread = || (format!("{}.code", crate::pids::own_number(pid).unwrap_or(pid)), 0);
        let ((name, offset), mut bytes) =
            (self.files.entry(pid).or_insert_with(unread), Vec::new());
        let _ = File::open(self.folder.join(name)).and_then(|mut file| {
            file.seek(SeekFrom::Start(*offset))?;
            file.read_to_end(&mut bytes)
        });
        let mut rest = bytes.as_slice();
        let records = Record::take_from(&mut rest);
        *offset += (bytes.len() - rest.len()) as u64;
        records
    }
}
