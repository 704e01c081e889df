//! The key under which profiles are stored: a user and the name of a service.

use jitd_proto::message::StoredService;
use std::collections::{BTreeMap, BTreeSet};

/// One user's service. The user is identified by name, since UIDs differ from host to host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Service {
    pub user: String,
    pub name: String,
}

/// The keys of the functions whose profiles have changed, by service.
pub type Changes = BTreeMap<Service, BTreeSet<u64>>;

impl From<&StoredService> for Service {
    fn from(stored: &StoredService) -> Service {
        Service { user: stored.user.clone(), name: stored.service.clone() }
    }
}
