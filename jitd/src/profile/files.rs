//! The files that a profile is written to.

use super::flame::Folded;
use super::pprof;
use super::stacks::Profile;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// A file that is opened before sampling, so that a bad path fails early. It is truncated only afterwards, so that a
/// failed run keeps an earlier profile.
pub(super) struct Output(PathBuf, File);

impl Output {
    pub fn create(prefix: &Path, extension: &str) -> Result<Output> {
        ensure!(
            !prefix.as_os_str().as_encoded_bytes().ends_with(b"/"),
            "--files takes the start of a file's name, such as {}profile",
            prefix.display()
        );
        let path = prefix.with_added_extension(extension);
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        Ok(Output(path.clone(), file.with_context(|| format!("cannot write {}", path.display()))?))
    }

    /// Returns its path.
    pub fn write(self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<String> {
        let (Output(path, file), mut writer) = (&self, BufWriter::new(&self.1));
        let written =
            file.set_len(0).and_then(|()| content(&mut writer)).and_then(|()| writer.flush());
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path.display().to_string())
    }
}

pub struct Files([Output; 3]);

#[derive(Serialize)]
pub(super) struct Paths {
    pub flame_graph: String,
    pub folded_stacks: String,
    pub pprof: String,
}

impl Files {
    pub fn create(prefix: &Path) -> Result<Files> {
        let create = |extension| Output::create(prefix, extension);
        Ok(Files([create("svg")?, create("folded")?, create("pb.gz")?]))
    }

    pub(super) fn write(self, profile: &Profile) -> Result<Paths> {
        let (Files([graph, stacks, binary]), folded) = (self, Folded::of(profile));
        Ok(Paths {
            folded_stacks: stacks.write(|file| file.write_all(folded.text.as_bytes()))?,
            flame_graph: graph.write(|file| folded.draw(file))?,
            pprof: binary.write(|file| pprof::write(profile, file))?,
        })
    }
}
