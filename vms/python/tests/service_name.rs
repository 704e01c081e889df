use _native::service_name::service_of;

fn service(command: &str) -> Option<String> {
    service_of(&Vec::from_iter(command.split(' ').map(String::from)))
}

#[test]
fn the_script_or_module_is_found_past_pythons_options_and_our_launcher() {
    for (command, name) in [
        ("python orders.py -m x", "orders.py"),
        ("python -u -W ignore -Xdev -m jitd /srv/shop/manage.py runserver", "shop/manage.py"),
        ("python -Imjitd -m http.server 8000", "http.server"),
        ("python --check-hash-based-pycs never -- /usr/bin/pytest a:b", "pytest"),
    ] {
        assert_eq!(service(command).as_deref(), Some(name), "{command}");
    }
    for command in ["python", "python -c pass x.py", "python -m jitd - x.py", "python -m"] {
        assert_eq!(service(command), None, "{command}");
    }
}

#[test]
fn a_server_is_named_after_its_application() {
    for (command, name) in [
        (
            "python /opt/bin/gunicorn -b localhost:8000 -b unix:shop -c python:conf shop.wsgi:application",
            "shop.wsgi:application",
        ),
        ("python -m jitd -m uvicorn --host ::1 app:create()", "app:create()"),
        ("python -m gunicorn", "gunicorn"),
    ] {
        assert_eq!(service(command).as_deref(), Some(name), "{command}");
    }
}
