//! What a process is called in metrics and in the daemon's lists.

use crate::base::options::Options;
use jitd_proto::message::{About, MAX_LIBRARIES};
use jitd_proto::{MAX_NAME, clipped};
use std::path::Path;

/// The process's `service` and `vm` labels.
pub(super) fn labels(options: &Options) -> [String; 2] {
    let executable = || {
        let path = std::env::args_os().next()?;
        Some(Path::new(&path).file_name()?.to_string_lossy().into())
    };
    let named = options.service.clone().or_else(|| options.program.clone());
    let service = named.or_else(executable).unwrap_or_else(|| "unknown".into());
    [&service, &options.vm].map(|label| clipped(label))
}

pub(super) fn about(options: &Options) -> About {
    let words = Vec::from_iter(std::env::args_os().map(|it| it.to_string_lossy().into_owned()));
    let mut command = words.join(" ");
    command.truncate(command.floor_char_boundary(MAX_NAME));
    About {
        release: clipped(options.release.as_deref().unwrap_or_default()),
        command,
        libraries: options.libraries.iter().take(MAX_LIBRARIES).map(|it| clipped(it)).collect(),
    }
}
