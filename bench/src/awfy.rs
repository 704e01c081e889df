//! Reads the benchmarks and their sizes from a checkout of smarr/are-we-fast-yet.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use yaml_rust2::{Yaml, YamlLoader};

use crate::check::Check;
use crate::language::Language;
use crate::suite::{Benchmark, Suite};

const CONFIG: &str = "rebench.conf";

fn directory(checkout: &Path, language: Language) -> PathBuf {
    checkout.join("benchmarks").join(language.name())
}

fn harness(language: Language) -> String {
    format!("harness.{}", language.extension())
}

pub fn is_checkout(folder: &Path, language: Language) -> bool {
    directory(folder, language).join(harness(language)).is_file()
}

pub fn is_language_directory(folder: &Path, language: Language) -> bool {
    folder.join(harness(language)).is_file() && is_checkout(&folder.join("../.."), language)
}

pub fn load(checkout: &Path, language: Language) -> Result<Suite> {
    let config = checkout.join(CONFIG);
    let benchmarks = read_benchmarks(&config, &harness(language))
        .with_context(|| format!("cannot read the benchmarks from {config:?}"))?;
    let directory = directory(checkout, language);
    Ok(Suite { directory, modules: None, check: Check::ExitsZero, benchmarks })
}

fn read_benchmarks(config: &Path, harness: &str) -> Result<Vec<Benchmark>> {
    let documents = YamlLoader::load_from_str(&fs::read_to_string(config)?)?;
    // The file has no suite for Lua or Python, but those of all the other languages share one list.
    let list = (documents.first())
        .and_then(|root| root["benchmark_suites"].as_hash()?.values().next())
        .and_then(|suite| suite["benchmarks"].as_vec())
        .filter(|list| !list.is_empty())
        .context("the first of `benchmark_suites` must have a list of `benchmarks`")?;
    list.iter().map(|entry| parse_benchmark(entry, harness)).collect()
}

fn parse_benchmark(entry: &Yaml, harness: &str) -> Result<Benchmark> {
    let (name, settings) = match entry.as_hash().and_then(|entry| entry.front()) {
        Some(pair) => pair,
        None => (entry, &Yaml::Null),
    };
    let name = name.as_str().context("a benchmark has no name")?;
    let size = (settings["extra_args"].as_i64())
        .filter(|&size| size > 0)
        .with_context(|| format!("{name} needs a positive size in `extra_args`"))?;
    let args = [harness, name, "1", &size.to_string()].map(Into::into).into();
    Ok(Benchmark { name: name.into(), args })
}
