//! Measures what jitd-lua adds to a process that runs no Lua code.

use std::fmt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::process;
use crate::rounds::rotated;
use crate::stats::median;
use crate::vm::Vm;

#[derive(Serialize)]
pub struct Startup {
    runs: u32,
    stock_ms: f64,
    jitd_ms: f64,
    difference_ms: f64,
}

pub fn measure(stock: &Vm, jitd: &Vm, runs: u32) -> Result<Startup> {
    let mut milliseconds = [Vec::new(), Vec::new()];
    for round in 0..runs {
        if round % 100 == 0 {
            eprintln!("startup {}/{runs}", round + 1);
        }
        for &(index, vm) in rotated(&[(0, stock), (1, jitd)], round) {
            let run = process::run(vm, Path::new("."), &["-e", ""])?;
            let succeeded = run.usage.status().success();
            ensure!(succeeded, "{} failed on -e '': {}", vm.kind, run.describe_exit());
            milliseconds[index].push(run.usage.seconds * 1e3);
        }
    }
    let [stock_ms, jitd_ms] = milliseconds.map(|samples| median(&samples));
    Ok(Startup { runs, stock_ms, jitd_ms, difference_ms: jitd_ms - stock_ms })
}

impl fmt::Display for Startup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Wall time of -e '' (median of {})\n", self.runs)?;
        writeln!(f, "stock      {:8.3} ms", self.stock_ms)?;
        writeln!(f, "jitd       {:8.3} ms", self.jitd_ms)?;
        writeln!(f, "difference {:+8.3} ms", self.difference_ms)
    }
}
