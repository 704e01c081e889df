//! The programs that one process runs, and the options to run it under.

use crate::generate::{self, Size};
use crate::language::Language;
use crate::options::Options;
use crate::tree::Node;
use std::io;
use std::path::Path;

#[derive(Clone)]
pub struct Case {
    pub(crate) language: &'static dyn Language,
    /// Never empty.
    pub(crate) programs: Vec<Program>,
    pub(crate) options: Options,
}

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    pub tree: Node,
}

impl Case {
    pub fn from_seed(language: &'static dyn Language, seed: u64, size: Size) -> Case {
        let mut rng = fastrand::Rng::with_seed(seed);
        let options = Options::random(&mut rng, language.thresholds());
        let tree = generate::program(language, &mut rng, size);
        Case { language, programs: vec![Program { seed, tree }], options }
    }

    /// The programs of `count` seeds, under the options of the first.
    pub(crate) fn batch(
        language: &'static dyn Language,
        seed: u64,
        count: u64,
        size: Size,
    ) -> Case {
        let mut case = Case::from_seed(language, seed, size);
        let others =
            (1..count).map(|index| Case::from_seed(language, seed.wrapping_add(index), size));
        case.programs.extend(others.flat_map(|other| other.programs));
        case
    }

    /// Each program on its own, under the same options.
    pub(crate) fn split(&self) -> impl Iterator<Item = Case> {
        self.programs.iter().map(|program| Case {
            language: self.language,
            programs: vec![program.clone()],
            options: self.options.clone(),
        })
    }

    pub(crate) fn with_tree(&self, program: usize, tree: Node) -> Case {
        let mut case = self.clone();
        case.programs[program].tree = tree;
        case
    }

    pub(crate) fn name(&self) -> String {
        let seeds: Vec<_> = self.programs.iter().map(|program| program.seed.to_string()).collect();
        format!("seed {}", seeds.join(", "))
    }

    /// The generated text of all the programs.
    pub(crate) fn text(&self) -> String {
        self.programs.iter().map(|program| self.language.lay_out(&program.tree)).collect()
    }

    pub fn source(&self) -> String {
        self.language.source(&self.text(), &self.options.variable())
    }

    pub(crate) fn write(&self, folder: &Path) -> io::Result<()> {
        self.language.write(self, folder)
    }
}
