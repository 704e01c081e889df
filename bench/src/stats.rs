//! The averages and ranks that the reports use. Each needs at least one value.

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The least value that so many percent of the values do not exceed.
pub fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_value_or_halfway_between_two() {
        assert_eq!(median(&[7.0]), 7.0);
        assert_eq!(median(&[90.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(&[4.0, 90.0, 1.0, 2.0]), 3.0);
    }

    #[test]
    fn a_percentile_is_one_of_the_values() {
        let values: Vec<f64> = (1..=200).rev().map(f64::from).collect();
        assert_eq!([50, 99, 100].map(|it| percentile(&values, it)), [100.0, 198.0, 200.0]);
    }

    #[test]
    fn a_speedup_cancels_an_equal_slowdown() {
        assert!((geometric_mean([0.25, 4.0].into_iter()) - 1.0).abs() < 1e-12);
    }
}
