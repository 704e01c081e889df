//! Follows the files that agents write under the option `code-maps`.

use jitd_proto::code::Record;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

pub struct CodeFiles {
    folder: PathBuf,
    /// By PID: how much has been read.
    offsets: HashMap<u32, u64>,
}

impl CodeFiles {
    pub fn in_folder(folder: PathBuf) -> CodeFiles {
        CodeFiles { folder, offsets: HashMap::new() }
    }

    /// A process without the agent has no file.
    pub fn news_of(&mut self, pid: u32) -> Vec<Record> {
        let (offset, mut bytes) = (self.offsets.entry(pid).or_default(), Vec::new());
        let _ = File::open(self.folder.join(format!("{pid}.code"))).and_then(|mut file| {
            file.seek(SeekFrom::Start(*offset))?;
            file.read_to_end(&mut bytes)
        });
        let mut rest = bytes.as_slice();
        let records = Record::take_from(&mut rest);
        *offset += (bytes.len() - rest.len()) as u64;
        records
    }
}
