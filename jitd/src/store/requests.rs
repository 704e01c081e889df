//! Carries out a `jitd store` command on a database, in the daemon or in the command itself.

use super::database::Database;
use super::error::StoreError;
use super::service::{Changes, Service};
use jitd_proto::message::{StoreAction, StoreRequest, StoredService};
use jitd_proto::profile::{self, Profile, Record};

#[derive(Default)]
pub struct Answer {
    pub services: Vec<StoredService>,
    pub records: Vec<u8>,
    /// What an import changed, to be pushed to the fleet's server.
    pub changes: Changes,
}

/// The caller must have checked that the client may make this request. `records` are the profiles
/// to import, if any.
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
            // Clear the dates, so that the profiles of an old export do not expire on arrival.
            let profiles = profile::records(records).flat_map(|it| it.and_then(Record::decode));
            let renewed = profiles.map(|it| (&one, Profile { learned_at: 0, ..it }));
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
