//! Turns the folder that the user names into a list of benchmarks.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::check::Check;
use crate::language::Language;
use crate::{awfy, pyperformance};

pub struct Suite {
    /// The working directory of every run.
    pub directory: PathBuf,
    /// A folder of Python packages that the benchmarks import.
    pub modules: Option<PathBuf>,
    pub check: Check,
    pub benchmarks: Vec<Benchmark>,
}

pub struct Benchmark {
    pub name: String,
    pub args: Vec<OsString>,
}

impl Suite {
    pub fn load(folder: &Path, language: Language) -> Result<Self> {
        if awfy::is_checkout(folder, language) {
            return awfy::load(folder, language);
        }
        if language == Language::Python && pyperformance::is_package(folder) {
            return pyperformance::load(folder);
        }
        // These files only define modules, so as programs they would pass and measure nothing.
        ensure!(
            !awfy::is_language_directory(folder, language),
            "{folder:?} is part of are-we-fast-yet; name the root of the checkout"
        );
        let extension = language.extension();
        let benchmarks = programs_in(folder, extension)
            .with_context(|| format!("cannot read the folder {folder:?}"))?;
        ensure!(
            !benchmarks.is_empty(),
            "{folder:?} holds no .{extension} programs and is not a checkout of are-we-fast-yet"
        );
        Ok(Self { directory: folder.into(), modules: None, check: Check::SameAsStock, benchmarks })
    }

    /// Keeps the benchmarks that match any word. Each word must match, so that a typo is noticed.
    pub fn filtered(mut self, words: &[String]) -> Result<Self> {
        for word in words {
            ensure!(
                self.benchmarks.iter().any(|benchmark| benchmark.matches(word)),
                "no benchmark's name contains {word:?}; the suite has {}",
                self.benchmarks.iter().map(|b| b.name.as_str()).collect::<Vec<_>>().join(", ")
            );
        }
        if !words.is_empty() {
            self.benchmarks.retain(|benchmark| words.iter().any(|word| benchmark.matches(word)));
        }
        Ok(self)
    }
}

impl Benchmark {
    fn matches(&self, word: &str) -> bool {
        self.name.to_lowercase().contains(&word.to_lowercase())
    }
}

fn programs_in(folder: &Path, extension: &str) -> Result<Vec<Benchmark>> {
    let mut programs = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if path.is_file()
            && path.extension().is_some_and(|it| it == extension)
            && let Some(stem) = path.file_stem()
        {
            // The `./` keeps a name that starts with a dash from being read as an option.
            let script = Path::new(".").join(entry.file_name());
            let name = stem.to_string_lossy().into();
            programs.push(Benchmark { name, args: vec![script.into()] });
        }
    }
    programs.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(programs)
}
