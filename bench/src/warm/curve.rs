//! A run's speed over time. Steps differ, so a step's work is the time that stock takes for it.

use serde::Serialize;

/// A point covers this part of all the work, and ends at a step.
const WINDOW: f64 = 1.0 / 24.0;
/// The peak is the speed over this last part, since the best of many points would be noise.
const TAIL: f64 = 1.0 / 3.0;
pub const MIN_STEPS: usize = 24;

#[derive(Serialize)]
pub struct Curve {
    /// Seconds since the start, and times stock's speed.
    pub points: Vec<(f64, f64)>,
    pub peak: f64,
    pub seconds: f64,
}

/// Over the fewest last steps that hold so much work. None if all of them hold less.
fn speed_over_last(wanted: f64, work: &[f64], seconds: &[f64]) -> Option<f64> {
    let mut sums = work.iter().zip(seconds).rev().scan((0.0, 0.0), |sum, (work, seconds)| {
        *sum = (sum.0 + work, sum.1 + seconds);
        Some(*sum)
    });
    sums.find(|&(work, _)| work >= wanted).map(|(work, seconds)| work / seconds)
}

impl Curve {
    pub fn new(work: &[f64], seconds: &[f64]) -> Curve {
        let total: f64 = work.iter().sum();
        let point = |end: usize| {
            let speed = speed_over_last(WINDOW * total, &work[..end], &seconds[..end])?;
            Some((seconds[..end].iter().sum(), speed))
        };
        Curve {
            points: (1..=work.len()).filter_map(point).collect(),
            peak: speed_over_last(TAIL * total, work, seconds).unwrap_or(f64::NAN),
            seconds: seconds.iter().sum(),
        }
    }

    pub fn seconds_to_reach(&self, goal: f64) -> Option<f64> {
        self.points.iter().find(|&&(_, speed)| speed >= goal).map(|&(seconds, _)| seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_doubles_its_speed_half_way_is_warm_a_window_later() {
        let curve = Curve::new(&[1.0; 48], &[[1.0; 24], [0.5; 24]].concat());
        assert_eq!((curve.peak, curve.seconds), (2.0, 36.0));
        assert_eq!([1.8, 2.1].map(|goal| curve.seconds_to_reach(goal)), [Some(25.0), None]);
    }

    #[test]
    fn a_long_step_is_no_slowdown() {
        let work = [[1.0, 9.0]; 24].concat();
        assert!(Curve::new(&work, &work).points.iter().all(|&(_, speed)| speed == 1.0));
    }
}
