//! `jitd bisect`. Progress goes to stderr, and the finding to stdout.

use crate::bisect::{Blame, Finding, Selection, Stream, Subject, search};
use crate::output;
use anyhow::{Context, Result};
use jitd_proto::printable;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// Count a run as hung after this long [default: 20 times the run under `off`, at least 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Do not compare this stream
    #[arg(long, value_name = "STREAM", value_delimiter = ',')]
    ignore: Vec<Stream>,
    /// Where to leave the unit and the value of JITD [default: a new temporary folder]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}

pub fn main(Arguments { timeout, ignore, output, command }: Arguments) -> Result<ExitCode> {
    if let Some(folder) = &output {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let mut subject = Subject::new(command.clone(), timeout, ignore)?;
    let finding = search(&mut subject)?;
    let invocation = |selection: &Selection| {
        let words: Vec<String> = command.iter().map(quoted).collect();
        format!("JITD={} {}", quoted(subject.variable(selection)), words.join(" "))
    };
    let selection = finding.suspect.selection();
    let mut rows = describe(&finding);
    rows.push(("Reproduce", invocation(&selection)));
    if let Blame::Pass(pass) = finding.blame {
        rows.push(("Avoid", invocation(&selection.without(pass))));
    }
    print(&rows)?;

    let folder = match output {
        Some(folder) => folder,
        None => tempfile::Builder::new().prefix("jitd-bisect-").tempdir()?.keep(),
    };
    let value = [subject.variable(&selection).as_encoded_bytes(), b"\n"].concat();
    let mut rows = vec![("Options", save(&folder, "JITD", &value)?)];
    for (index, dump) in finding.dumps.iter().enumerate() {
        let suffix = if index == 0 { String::new() } else { format!("-{}", index + 1) };
        let name = format!("unit-{}{suffix}.jitd", finding.suspect.number);
        rows.push(("Replay", format!("jitd compile {}", save(&folder, &name, dump)?)));
    }
    if finding.dumps.is_empty() {
        rows.push(("Replay", "there is no dump, since the unit was never built to its end".into()));
    }
    print(&rows)
}

type Row = (&'static str, String);

fn describe(Finding { difference, suspect, blame, .. }: &Finding) -> Vec<Row> {
    let mut rows = vec![("Symptom", difference.clone())];
    rows.extend(suspect.names.iter().map(|name| ("Function", name.clone())));
    let mut unit = match suspect.number {
        number if number == suspect.first => format!("{number}, compiled alone"),
        number => format!("{number}, but only after earlier units, so the fault may be in those"),
    };
    if suspect.names.len() > 1 {
        unit += "; several processes have that number, so bisect them one by one to tell which";
    }
    let pass = match blame {
        Blame::Pass(pass) => pass.to_string(),
        Blame::Together(passes) => {
            format!("no single pass is to blame; it takes {} together", passes.join(" and "))
        }
        Blame::OneOfSeveral(pass) => {
            format!("no single pass is to blame; {pass} is enough, but so are the others")
        }
        Blame::NoPass => "no single pass is to blame; it goes wrong without any optional one, so \
                          look at the host's translation, the lowering and the back end"
            .into(),
        Blame::Obscured(pass) => {
            format!("unknown, since no={pass} gives the unit's number to another function")
        }
    };
    rows.extend([("Unit", unit), ("Pass", pass)]);
    rows
}

fn print(rows: &[Row]) -> Result<ExitCode> {
    let line = |(label, text): &Row| format!("{:<11}{}\n", format!("{label}:"), printable(text));
    output::print(&rows.iter().map(line).collect::<String>())
}

/// Writes a file, and returns its path quoted for a shell.
fn save(folder: &Path, name: &str, content: &[u8]) -> Result<String> {
    let path = folder.join(name);
    fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(quoted(path))
}

fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::try_quote(&word).expect("no argument, variable or path holds a NUL").into()
}
