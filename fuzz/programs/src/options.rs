//! The random `JITD` options of a run.

use fastrand::Rng;
use jitd_compiler::skipped::optional_passes;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub items: Vec<String>,
    /// Whether the program waits after each round until the compile threads are idle. Without that,
    /// it would often end before its code arrives.
    pub is_paced: bool,
}

impl Options {
    pub fn random(rng: &mut Rng, thresholds: &[u32]) -> Options {
        let mut items = vec![format!("threshold={}", thresholds[rng.usize(..thresholds.len())])];
        let is_background = rng.u32(..4) == 0;
        let is_paced = is_background && rng.u32(..12) != 0;
        items.push(match is_background {
            true => format!("threads={}", rng.u32(1..=3)),
            false => "sync".into(),
        });
        let mut one_in = |odds: u32, item: fn(&mut Rng) -> String| {
            if rng.u32(..odds) == 0 {
                items.push(item(rng));
            }
        };
        one_in(8, |_| "verify".into());
        one_in(8, |rng| format!("deopt-every={}", rng.u32(2..20).pow(2) - rng.u32(..3)));
        one_in(16, |rng| format!("invalidate-every={}", rng.u32(1..=60)));
        one_in(10, |rng| format!("code-limit={}K", rng.u32(14..=56)));
        one_in(8, without_a_pass);
        one_in(30, without_a_pass);
        Options { items, is_paced }
    }

    /// The options that are one step plainer.
    pub fn simplifications(&self) -> Vec<Options> {
        let is_needed = |item: &str| item == "sync" || item.starts_with("threshold=");
        let optional = (0..self.items.len()).filter(|&index| !is_needed(&self.items[index]));
        let simplify = |index: usize| {
            let mut simpler = self.clone();
            if simpler.items.remove(index).starts_with("threads=") {
                simpler.items.insert(index, "sync".into());
                simpler.is_paced = false;
            }
            simpler
        };
        optional.map(simplify).collect()
    }

    pub fn variable(&self) -> String {
        self.items.join(",")
    }
}

fn without_a_pass(rng: &mut Rng) -> String {
    let passes: Vec<_> = optional_passes().collect();
    format!("no={}", passes[rng.usize(..passes.len())])
}
