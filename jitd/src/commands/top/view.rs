//! What the live view of `jitd top` shows, and how it is drawn.

use crate::client::Client;
use crate::report::{self, Process};
use crate::table::Table;
use jitd_proto::message::List;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Borders, ListState};
use std::collections::HashMap;
use std::time::Instant;

const MIN_CELL_WIDTH: usize = 16;
const DETAIL_ROWS: u32 = 100;
/// Asks for the running processes, without their functions and sites.
pub const OVERVIEW: List = List { pid: None, with_exited: false, functions: 0, sites: 0 };

pub struct View {
    client: Client,
    processes: Vec<Process>,
    /// Deopts per second, by instance.
    rates: HashMap<u64, f64>,
    pub read_at: Instant,
    /// The instance that the user has selected. Until there is one, the first row is shown.
    chosen: Option<u64>,
    /// The selected process, with its functions and sites.
    detail: Option<Process>,
    /// Why the last request to the daemon failed.
    problem: Option<String>,
}

impl View {
    pub fn new(client: Client, processes: Vec<Process>) -> View {
        let (rates, read_at) = (HashMap::new(), Instant::now());
        View { client, processes, rates, read_at, chosen: None, detail: None, problem: None }
    }

    pub fn row(&self) -> usize {
        self.processes.iter().position(|process| Some(process.instance) == self.chosen).unwrap_or(0)
    }

    pub fn choose(&mut self, row: usize) {
        self.chosen = self.processes.get(row).map(|process| process.instance).or(self.chosen);
    }

    fn rate(&self, process: &Process) -> f64 {
        self.rates.get(&process.instance).copied().unwrap_or(0.0)
    }

    /// Refreshes the list and the rates. An error is shown and is not fatal, since the daemon may
    /// be restarting.
    pub fn read_processes(&mut self) {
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

    pub fn read_detail(&mut self) {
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

    pub fn draw(&self, frame: &mut Frame) {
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
