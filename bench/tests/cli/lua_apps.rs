use crate::mock::Mock;

fn apps() -> Mock {
    let mock = Mock::new();
    mock.write("bench/lua_apps/run_app.lua", "");
    mock.write("sources/tl/tl.lua", "");
    mock.all_vms(r#"[ "$2" = --list ] && echo tl || ls "$3/$2/tl.lua""#);
    mock
}

#[test]
fn an_app_finds_the_checkouts_from_its_own_folder() {
    let reply = apps().bench("lua-apps sources -n 1").passes();
    assert!(reply.row("tl").iter().all(|cell| cell.contains(" s")), "{}", reply.stdout);
}

#[test]
fn a_missing_folder_of_checkouts_is_named() {
    apps().bench("lua-apps nowhere").fails_with("nowhere\" is not a folder");
}
