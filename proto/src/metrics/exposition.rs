//! Writes metric families in Prometheus's text format.
//!
//! Families are built directly, because the `prometheus` crate's vectors confuse label values that
//! concatenate alike, and cannot take counts that were made elsewhere.

use crate::text::{clipped_to, printable};
use prometheus::proto::{self, LabelPair, Metric, MetricFamily, MetricType};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// The most bytes in a label, after escaping. A service's labels repeat on over a hundred lines.
const MAX_LABEL: usize = 128;

/// A page of metrics being written. Each family is added once.
#[derive(Default)]
pub struct Exposition(String);

pub type Labels<'a> = Vec<(&'static str, &'a str)>;

pub(super) fn labelled(labels: &[(&str, &str)]) -> Metric {
    let pair = |&(name, value): &(&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    };
    Metric::from_label(labels.iter().map(pair).collect())
}

/// Escapes and shortens a user's text for use as a label. Two texts can give the same label, so
/// callers must key their series by the result, or the page would have duplicate series.
pub fn label_value(text: &str) -> String {
    clipped_to(&printable(text), MAX_LABEL)
}

impl Exposition {
    pub fn counter<'a>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels<'a>, f64)>,
    ) {
        let metrics = samples.into_iter().map(|(labels, value)| {
            let (mut metric, mut counter) = (labelled(&labels), proto::Counter::default());
            counter.set_value(value);
            metric.set_counter(counter);
            metric
        });
        self.family(MetricType::COUNTER, name, help, metrics);
    }

    pub fn gauge<'a>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels<'a>, f64)>,
    ) {
        let metrics = samples.into_iter().map(|(labels, value)| {
            let (mut metric, mut gauge) = (labelled(&labels), proto::Gauge::default());
            gauge.set_value(value);
            metric.set_gauge(gauge);
            metric
        });
        self.family(MetricType::GAUGE, name, help, metrics);
    }

    pub(super) fn family(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        metrics: impl Iterator<Item = Metric>,
    ) {
        let mut family = MetricFamily::default();
        family.set_name(name.into());
        family.set_help(help.into());
        family.set_field_type(kind);
        family.set_metric(metrics.collect());
        if !family.get_metric().is_empty() {
            let encoded = prometheus::TextEncoder::new().encode_utf8(&[family], &mut self.0);
            encoded.expect("a named family with metrics can be written to a string");
        }
    }

    pub fn into_text(self) -> String {
        self.0
    }
}
