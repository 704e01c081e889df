//! `jitd store`: lists, exports, imports and clears saved profiles.

use crate::client::Client;
use crate::output;
use crate::store::{self, Answer};
use crate::table::{Align, Table};
use anyhow::{Context, Result, ensure};
use jitd_proto::message::{StoreAction, StoreRequest, StoredService};
use jitd_proto::profile::{self, MAX_FILE, Record};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Work on this store, which no daemon has open, and not through a daemon
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "socket")]
    state_dir: Option<PathBuf>,
    /// Another user's profiles, which a daemon allows only root [default: your own]
    #[arg(long, global = true, value_name = "NAME", value_parser = name)]
    user: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each service that has profiles
    List,
    /// Write a service's profiles to a file, for JITD=profile=FILE or an import
    Export {
        #[arg(value_parser = name)]
        service: String,
        file: PathBuf,
    },
    /// Merge a file's profiles into a service's
    Import {
        #[arg(value_parser = name)]
        service: String,
        file: PathBuf,
    },
    /// Remove a service's profiles
    Clear {
        #[arg(value_parser = name, required_unless_present = "all")]
        service: Option<String>,
        /// Those of all of the user's services
        #[arg(long, conflicts_with = "service")]
        all: bool,
    },
}

fn name(text: &str) -> Result<String> {
    ensure!(
        (1..=jitd_proto::MAX_NAME).contains(&text.len()),
        "a name has 1 to {} bytes",
        jitd_proto::MAX_NAME
    );
    Ok(text.into())
}

/// Returns the file's intact records, and warns about damaged ones.
fn read_export(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, mut whole) = (Vec::new(), Vec::new());
    File::open(path)?.take(2 * MAX_FILE as u64).read_to_end(&mut bytes)?;
    for record in profile::records(profile::open_file(&bytes)?) {
        match record.and_then(|it: Record| it.decode().map(|_| it)) {
            Ok(record) => whole.extend_from_slice(record.bytes),
            Err(damage) => _ = writeln!(io::stderr(), "jitd: {damage}, and is left out"),
        }
    }
    ensure!(!whole.is_empty(), "it has no profiles");
    Ok(whole)
}

fn age(seconds: u64) -> String {
    let units = [(86_400, "d"), (3_600, "h"), (60, "min")];
    let (unit, name) = units.into_iter().find(|&(unit, _)| seconds >= unit).unwrap_or((1, "s"));
    format!("{} {name} ago", seconds / unit)
}

fn table(services: &[StoredService]) -> Table {
    use Align::*;
    let mut table = Table::new(&[
        ("USER", Left),
        ("SERVICE", Left),
        ("FUNCTIONS", Right),
        ("BYTES", Right),
        ("UPDATED", Right),
    ]);
    for StoredService { user, service, functions, bytes, updated_at } in services {
        table.add(&[
            user,
            service,
            functions,
            bytes,
            &age(store::now().saturating_sub(*updated_at)),
        ]);
    }
    table
}

impl Arguments {
    fn ask(&self, action: StoreAction, service: Option<&String>, records: &[u8]) -> Result<Answer> {
        let mut request =
            StoreRequest { action, user: self.user.clone(), service: service.cloned() };
        let Some(folder) = &self.state_dir else { return self.client.store(request, records) };
        if action != StoreAction::List {
            request
                .user
                .get_or_insert_with(|| jitd_proto::user_name(rustix::process::geteuid().as_raw()));
        }
        // A panic in redb is reported as a damaged store, so silence the default message.
        std::panic::set_hook(Box::new(|_| {}));
        store::answer_in(folder, &request, records)
    }
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let (answer, summary) = match &arguments.action {
        Action::List => (arguments.ask(StoreAction::List, None, &[])?, None),
        Action::Export { service, file } => {
            let answer = arguments.ask(StoreAction::Export, Some(service), &[])?;
            ensure!(
                !answer.records.is_empty(),
                "the store has no profiles of the service {service:?}"
            );
            profile::write_file(file, &answer.records)
                .with_context(|| format!("cannot write {}", file.display()))?;
            let count = profile::records(&answer.records).count();
            (answer, Some(format!("Exported the profiles of {count} functions.")))
        }
        Action::Import { service, file } => {
            let records =
                read_export(file).with_context(|| format!("cannot import {}", file.display()))?;
            let summary = format!(
                "Imported the profiles of {} functions.",
                profile::records(&records).count()
            );
            (arguments.ask(StoreAction::Import, Some(service), &records)?, Some(summary))
        }
        Action::Clear { service, .. } => {
            let answer = arguments.ask(StoreAction::Clear, service.as_ref(), &[])?;
            let count: u64 = answer.services.iter().map(|it| it.functions).sum();
            (answer, Some(format!("Removed the profiles of {count} functions.")))
        }
    };
    output::print(&match summary {
        _ if arguments.json => output::json(&serde_json::json!({ "services": answer.services }))?,
        Some(summary) => summary + "\n",
        None if answer.services.is_empty() => "No profiles are stored.\n".into(),
        None => table(&answer.services).to_string(),
    })
}
