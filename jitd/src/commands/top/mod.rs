//! `jitd top`: shows processes by their CPU time, with the costs, the advice and the functions of the
//! selected one.

mod view;

use crate::client::Client;
use crate::table::WIDTH;
use crate::{output, report};
use anyhow::Result;
use crossbeam_channel::{Receiver, at, bounded, select_biased};
use jitd_proto::message::List;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::time::Duration;
use view::{OVERVIEW, View};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the processes and their functions once, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

pub fn main(Arguments { json, client }: Arguments) -> Result<ExitCode> {
    if json {
        let processes = client.list(List { functions: u32::MAX, ..OVERVIEW })?;
        return output::print(&output::json(&serde_json::json!({ "processes": processes }))?);
    }
    let processes = client.list(OVERVIEW)?;
    if !io::stdout().is_terminal() {
        return output::print(&report::process_table(&processes, None).fit(WIDTH).to_string());
    }
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let signals = read_on_thread(move || signals.forever().next());
    // The terminal may have closed, and then ratatui's own clean-up would panic as it prints an error.
    let outcome = ratatui::try_init().map_err(Into::into).and_then(|terminal| {
        let mut terminal = ManuallyDrop::new(terminal);
        let outcome = watch(View::new(client, processes), &mut terminal, &signals);
        let _ = terminal.show_cursor();
        outcome
    });
    let _ = ratatui::try_restore();
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Turns a blocking source into a channel, so that it can be waited for along with others.
fn read_on_thread<T: Send + 'static>(mut read: impl FnMut() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = bounded(0);
    std::thread::spawn(move || while sender.send(read()).is_ok() {});
    receiver
}

/// Redraws the view after each key and each refresh, until the user quits or a signal arrives.
fn watch(
    mut view: View,
    terminal: &mut DefaultTerminal,
    signals: &Receiver<Option<i32>>,
) -> Result<()> {
    // Polling would not do here: crossterm never returns from reading a terminal that has closed.
    let events = read_on_thread(event::read);
    view.read_detail();
    loop {
        terminal.draw(|frame| view.draw(frame))?;
        let refresh = at(view.read_at + INTERVAL);
        select_biased! {
            recv(signals) -> _ => return Ok(()),
            recv(refresh) -> _ => view.read_processes(),
            recv(events) -> event => {
                let Event::Key(key) = event?? else { continue };
                let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
                match key.code {
                    KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
                    KeyCode::Char('c') if has_control => return Ok(()),
                    KeyCode::Down | KeyCode::Char('j') => view.choose(view.row() + 1),
                    KeyCode::Up | KeyCode::Char('k') => view.choose(view.row().saturating_sub(1)),
                    _ => {}
                }
            }
        }
        view.read_detail();
    }
}
