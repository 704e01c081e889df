//! What the live view of `jitd top` shows, and how it is drawn.

use crate::client::Client;
use crate::report::{self, Process, advice};
use crate::table::Table;
use jitd_proto::message::List;
use jitd_proto::printable;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Borders, ListState, Paragraph, Wrap};
use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

const DETAIL_ROWS: u32 = 100;
const ADVICE_ROWS: usize = 1;
/// Costs are those of the last so many refreshes. One has too few samples for steady shares.
const WINDOW: usize = 5;
/// Asks for the running processes, without their functions and sites.
pub const OVERVIEW: List = List { pid: None, with_exited: false, functions: 0, sites: 0 };

pub struct View {
    client: Client,
    /// With the costs since the oldest reading, if there are two.
    processes: Vec<Process>,
    /// The last few, each with its time and its processes by instance.
    readings: VecDeque<(Instant, HashMap<u64, Process>)>,
    pub read_at: Instant,
    /// The instance that the user has selected. Until there is one, the first row is shown.
    chosen: Option<u64>,
    /// The selected process, with its functions and sites, and the costs of its whole life.
    detail: Option<Process>,
    /// Why the last request to the daemon failed.
    problem: Option<String>,
}

impl View {
    pub fn new(client: Client, processes: Vec<Process>) -> View {
        let (readings, chosen, detail, problem) = Default::default();
        let mut view = View {
            client,
            processes: Vec::new(),
            readings,
            read_at: Instant::now(),
            chosen,
            detail,
            problem,
        };
        view.show(processes);
        view
    }

    pub fn row(&self) -> usize {
        self.processes.iter().position(|process| Some(process.instance) == self.chosen).unwrap_or(0)
    }

    pub fn choose(&mut self, row: usize) {
        self.chosen = self.processes.get(row).map(|process| process.instance).or(self.chosen);
    }

    /// Refreshes the list. An error is shown and is not fatal, since the daemon may be restarting.
    pub fn read_processes(&mut self) {
        let listed = self.client.list(OVERVIEW);
        self.read_at = Instant::now();
        self.problem = listed.as_ref().err().map(|error| printable(format!("{error:#}")));
        self.show(listed.unwrap_or_default());
    }

    fn show(&mut self, mut processes: Vec<Process>) {
        if self.readings.len() > WINDOW {
            self.readings.pop_front();
        }
        let reading = processes.iter().map(|it| (it.instance, it.clone())).collect();
        for process in &mut processes {
            if let Some(earliest) =
                self.readings.iter().find_map(|(_, it)| it.get(&process.instance))
            {
                process.subtract(earliest);
            } else if !self.readings.is_empty() {
                // What it had spent before it was first listed belongs to no interval.
                process.costs = process.costs.since(&process.costs);
            }
        }
        self.readings.push_back((self.read_at, reading));
        processes.sort_by_key(|it| Reverse((it.costs.cpu_time(), it.deopts)));
        self.processes = processes;
    }

    fn interval(&self) -> Option<Duration> {
        self.readings.front().map(|(oldest, _)| self.read_at - *oldest).filter(|it| !it.is_zero())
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
        let rows = (self.processes.len() + 2).min(usize::from(frame.area().height) / 3) as u16;
        let [status, processes, detail] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(rows),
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
        let title = match self.interval() {
            Some(interval) => format!("Processes, in the last {:.0} s", interval.as_secs_f64()),
            None => "Processes, since they started".into(),
        };
        draw_table(
            frame,
            processes,
            title,
            report::process_table(&self.processes, self.interval()),
            Some(self.row()),
        );
        if let Some(process) = &self.detail {
            draw_detail(frame, detail, process);
        }
    }
}

fn describe(process: &Process) -> String {
    let Process {
        command,
        user,
        vm,
        release,
        compiles,
        compile_failures,
        deopts,
        invalidations,
        costs,
        ..
    } = process;
    let release = if release.is_empty() { String::new() } else { format!(", release {release}") };
    let causes = process.inactive_now.iter().filter_map(|name| process.inactive.get(name));
    format!(
        "Command     {}\nRuns as     {}\n{costs}Counts      {compiles} compiles, {compile_failures} failed, \
         {invalidations} invalidated, {deopts} exits\n{}{}",
        printable(command),
        printable(format!("{user}, on {vm}{release}")),
        String::from_iter(causes.map(|cause| format!("Inactive    {}\n", printable(cause)))),
        advice::rank(std::slice::from_ref(process), ADVICE_ROWS),
    )
}

fn draw_detail(frame: &mut Frame, area: Rect, process: &Process) {
    let (text, pid) = (describe(process), process.pid);
    let width = usize::from(area.width.max(1));
    let height = 1 + text.lines().map(|line| line.len().div_ceil(width)).sum::<usize>() as u16;
    let [summary, functions, sites] =
        Layout::vertical([Constraint::Max(height), Constraint::Fill(1), Constraint::Fill(1)])
            .areas(area);
    let block =
        Block::new().borders(Borders::TOP).title(format!("Process {pid}, since it started "));
    frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: false }).block(block), summary);
    draw_table(
        frame,
        functions,
        format!("Functions of {pid}"),
        report::function_table(&process.functions),
        None,
    );
    let ranked = report::rank_sites(std::slice::from_ref(process), usize::MAX);
    draw_table(
        frame,
        sites,
        format!("Deopt sites of {pid}"),
        report::site_table(&ranked, false),
        None,
    );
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
    let mut lines = table.fit(area.width.into()).lines().into_iter();
    frame.render_widget(block, area);
    frame.render_widget(Line::from(lines.next().unwrap_or_default()).bold(), heading);
    let list = widgets::List::new(lines).highlight_style(Style::new().reversed());
    frame.render_stateful_widget(list, rows, &mut ListState::default().with_selected(highlighted));
}
