//! What `jitd store` asks, of a daemon or of a state directory.

use super::database::{Changes, Database};
use super::folder::StoreError;
use super::{Service, StoreMetrics, writer};
use jitd_proto::message::{StoreAction, StoreRequest, StoredService};
use jitd_proto::profile::Profile;

#[derive(Default)]
pub struct Answer {
    pub services: Vec<StoredService>,
    pub records: Vec<u8>,
    pub changes: Changes,
}

impl From<&StoredService> for Service {
    fn from(stored: &StoredService) -> Service {
        Service { user: stored.user.clone(), name: stored.service.clone() }
    }
}

/// The request has been checked against who asks. `records` are for an import.
pub fn answer(
    database: &Database,
    request: &StoreRequest,
    records: &[u8],
) -> Result<Answer, StoreError> {
    let StoreRequest { action, user, service } = request;
    let fits = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|it| it == name);
    let one = Service {
        user: user.clone().unwrap_or_default(),
        name: service.clone().unwrap_or_default(),
    };
    let mut answer = Answer::default();
    match action {
        StoreAction::Export => answer.records = database.read(&one)?,
        StoreAction::Import => {
            // However old the file is, it has just been asked for.
            let metrics = StoreMetrics::default();
            let renewed = writer::decode_profiles(records, &metrics)
                .map(|it| (&one, Profile { learned_at: 0, ..it }));
            answer.changes = database.merge(renewed)?;
        }
        StoreAction::List | StoreAction::Clear => {}
    }
    answer.services = database
        .list(|its_user, its_service| fits(user, its_user) && fits(service, its_service))?;
    if *action == StoreAction::Clear {
        database.clear(&answer.services.iter().map(Service::from).collect::<Vec<_>>())?;
    }
    Ok(answer)
}
