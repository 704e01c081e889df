pub mod host;
pub mod layout;
pub mod materialize;
pub mod note;
