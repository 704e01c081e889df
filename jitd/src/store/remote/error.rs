//! The ways in which an exchange with the fleet's server can fail, sorted by how it is retried.

/// Why an exchange failed.
pub enum SyncError {
    /// The connection failed. Nothing is tried until the next reconnect.
    Down(String),
    /// The server answered with an error. The service's changes wait until a probe of its key
    /// passes.
    Refused(String),
    /// Someone else has stored a value that is not a hash under the service's key. Retrying would
    /// not help, so its changes are dropped.
    WrongType(String),
    /// The local store failed. The connection is still good.
    Local(String),
}

impl SyncError {
    pub fn why(&self) -> &str {
        let (SyncError::Down(why)
        | SyncError::Refused(why)
        | SyncError::WrongType(why)
        | SyncError::Local(why)) = self;
        why
    }
}

impl From<redis::RedisError> for SyncError {
    fn from(error: redis::RedisError) -> SyncError {
        let why = error.to_string();
        if error.is_io_error() || error.is_unrecoverable_error() {
            return SyncError::Down(why);
        }
        // A transaction has an error for each command, and the first tells the cause.
        match error.into_server_errors().as_deref() {
            Some([(_, first), ..]) if first.code() == "WRONGTYPE" => {
                SyncError::WrongType(first.to_string())
            }
            Some([(_, first), ..]) => SyncError::Refused(first.to_string()),
            _ => SyncError::Refused(why),
        }
    }
}

pub type Result<T, E = SyncError> = std::result::Result<T, E>;
