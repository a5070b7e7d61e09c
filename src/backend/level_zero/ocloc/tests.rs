use super::*;

const TIGER_LAKE: u32 = 0x9a49;
const PONTE_VECCHIO: u32 = 0x0bd5;

fn owned(options: &[&str]) -> Vec<String> {
    options.iter().map(|&option| option.to_owned()).collect()
}

fn build(text: &str, options: &[&str]) -> Result<Arc<Spirv>, CompileError> {
    compile(text, &owned(options), TIGER_LAKE)
}

#[track_caller]
fn log(outcome: Result<Arc<Spirv>, CompileError>) -> String {
    match outcome {
        Err(CompileError::Failed { log }) => log,
        other => panic!("expected a failure with a log, got {other:?}"),
    }
}

#[test]
fn what_the_library_would_misread_is_refused() {
    assert_eq!(log(build("a\0", &[])), "the source has a NUL byte at offset 1");
    assert!(log(build("// R\"===(", &[])).contains("cannot read a source"));
    for (option, expected) in [
        ("-Da\0", "NUL byte"),
        ("-Da=1\n2", "line break"),
        ("-Da=\\", "backslash"),
        ("-D", "has no value"),
        ("-Ia\"b", "has a quote"),
        ("-g -w", "give each option apart"),
    ] {
        assert!(log(build("", &[option])).contains(expected), "{option}");
    }
}

#[test]
fn macros_go_into_the_source_and_directories_are_quoted() {
    let options =
        owned(&["-DA", "-D", "B(x)=x == \"y\"", "-U A", "-Ia b", "", "-g", "-w", "-Werror"]);
    let input = Input::new("\u{feff}text", &options).unwrap();
    assert_eq!(input.options, "-cl-fp32-correctly-rounded-divide-sqrt -I \"a b\" -g");
    assert_eq!(
        Vec::from_iter(input.source.lines().skip(1)),
        ["#define A 1", "#define B(x) x == \"y\"", "#undef A", "#line 1 \"kernel.cl\"", "text"]
    );
}

#[test]
fn output_that_is_not_a_module_is_a_failure() {
    let log =
        |status, spirv| log(interpret(Output { status, log: "".into(), spirv }, "").map(Arc::new));
    assert_eq!(log(-6, None), "it gave status -6 and no SPIR-V");
    assert!(log(0, Some(vec![0; 20])).contains("magic number"));
}

#[test]
fn the_cache_drops_the_least_recently_used() {
    let spirv = Arc::new(Spirv::parse(include_bytes!("../spirv/tests/bodies.spv")).unwrap());
    let key = |device_id| Key { device_id, options: Vec::new(), text: String::new(), included: 0 };
    let cache = Cache::new(2 * spirv.bytes().len());
    cache.insert(key(0), spirv.clone());
    cache.insert(key(1), spirv.clone());
    assert!(cache.get(&key(0)).is_some());
    cache.insert(key(2), spirv.clone());
    assert_eq!([0, 1, 2].map(|id| cache.get(&key(id)).is_some()), [true, false, true]);
}

mod bed {
    use std::{fs, thread};

    use super::*;

    fn kernel(body: &str) -> String {
        format!("kernel void k(global float* x) {{ {body} }}")
    }

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn failures_carry_the_log_with_the_users_lines() {
        let log_of_text = log(build("\n\nnonsense x;", &["-DA", "-DB"]));
        assert!(log_of_text.starts_with("kernel.cl:3:1: error:"), "{log_of_text}");
        assert!(log(build("", &["--nonsense"])).contains("--nonsense"));
        assert!(log(build("", &["-D1"])).starts_with("<options>:1:"));
        assert!(log(build(&kernel("double_it(x);"), &[])).contains("double_it"));
    }

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn an_unknown_device_asks_for_another_library() {
        let outcome = compile("", &[], 0x1234);
        assert!(matches!(outcome, Err(CompileError::Unavailable(why)) if why.contains("0x1234")));
    }

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn double_precision_is_neither_demoted_nor_accepted() {
        for body in [
            "double d = x[0]; x[0] = d * d + x[1];",
            "x[0] *= 0.1;",
            "x[0] = ((global double2*)x)->y;",
            "x[0] += convert_double(x[1]) * x[2];",
        ] {
            let text = format!("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n{}", kernel(body));
            assert_eq!(build(&text, &["-w"]).unwrap_err(), CompileError::NeedsF64, "{body}");
            assert!(compile(&text, &[], PONTE_VECCHIO).unwrap().uses_f64(), "{body}");
        }
        let single = build(&kernel("x[0] *= 0.1;"), &["-cl-single-precision-constant"]);
        assert!(!single.unwrap().uses_f64());
    }

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn every_version_of_the_language_compiles() {
        for device_id in [TIGER_LAKE, PONTE_VECCHIO] {
            for version in ["-cl-std=CL1.2", "-cl-std=CL2.0", "-cl-std=CL3.0"] {
                assert!(
                    compile(&kernel(""), &owned(&[version]), device_id).unwrap().entry("k").is_ok()
                );
            }
        }
    }

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn spaces_and_quotes_reach_the_compiler() {
        let directory = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        let header = "__attribute__((reqd_work_group_size(SIZE, 1, 1))) kernel void k() {}";
        fs::write(directory.path().join("k.h"), header).unwrap();
        let options = ["-DSIZE=1 + sizeof(\"a b\")", "-I", directory.path().to_str().unwrap()];
        let spirv = build("#include \"k.h\"", &options).unwrap();
        assert_eq!(spirv.entry("k").unwrap().required_block, Some([5, 1, 1]));
    }

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn threads_with_small_stacks_share_one_compilation_for_each_key() {
        let text = kernel(&format!("x[0] = N{};", " + x[1]".repeat(2000)));
        let keys = [("-DN=1", TIGER_LAKE), ("-DN=2", TIGER_LAKE), ("-DN=1", PONTE_VECCHIO)];
        let spawn = |(option, device_id)| {
            let text = text.clone();
            let run = move || compile(&text, &owned(&[option]), device_id).unwrap();
            thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap()
        };
        let threads = Vec::from_iter(keys.repeat(2).into_iter().map(spawn));
        let modules = Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()));
        for (one, other) in (0..6).flat_map(|one| (0..6).map(move |other| (one, other))) {
            assert_eq!(Arc::ptr_eq(&modules[one], &modules[other]), one % 3 == other % 3);
        }
    }
}
