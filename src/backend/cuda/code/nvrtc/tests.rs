use std::fs;

use super::*;
use crate::backend::cuda::toolkit::Place;

const EMPTY_KERNEL: &str = r#"extern "C" __global__ void plain() {}"#;

fn build(source: &str, options: &[&str], entries: &[&str]) -> Result<Compiled, NvrtcError> {
    let owned = |texts: &[&str]| Vec::from_iter(texts.iter().map(|&text| text.to_owned()));
    compile("test.cu", source, &owned(options), &owned(entries), (9, 0))
}

fn log(outcome: Result<Compiled, NvrtcError>) -> String {
    match outcome {
        Err(NvrtcError::Failed { log }) => log,
        other => panic!("expected a failure with a log, got {other:?}"),
    }
}

#[test]
fn nul_bytes_are_errors() {
    assert!(log(compile("a\0", "", &[], &[], (9, 0))).starts_with("the name has a NUL"));
    assert!(log(build("a\0", &[], &[])).starts_with("the source has a NUL"));
    assert!(log(build("", &["a\0"], &[])).starts_with("an option has a NUL"));
    assert!(log(build("", &[], &["a\0"])).starts_with("an entry name has a NUL"));
}

#[test]
fn the_library_is_used_or_reported_missing() {
    match build(EMPTY_KERNEL, &[], &[]) {
        Ok(compiled) => assert!(compiled.ptx.contains(".entry plain")),
        Err(error) => assert!(matches!(error, NvrtcError::Missing(_)), "{error}"),
    }
}

#[test]
fn the_architecture_is_the_highest_that_the_device_runs() {
    let choose = |capability| library::architecture(&[75, 90, 80, 100], capability);
    assert_eq!(
        [(8, 9), (9, 0), (12, 0), (7, 0)].map(choose),
        [Some(80), Some(90), Some(100), None]
    );
}

#[test]
fn every_spelling_of_the_architecture_option_is_seen() {
    assert!(names_architecture("-arch=sm_80"));
    assert!(names_architecture("-arch sm_80"));
    assert!(names_architecture("--gpu-architecture"));
    assert!(!names_architecture("-Dmy-arch=1"));
}

#[test]
fn the_error_says_where_it_looked_and_what_to_install() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libnvrtc.so.12"), "not a library").unwrap();
    let places = [Place::Prefix("/nowhere".into()), Place::Folder(folder.path().into())];
    let error = Nvrtc::find(&places, (9, 0)).err().unwrap();
    let broken = format!("{}/libnvrtc.so.12: ", folder.path().display());
    for part in ["pip install", "conda install", "\n  /nowhere\n", &broken] {
        assert!(error.contains(part), "{error}");
    }
}

mod toolkit {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn name_expressions_are_lowered() {
        let source = format!(
            "{EMPTY_KERNEL}
             namespace n {{ __global__ void nested() {{}} }}
             template <class T> __global__ void scale(T* x) {{ *x *= 2; }}"
        );
        let compiled = build(&source, &[], &["scale<float>", "plain", "n::nested"]).unwrap();
        let expected = ["_Z5scaleIfEvPT_", "plain", "_ZN1n6nestedEv"];
        assert_eq!(compiled.entries, expected);
        assert!(expected.iter().all(|name| compiled.ptx.contains(name)));
    }

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn the_users_architecture_wins() {
        let ptx = |options| build(EMPTY_KERNEL, options, &[]).unwrap().ptx;
        assert!(ptx(&[]).contains(".target sm_90"));
        assert!(ptx(&["-arch=compute_75"]).contains(".target sm_75"));
        assert!(ptx(&["-arch=sm_80"]).contains(".target sm_80"));
    }

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn failures_carry_the_log() {
        assert!(log(build("\nnonsense", &[], &[])).contains("test.cu(2)"));
        assert!(log(build(EMPTY_KERNEL, &["--nonsense"], &[])).contains("--nonsense"));
        assert!(log(build(EMPTY_KERNEL, &[], &["absent"])).contains("absent"));
        assert!(log(build(EMPTY_KERNEL, &["-dlto"], &[])).contains("no PTX"));
    }

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn toolkit_headers_are_found() {
        let source = "#include <cuda_fp16.h>
                      __global__ void twice(__half* x) { *x = __hadd(*x, *x); }";
        assert!(build(source, &[], &[]).unwrap().ptx.contains("add.f16"));
    }

    /// `scripts/check-toolkits` says which it has installed.
    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn the_compiler_is_the_installed_one() {
        let Nvrtc { version: (major, minor), headers, .. } = &*Nvrtc::get((9, 0)).unwrap();
        let expected = std::env::var("KERNWEAVE_TEST_NVRTC").unwrap_or_default();
        assert!(
            *major >= 12 && format!("{major}.{minor}").starts_with(&expected),
            "{major}.{minor}"
        );
        let version = headers.iter().find_map(|it| fs::read_to_string(it.join("cuda.h")).ok());
        assert!(version.unwrap().contains(&format!("#define CUDA_VERSION {major}")));
    }

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn standard_headers_compile_alone_and_around_the_toolkits() {
        let names = Vec::from_iter(headers::all().map(|it| it.0));
        let including =
            |names: &[&str]| String::from_iter(names.iter().map(|it| format!("#include <{it}>\n")));
        for name in names.iter().filter(|it| it.contains('.') || it.starts_with('c')) {
            let source = including(&[name, name]) + EMPTY_KERNEL;
            build(&source, &[], &[]).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
        let toolkits = including(&[
            "cuda.h",
            "cuda_fp16.h",
            "cuda_bf16.h",
            "cooperative_groups.h",
            "cuda/std/cmath",
        ]);
        let uses = include_str!("../../../../../tests/conformance/device_code/standard_headers.cu");
        for source in [
            uses.into(),
            including(&names) + &toolkits + uses,
            toolkits + &including(&names) + uses,
        ] {
            build(&source, &[], &[]).unwrap_or_else(|error| panic!("{error}"));
        }
    }

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn the_users_header_goes_first_and_is_read_again() {
        let folder = tempfile::tempdir().unwrap();
        let source = "#include <math.h>\n__global__ void set(int* x) { *x = VALUE; }";
        for value in ["4321", "8765", "4321"] {
            fs::write(folder.path().join("math.h"), format!("#define VALUE {value}")).unwrap();
            let compiled =
                build(source, &[&format!("-I{}", folder.path().display())], &["set"]).unwrap();
            assert!(compiled.ptx.contains(value) && compiled.entries == ["_Z3setPi"]);
        }
    }

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn a_source_gives_the_same_ptx_each_time_and_keeps_its_own_integers() {
        let source = "#define HEADER <algorithm>\n#include HEADER\n#include <cuda_runtime.h>
                      typedef char int8_t; typedef unsigned long uint64_t;
                      __global__ void least(int* x) { *x = std::min(x[1], x[2]); }";
        let [first, second] = [(); 2].map(|()| build(source, &["-lineinfo"], &[]).unwrap().ptx);
        assert!(first.contains("/algorithm") && first == second, "{first}");
    }

    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn host_code_and_missing_headers_get_advice() {
        for source in ["#include <iostream>", "int main() { return 0; }"] {
            let log = log(build(source, &[], &[]));
            assert!(log.contains("#ifndef __CUDACC_RTC__"), "{log}");
        }
    }
}
