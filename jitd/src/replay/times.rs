//! How long each pass and phase takes.

use crate::table::{Align, Table};
use jitd_compiler::{Compiler, Error, Phase, Settings, Unit, optimize};
use std::time::{Duration, Instant};

/// Each phase reports its best time of this many compiles, since one preemption would dwarf it.
const ROUNDS: usize = 5;

type Laps = Vec<(&'static str, Duration)>;

/// Times the compile as an agent's thread would run it: with no verifier, and a reused `Compiler`.
pub fn time(compiler: &mut Compiler, unit: &Unit, settings: Settings) -> Result<Table, Error> {
    let settings = Settings { verify: false, ..settings };
    let mut best = time_once(compiler, unit.clone(), settings)?;
    for _ in 1..ROUNDS {
        let laps = time_once(compiler, unit.clone(), settings)?;
        best = best.into_iter().zip(laps).map(|(best, lap)| best.min(lap)).collect();
    }

    let total: Duration = best.iter().map(|&(_, time)| time).sum();
    let mut table =
        Table::new(&[("PHASE", Align::Left), ("µs", Align::Right), ("SHARE", Align::Right)]);
    for (name, time) in best.into_iter().chain([("total", total)]) {
        let (micros, share) = (time.as_secs_f64() * 1e6, time.div_duration_f64(total) * 100.0);
        table.add(&[&name, &format!("{micros:.1}"), &format!("{share:.0}%")]);
    }
    Ok(table)
}

fn time_once(compiler: &mut Compiler, mut unit: Unit, settings: Settings) -> Result<Laps, Error> {
    let (mut laps, mut lap_started) = (Laps::new(), Instant::now());
    let mut lap = |name| {
        laps.push((name, lap_started.elapsed()));
        lap_started = Instant::now();
    };
    optimize(&mut unit, settings, &mut |pass, _| lap(pass.name))?;
    compiler.generate(&unit, settings, &mut |phase| {
        lap(if phase == Phase::Emit { "emit" } else { "select and allocate" })
    })?;
    Ok(laps)
}
