//! `jitd top`: processes by their rate of deopts, and the functions and sites of the chosen one.

use crate::client::Client;
use crate::report::{self, Process};
use crate::table::Table;
use anyhow::Result;
use jitd_proto::message::List;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Borders, ListState};
use ratatui::{DefaultTerminal, Frame};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(1);
const MIN_CELL_WIDTH: usize = 16;
const DETAIL_ROWS: u32 = 100;
const OVERVIEW: List = List { pid: None, with_exited: false, functions: 0, sites: 0 };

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
        return report::print(&report::json(&serde_json::json!({ "processes": processes }))?);
    }
    let processes = client.list(OVERVIEW)?;
    if !io::stdout().is_terminal() {
        return report::print(&report::process_table(&processes, None).to_string());
    }
    let must_end = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, must_end.clone())?;
    }
    let view = View {
        client,
        processes,
        rates: HashMap::new(),
        read_at: Instant::now(),
        chosen: None,
        detail: None,
        problem: None,
    };
    // The terminal may have closed. Then ratatui's own clean-up panics, as it prints its error.
    let outcome = ratatui::try_init().map_err(Into::into).and_then(|terminal| {
        let mut terminal = ManuallyDrop::new(terminal);
        let outcome = view.watch(&mut terminal, &must_end);
        let _ = terminal.show_cursor();
        outcome
    });
    let _ = ratatui::try_restore();
    outcome.map(|()| ExitCode::SUCCESS)
}

/// A thread reads them, because crossterm never returns from reading a terminal that has closed.
fn events() -> Receiver<io::Result<Event>> {
    let (sender, receiver) = mpsc::sync_channel(0);
    std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
    receiver
}

struct View {
    client: Client,
    processes: Vec<Process>,
    /// Deopts per second, by instance.
    rates: HashMap<u64, f64>,
    read_at: Instant,
    /// Until the user picks an instance, the first row is shown.
    chosen: Option<u64>,
    detail: Option<Process>,
    problem: Option<String>,
}

impl View {
    fn watch(mut self, terminal: &mut DefaultTerminal, must_end: &AtomicBool) -> Result<()> {
        let events = events();
        self.read_detail();
        while !must_end.load(Ordering::Relaxed) {
            terminal.draw(|frame| self.draw(frame))?;
            if self.read_at.elapsed() >= INTERVAL {
                self.read_processes();
            } else {
                let wait = INTERVAL.saturating_sub(self.read_at.elapsed());
                let Some(Event::Key(key)) = events.recv_timeout(wait).ok().transpose()? else {
                    continue;
                };
                match key.code {
                    KeyCode::Char('q') | KeyCode::Esc => break,
                    KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => break,
                    KeyCode::Down | KeyCode::Char('j') => self.choose(self.row() + 1),
                    KeyCode::Up | KeyCode::Char('k') => self.choose(self.row().saturating_sub(1)),
                    _ => {}
                }
            }
            self.read_detail();
        }
        Ok(())
    }

    fn row(&self) -> usize {
        self.processes.iter().position(|process| Some(process.instance) == self.chosen).unwrap_or(0)
    }

    fn choose(&mut self, row: usize) {
        self.chosen = self.processes.get(row).map(|process| process.instance).or(self.chosen);
    }

    fn rate(&self, process: &Process) -> f64 {
        self.rates.get(&process.instance).copied().unwrap_or(0.0)
    }

    /// A daemon that is restarting is worth waiting for.
    fn read_processes(&mut self) {
        let listed = self.client.list(OVERVIEW);
        let seconds = std::mem::replace(&mut self.read_at, Instant::now()).elapsed().as_secs_f64();
        self.problem =
            listed.as_ref().err().map(|error| jitd_proto::printable(format!("{error:#}")));
        let before: HashMap<u64, u64> =
            self.processes.iter().map(|process| (process.instance, process.deopts)).collect();
        let mut processes = listed.unwrap_or_default();
        let rate = |process: &Process| {
            Some((
                process.instance,
                process.deopts.saturating_sub(*before.get(&process.instance)?) as f64 / seconds,
            ))
        };
        self.rates = processes.iter().filter_map(rate).collect();
        processes
            .sort_by(|a, b| self.rate(b).total_cmp(&self.rate(a)).then(b.deopts.cmp(&a.deopts)));
        self.processes = processes;
    }

    fn read_detail(&mut self) {
        self.detail = self.processes.get(self.row()).and_then(|shown| {
            let found = self.client.list(List {
                pid: Some(shown.pid),
                functions: DETAIL_ROWS,
                sites: DETAIL_ROWS,
                ..OVERVIEW
            });
            found.ok()?.into_iter().find(|process| process.instance == shown.instance)
        });
    }

    fn draw(&self, frame: &mut Frame) {
        let rows = Constraint::Max(
            (self.processes.len() + 2).min(usize::from(frame.area().height) / 2) as u16,
        );
        let [status, processes, functions, sites] = Layout::vertical([
            Constraint::Length(1),
            rows,
            Constraint::Fill(1),
            Constraint::Fill(1),
        ])
        .areas(frame.area());
        let summary = format!(
            "jitd top: {} attached. Up and Down choose a process, q quits.",
            self.processes.len()
        );
        frame.render_widget(
            self.problem.clone().map_or(Line::from(summary), |problem| Line::from(problem).red()),
            status,
        );
        let table = report::process_table(&self.processes, Some(&|process| self.rate(process)));
        draw_table(frame, processes, "Processes".into(), table, Some(self.row()));
        if let Some(process) = &self.detail {
            draw_table(
                frame,
                functions,
                format!("Functions of {}", process.pid),
                report::function_table(&process.functions),
                None,
            );
            let ranked = report::rank_sites(std::slice::from_ref(process), usize::MAX);
            draw_table(
                frame,
                sites,
                format!("Deopt sites of {}", process.pid),
                report::site_table(&ranked),
                None,
            );
        }
    }
}

fn draw_table(
    frame: &mut Frame,
    area: Rect,
    title: String,
    table: Table,
    highlighted: Option<usize>,
) {
    let block = Block::new().borders(Borders::TOP).title(title + " ");
    let [heading, rows] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(block.inner(area));
    let mut lines =
        table.clip_cells((usize::from(area.width) / 4).max(MIN_CELL_WIDTH)).lines().into_iter();
    frame.render_widget(block, area);
    frame.render_widget(Line::from(lines.next().unwrap_or_default()).bold(), heading);
    let list = widgets::List::new(lines).highlight_style(Style::new().reversed());
    frame.render_stateful_widget(list, rows, &mut ListState::default().with_selected(highlighted));
}
