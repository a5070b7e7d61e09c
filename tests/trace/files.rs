//! The one line, and the files that it writes.

use std::{fs, io};

use kernweave::trace::{Format, Options, TraceError, to_file};
use kernweave::{Device, Error};

use crate::harness::{FORMATS, in_child, list, model_in, on_sim};
use crate::programs::run_diamond;

fn work() {
    run_diamond(&Device::open("host").unwrap(), 1).unwrap();
}

#[test]
fn the_guard_writes_where_the_path_first_led_also_in_a_panic() {
    in_child(|| {
        fs::write("run.html", "old").unwrap();
        fs::create_dir("elsewhere").unwrap();
        let outcome = std::panic::catch_unwind(|| {
            let _trace = to_file("run.html").unwrap();
            work();
            assert_eq!(fs::read_to_string("run.html").unwrap(), "old");
            std::env::set_current_dir("elsewhere").unwrap();
            panic!("the program fails");
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"the program fails"));
        let model = model_in(&fs::read_to_string("../run.html").unwrap());
        assert_eq!(list(&model["graphs"][0]["runs"][0]["times"]).len(), 4);
        assert_eq!(fs::read_dir("..").unwrap().count(), 2, "no draft is left");
    });
}

#[test]
fn a_picture_is_not_timed() {
    in_child(|| {
        let trace = to_file("plan.DOT").unwrap();
        work();
        trace.finish().unwrap();
        assert!(fs::read_to_string("plan.DOT").unwrap().contains("µs estimated"));
    });
}

#[test]
fn refusals_come_at_once_and_spare_the_file() {
    in_child(|| {
        fs::create_dir("folder.html").unwrap();
        for file in ["run.txt", "locked.html", "run.html"] {
            fs::write(file, "old").unwrap();
        }
        let mut permissions = fs::metadata("locked.html").unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions("locked.html", permissions).unwrap();

        for path in ["run.txt", "html", ""] {
            assert!(matches!(to_file(path), Err(TraceError::UnknownFormat { .. })), "{path}");
        }
        for path in ["absent/run.html", "folder.html", "new.html/", "locked.html", "run.txt/a.dot"]
        {
            assert!(matches!(to_file(path), Err(TraceError::Unwritable { .. })), "{path}");
        }
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let error = to_file("run.html").unwrap_err();
        assert!(matches!(error, TraceError::SubscriberExists));
        assert!(matches!(error.into(), Error::Trace { .. }));

        for file in ["run.txt", "locked.html", "run.html"] {
            assert_eq!(fs::read_to_string(file).unwrap(), "old");
        }
        assert_eq!(fs::read_dir(".").unwrap().count(), 4);
    });
}

#[test]
fn an_error_in_drop_is_printed() {
    let output = in_child(|| {
        fs::create_dir("gone").unwrap();
        let _trace = to_file("gone/run.json").unwrap();
        fs::remove_dir("gone").unwrap();
    });
    let printed = String::from_utf8(output.stderr).unwrap();
    assert!(printed.contains("kernweave: cannot write the trace to gone/run.json"), "{printed}");
}

#[test]
fn an_error_in_finish_is_returned_and_not_printed() {
    let output = in_child(|| {
        fs::create_dir("gone").unwrap();
        let trace = to_file("gone/run.json").unwrap();
        fs::remove_dir("gone").unwrap();
        assert!(matches!(trace.finish(), Err(TraceError::Unwritable { .. })));
    });
    assert_eq!(output.stderr, b"");
}

#[test]
fn a_writer_that_fails_fails_the_write() {
    let trace = on_sim(Options::default(), |device| run_diamond(device, 1));
    for format in FORMATS {
        let error = trace.write(format, &mut [0_u8; 100][..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero, "{format:?}");
    }
}

#[cfg(unix)]
#[test]
fn saving_keeps_a_link_and_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [real, link] = ["real", "link"].map(|name| folder.path().join(name));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    on_sim(Options::default(), |device| run_diamond(device, 1))
        .save_as(Format::Dot, &link)
        .unwrap();
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap().starts_with("digraph"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}
