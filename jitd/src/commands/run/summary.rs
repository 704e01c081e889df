//! The report that `jitd run` prints once its command has ended.

use crate::output;
use crate::profile::Summary;
use crate::report::{self, Costs, Process, advice};
use crate::table::WIDTH;
use anyhow::Result;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Rows of each table in the text report.
const ROWS: usize = 10;
const ADVICE_ROWS: usize = 5;

pub const NO_PROCESS: &str = "\
no process attached. The command must run a VM with the agent, and keep JITD in its environment.
  For Python, install the jitd wheel, then run `python -m jitd x.py` or set JITD_PYTHON=1.
  For Lua, run `jitd-lua x.lua`, or give a program that embeds Lua the liblua of jitd.";

pub fn render(
    mut processes: Vec<Process>,
    profile: Option<Summary>,
    status: ExitStatus,
    as_json: bool,
) -> Result<String> {
    processes
        .sort_by_key(|process| std::cmp::Reverse((process.costs.cpu_time(), process.compiles)));
    let sites = report::rank_sites(&processes, if as_json { usize::MAX } else { ROWS });
    let advice = advice::rank(&processes, if as_json { usize::MAX } else { ADVICE_ROWS });
    if as_json {
        let (exit_code, signal) = (status.code(), status.signal());
        return output::json(&serde_json::json!({
            "exit_code": exit_code,
            "signal": signal,
            "advice": advice,
            "profile": profile,
            "processes": processes,
            "sites": sites,
        }));
    }
    let profile = profile.map(|profile| format!("{profile}\n")).unwrap_or_default();
    let Some(busiest) = processes.first() else {
        return Ok(format!("{profile}jitd: {NO_PROCESS}\n"));
    };
    let mut text = format!(
        "\n{}\n{}{advice}\n{profile}{}",
        Costs::sum(processes.iter().map(|it| &it.costs)),
        report::obstacles(&processes),
        report::process_table(&processes[..processes.len().min(ROWS)], None).fit(WIDTH)
    );
    if processes.len() > ROWS {
        text += &format!("and {} more processes\n", processes.len() - ROWS);
    }
    if let [_, ..] = busiest.functions[..] {
        let shown = &busiest.functions[..busiest.functions.len().min(ROWS)];
        text += &format!(
            "\nFunctions of process {}:\n{}",
            busiest.pid,
            report::function_table(shown).fit(WIDTH)
        );
    }
    if !sites.is_empty() {
        text += &format!(
            "\nWhere compiled code left:\n{}",
            report::site_table(&sites, processes.len() > 1)
        );
    }
    Ok(text)
}
