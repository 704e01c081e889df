//! `jitd code`: the machine code that a running process has for a function.

use crate::client::Client;
use crate::output;
use crate::source::Sources;
use crate::x86_64::{Annotations, disassemble, is_patched};
use anyhow::{Result, ensure};
use jitd_proto::code::{CodeMap, ExitReport, Listing, Record, SourceLine};
use jitd_proto::message::{Inspect, Place};
use jitd_proto::{MAX_NAME, printable};
use serde::Serialize;
use std::process::ExitCode;

const SUGGESTIONS: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    pid: u32,
    /// Its name, or the FILE:LINE at which it starts. Code that has it inlined is shown too
    function: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

#[derive(Serialize)]
struct Unit {
    unit: u64,
    name: String,
    address: u64,
    bytes: usize,
    exits: Vec<Exit>,
    patchpoints: Vec<Patchpoint>,
    disassembly: String,
}

#[derive(Serialize)]
struct Exit {
    #[serde(flatten)]
    place: Place,
    reason: String,
    expected: Option<String>,
    count: u32,
}

#[derive(Serialize)]
struct Patchpoint {
    offset: u32,
    patched: bool,
}

pub fn main(Arguments { pid, function, json, client }: Arguments) -> Result<ExitCode> {
    ensure!(function.len() <= MAX_NAME, "a function's name has at most {MAX_NAME} bytes");
    let records = client.inspect(Inspect { pid, since: 0, function: Some(function.clone()) })?;
    let mut sources = Sources::of_process(pid);
    let units = records.array_windows().filter_map(|pair| match pair {
        [Record::Map(map), Record::Listing(listing)] => Some(describe(map, listing, &mut sources)),
        _ => None,
    });
    let units: Vec<Unit> = units.collect();
    ensure!(
        !units.is_empty(),
        "process {pid} has no code for {function:?}. {}",
        suggest(&client, pid)?
    );
    output::print(&match json {
        true => output::json(&serde_json::json!({ "pid": pid, "units": units }))?,
        false => units.iter().map(show).collect::<Vec<_>>().join("\n"),
    })
}

fn suggest(client: &Client, pid: u32) -> Result<String> {
    let records = client.inspect(Inspect { pid, ..Inspect::default() })?;
    let own = |record| {
        if let Record::Map(map) = record { map.functions.into_iter().next() } else { None }
    };
    let places: std::collections::BTreeSet<Place> = records.into_iter().filter_map(own).collect();
    let names = places
        .iter()
        .take(SUGGESTIONS)
        .map(|it| printable(format!("{} {}:{}", it.function, it.file, it.line)));
    Ok(match places.len() {
        0 => "It has no compiled code at all.".into(),
        _ => {
            format!("Its compiled functions include:\n  {}", names.collect::<Vec<_>>().join("\n  "))
        }
    })
}

fn describe(map: &CodeMap, listing: &Listing, sources: &mut Sources) -> Unit {
    let place = |source: SourceLine| map.place_of(source).unwrap_or_default();
    let remark = |ExitReport { source, reason, expected, count }: &ExitReport| {
        let unless =
            if expected.is_empty() { String::new() } else { format!(" unless {expected}") };
        let taken = if *count == 0 { String::new() } else { format!(", TAKEN {count} times") };
        printable(format!("{reason}{unless}, line {}{taken}", source.line))
    };
    let heading = |&(at, source): &(u32, SourceLine)| {
        let Place { function, file, line, .. } = place(source);
        let inlined =
            if source.function > 0 { format!(" (inlined {function})") } else { String::new() };
        let text = sources.line(&file, line).map(|text| format!("    {text}")).unwrap_or_default();
        (at.into(), printable(format!("{file}:{line}{inlined}{text}")))
    };
    let annotations = Annotations {
        entry: map.instructions.start,
        headings: map.lines.iter().map(heading).collect(),
        exits: listing.exits.iter().map(remark).collect(),
        patchpoints: listing
            .patchpoints
            .iter()
            .map(|&(at, exit)| (at.into(), exit.into()))
            .collect(),
        literals: Vec::new(),
    };
    let exit = |report: &ExitReport| Exit {
        place: place(report.source),
        reason: report.reason.clone(),
        expected: Some(report.expected.clone()).filter(|it| !it.is_empty()),
        count: report.count,
    };
    let patchpoint = |&(offset, _): &(u32, u32)| Patchpoint {
        offset,
        patched: is_patched(&listing.bytes, offset),
    };
    Unit {
        unit: map.unit,
        name: map.name.clone(),
        address: map.address,
        bytes: listing.bytes.len(),
        exits: listing.exits.iter().map(exit).collect(),
        patchpoints: listing.patchpoints.iter().map(patchpoint).collect(),
        disassembly: disassemble(&listing.bytes, annotations),
    }
}

fn show(Unit { unit, name, address, bytes, exits, patchpoints, disassembly }: &Unit) -> String {
    let taken: u64 = exits.iter().map(|exit| u64::from(exit.count)).sum();
    let patched = patchpoints.iter().filter(|it| it.patched).count();
    format!(
        "; ==== {} (unit {unit}) ====\n; {bytes} bytes at {address:#x}; {} exits, taken {taken} times; \
         {} patchpoints, {patched} patched\n{disassembly}",
        printable(name),
        exits.len(),
        patchpoints.len()
    )
}
