//! A script that holds a suite: `--list` prints the benchmarks' names, and a name runs one.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::check::Check;
use crate::process;
use crate::suite::{Benchmark, Suite};
use crate::vm::Vm;

pub struct Script<'a> {
    folder: &'a Path,
    file: &'static str,
}

impl<'a> Script<'a> {
    /// `usual_folder` is where the repository has the script.
    pub fn find(folder: &'a Path, file: &'static str, usual_folder: &str) -> Result<Self> {
        ensure!(
            folder.join(file).is_file(),
            "{folder:?} has no {file}; name the folder {usual_folder} of jitd's repository"
        );
        Ok(Self { folder, file })
    }

    /// Every benchmark that the script lists, each run with `options`.
    pub fn suite(&self, stock: &Vm, options: &[&str], check: Check) -> Result<Suite> {
        let names = process::output(stock, self.folder, &[self.file, "--list"])?;
        ensure!(!names.is_empty(), "{} lists no benchmarks", self.file);
        let benchmarks =
            names.lines().map(|name| self.benchmark(name, &[&[name], options].concat()));
        Ok(self.suite_of(benchmarks.collect(), check))
    }

    /// For a script that is a single benchmark.
    pub fn single(&self, name: &str, options: &[&str], check: Check) -> Suite {
        self.suite_of(vec![self.benchmark(name, options)], check)
    }

    fn benchmark(&self, name: &str, args: &[&str]) -> Benchmark {
        let args = [self.file].iter().chain(args).map(Into::into).collect();
        Benchmark { name: name.into(), args }
    }

    fn suite_of(&self, benchmarks: Vec<Benchmark>, check: Check) -> Suite {
        Suite { directory: self.folder.into(), modules: None, check, benchmarks }
    }
}
