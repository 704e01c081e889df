//! Saved profiles: what a process learned about a function, in a form that holds no address and so
//! means the same in another process. `docs/warm-starts.md` specifies the format.

mod function;
mod records;

pub use function::{Channel, MAX_SEEN, Profile, Seen, Site};
pub use records::{
    Damage, FORMAT, FileError, Head, MAX_FILE, MAX_RECORD, Record, RecordReader, file_header,
    open_file, records, write_file,
};
