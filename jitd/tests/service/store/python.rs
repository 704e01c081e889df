//! Wrong profiles that only Python can have.

use super::job::{BOTH, Guest};
use crate::harness::*;
use jitd_proto::profile::{self, Profile};
use std::fs;

const THREE: &str = "
def three():
    try:
        undefined
    except NameError as error:
        return 3 * (error.__traceback__.tb_frame.f_code.co_name == 'three')

def triple";

#[test]
#[ignore = "needs JITD_TEST_PYTHON"]
fn a_profile_that_has_lost_its_marks_leaves_exceptions_in_their_frame() {
    let (folder, (name, source)) = (Folder::new(), Guest::Python.file());
    folder.write(name, source.replace("* 3", "* three()").replace("def triple", THREE));
    Guest::Python.run(&folder, "sync,save-profile=saved");
    let saved = fs::read(folder.path("saved")).unwrap();
    let records = profile::records(profile::open_file(&saved).unwrap());
    let unmarked = records.flat_map(|record| {
        let profile = record.unwrap().decode().unwrap();
        Profile { marks: Default::default(), ..profile }.encode().unwrap()
    });
    folder.write("saved", profile::file_header().into_iter().chain(unmarked).collect::<Vec<_>>());
    assert_eq!(Guest::Python.run(&folder, "sync,profile=saved").with("inherit"), BOTH);
}
