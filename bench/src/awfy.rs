//! Reads the benchmarks and their sizes from a checkout of smarr/are-we-fast-yet.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use yaml_rust2::{Yaml, YamlLoader};

use crate::check::Check;
use crate::suite::{Benchmark, Suite};

const CONFIG: &str = "rebench.conf";
const LUA_DIRECTORY: &str = "benchmarks/Lua";
const HARNESS: &str = "harness.lua";

pub fn is_checkout(folder: &Path) -> bool {
    folder.join(LUA_DIRECTORY).join(HARNESS).is_file()
}

pub fn is_lua_directory(folder: &Path) -> bool {
    folder.join(HARNESS).is_file() && is_checkout(&folder.join("../.."))
}

pub fn load(checkout: &Path) -> Result<Suite> {
    let config = checkout.join(CONFIG);
    let benchmarks = read_benchmarks(&config)
        .with_context(|| format!("cannot read the benchmarks from {config:?}"))?;
    Ok(Suite { directory: checkout.join(LUA_DIRECTORY), check: Check::ExitsZero, benchmarks })
}

fn read_benchmarks(config: &Path) -> Result<Vec<Benchmark>> {
    let documents = YamlLoader::load_from_str(&fs::read_to_string(config)?)?;
    // The file has no suite for Lua, but the suites of all the other languages share one list.
    let list = (documents.first())
        .and_then(|root| root["benchmark_suites"].as_hash()?.values().next())
        .and_then(|suite| suite["benchmarks"].as_vec())
        .filter(|list| !list.is_empty())
        .context("the first of `benchmark_suites` must have a list of `benchmarks`")?;
    list.iter().map(parse_benchmark).collect()
}

fn parse_benchmark(entry: &Yaml) -> Result<Benchmark> {
    let (name, settings) = match entry.as_hash().and_then(|entry| entry.front()) {
        Some(pair) => pair,
        None => (entry, &Yaml::Null),
    };
    let name = name.as_str().context("a benchmark has no name")?;
    let size = (settings["extra_args"].as_i64())
        .filter(|&size| size > 0)
        .with_context(|| format!("{name} needs a positive size in `extra_args`"))?;
    let args = [HARNESS, name, "1", &size.to_string()].map(Into::into).into();
    Ok(Benchmark { name: name.into(), args })
}
