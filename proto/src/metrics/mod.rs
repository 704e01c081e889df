//! Counters as Prometheus text. The daemon's `/metrics` and the agent's `Agent::metrics` both use
//! this, so the same dashboards work with a daemon and without one.

mod cohorts;
mod exposition;
mod groups;

pub use cohorts::Cohort;
pub use exposition::{CONTENT_TYPE, Exposition, Labels, label_value};
pub use groups::Group;
