//! Reads Prometheus text, and fails on a line or a repeated series that Prometheus would reject.

use std::collections::BTreeMap;

type Labels = BTreeMap<String, String>;

pub struct Metrics(pub BTreeMap<(String, Labels), f64>);

fn parse_labels(mut text: &str) -> Option<Labels> {
    let mut labels = Labels::new();
    while !text.is_empty() {
        let (name, rest) = text.split_once("=\"")?;
        if !name.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return None;
        }
        let (mut characters, mut value) = (rest.chars(), String::new());
        loop {
            value.push(match characters.next()? {
                '"' => break,
                '\\' => match characters.next()? {
                    'n' => '\n',
                    escaped @ ('\\' | '"') => escaped,
                    _ => return None,
                },
                plain => plain,
            });
        }
        if labels.insert(name.into(), value).is_some() {
            return None;
        }
        if characters.next().is_some_and(|separator| separator != ',') {
            return None;
        }
        text = characters.as_str();
    }
    Some(labels)
}

fn parse_sample(line: &str) -> Option<((String, Labels), f64)> {
    let (series, value) = line.rsplit_once(' ').filter(|_| line.starts_with("jitd_"))?;
    let (name, labels) =
        series.strip_suffix('}').map_or(Some((series, "")), |it| it.split_once('{'))?;
    Some(((name.into(), parse_labels(labels)?), value.parse().ok()?))
}

impl Metrics {
    pub fn parse(text: &str) -> Metrics {
        let mut samples = BTreeMap::new();
        for line in text.lines().filter(|line| !line.starts_with("# ")) {
            let (series, value) = parse_sample(line).unwrap_or_else(|| panic!("bad: {line:?}"));
            assert!(samples.insert(series, value).is_none(), "repeated: {line:?}");
        }
        Metrics(samples)
    }

    fn series(&self, name: &str) -> impl Iterator<Item = (&Labels, f64)> {
        let named = self.0.iter().filter(move |((found, _), _)| found == name);
        named.map(|((_, labels), &value)| (labels, value))
    }

    pub fn total(&self, name: &str) -> u64 {
        self.series(name).map(|(_, value)| value).sum::<f64>() as u64
    }

    /// The sum of the series with one value of a label.
    pub fn of(&self, name: &str, label: &str, wanted: &str) -> u64 {
        let matching = self.series(name).filter(|(labels, _)| labels[label] == wanted);
        matching.map(|(_, value)| value).sum::<f64>() as u64
    }

    /// A label's value in each series, sorted.
    pub fn values(&self, name: &str, label: &str) -> Vec<&str> {
        let mut values: Vec<_> = self.series(name).map(|(labels, _)| &*labels[label]).collect();
        values.sort_unstable();
        values
    }

    pub fn refusals(&self, cause: &str) -> u64 {
        self.of("jitd_daemon_refusals_total", "cause", cause)
    }
}
