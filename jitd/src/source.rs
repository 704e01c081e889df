//! The text of a guest's source lines, from the files as they are now.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 100;

pub struct Sources {
    /// The process's folder in `/proc`, through which its paths are resolved.
    process: Option<PathBuf>,
    files: HashMap<String, Vec<String>>,
}

/// The inspected process chooses the path, and root may be the reader. So that it cannot have
/// another user's private file shown, the file must be world-readable or its own, unless it runs as
/// root.
fn read_lines(path: &Path, process: &Path) -> Option<Vec<String>> {
    use std::os::unix::fs::MetadataExt;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let (found, owner) = (file.metadata().ok()?, process.metadata().ok()?.uid());
    let is_readable = [0, found.uid()].contains(&owner) || found.mode() & 0o004 != 0;
    let mut bytes = Vec::new();
    if !found.is_file() || !is_readable {
        return None;
    }
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    let shown =
        |line: &str| line.trim().replace('\t', " ").chars().take(MAX_LINE_CHARACTERS).collect();
    Some(encoding_rs::UTF_8.decode(&bytes).0.lines().map(shown).collect())
}

impl Sources {
    pub fn of_process(pid: u32) -> Sources {
        Sources { process: crate::pids::folder(pid).ok(), files: HashMap::new() }
    }

    pub fn line(&mut self, file: &str, line: u32) -> Option<&str> {
        let process = self.process.as_ref()?;
        let lines = self.files.entry(file.into()).or_insert_with(|| {
            let path = match file.starts_with('/') {
                true => process.join("root").join(file.trim_start_matches('/')),
                false => process.join("cwd").join(file),
            };
            read_lines(&path, process).unwrap_or_default()
        });
        lines.get((line as usize).checked_sub(1)?).map(String::as_str)
    }
}
