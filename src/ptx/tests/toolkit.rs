use std::fs;
use std::process::Command;

use super::super::{ParameterClass, Refusal, for_driver};
use super::*;
use crate::backend::cuda::code::nvrtc;

const CORPUS: &str = include_str!("corpus.cu");

pub(crate) fn compile(source: &str, options: &[&str], entries: &[String]) -> nvrtc::Compiled {
    let options = Vec::from_iter(options.iter().map(|&option| option.to_owned()));
    nvrtc::compile("test.cu", source, &options, entries, HOPPER)
        .unwrap_or_else(|error| panic!("{error}"))
}

/// The `ptxas` on the path stands for a driver of its version.
pub(crate) fn assemble(ptx: &str, architecture: &str) {
    let about =
        Command::new("ptxas").arg("--version").output().expect("ptxas should be on PATH").stdout;
    let about = String::from_utf8(about).unwrap();
    let mut numbers = about
        .split_once("release ")
        .unwrap()
        .1
        .split(['.', ','])
        .map(|it| it.parse::<i32>().unwrap());
    let ptx =
        for_driver(ptx.to_owned(), 1000 * numbers.next().unwrap() + 10 * numbers.next().unwrap());
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("test.ptx"), ptx).unwrap();
    let output = Command::new("ptxas")
        .args(["--gpu-name", architecture, "test.ptx"])
        .current_dir(&directory)
        .output()
        .expect("ptxas should be on PATH");
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
}

fn check_corpus(options: &[&str], architecture: &str) {
    let templates = ["scale<float>".to_owned(), "scale<int>".to_owned()];
    let compiled = compile(CORPUS, options, &templates);
    let module = Module::parse(&compiled.ptx).unwrap();
    for name in ["restricted", "vectors", "assembly", "_Z5fetchPKf"] {
        assert!(definition(&module, name).instructions().any(is_non_coherent), "{name}");
    }
    let first_class = |name: &String| module.signature(name).unwrap().parameters[0];
    let classes = Vec::from_iter(compiled.entries.iter().map(first_class));
    assert_eq!(classes, [ParameterClass::Float, ParameterClass::Integer]);

    let rewritten = rewrite(&compiled.ptx);
    assert_eq!(rewritten.entries.len(), 13);
    for (name, clones) in &rewritten.entries {
        assert!(clones.is_ok(), "{name}: {clones:?}");
    }
    assemble(&rewritten.text, architecture);
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn the_corpus_assembles() {
    check_corpus(&[], "sm_90");
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn the_corpus_assembles_with_line_information() {
    check_corpus(&["-lineinfo"], "sm_90");
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn the_corpus_assembles_from_an_older_target() {
    check_corpus(&["-arch=compute_75", "--use_fast_math"], "sm_90");
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn the_corpus_assembles_for_a_specific_target() {
    check_corpus(&["-arch=compute_90a"], "sm_90a");
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn the_sample_assembles_before_and_after() {
    assemble(SAMPLE, "sm_90");
    assemble(&rewrite(SAMPLE).text, "sm_90");
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn debug_builds_parse_and_are_refused() {
    let ptx = compile(CORPUS, &["-G"], &[]).ptx;
    let refusal = add_pdl(&Module::parse(&ptx).unwrap(), HOPPER).unwrap_err();
    assert_eq!(refusal, Refusal::TargetOption("debug".into()));
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn refused_kernels_stay_beside_the_clones_of_others() {
    let source = r#"
        __device__ __noinline__ float sample(cudaTextureObject_t t) {
            return tex1Dfetch<float>(t, 0);
        }
        extern "C" {
            __global__ void textured(cudaTextureObject_t t, float* y) { *y = sample(t); }
            __global__ void __cluster_dims__(2, 1, 1) clustered() {}
            __global__ void controlled() { asm volatile("griddepcontrol.wait;"); }
            __global__ void plain(float* y) { *y = 1; }
        }"#;
    let Rewritten { text, entries } = rewrite(&compile(source, &[], &[]).ptx);
    assert!(matches!(entries["textured"], Err(Refusal::Texture(_))));
    assert!(matches!(entries["clustered"], Err(Refusal::Cluster(_))));
    assert_eq!(entries["controlled"], Err(Refusal::OwnControl));
    assert!(entries["plain"].is_ok());
    assemble(&text, "sm_90");
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn only_a_kernel_that_can_reach_a_grid_barrier_is_cooperative() {
    let source = r#"
        #include <cooperative_groups.h>
        using cooperative_groups::this_grid;
        __device__ __noinline__ void meet() { this_grid().sync(); }
        __device__ void (*pointer)() = meet;
        extern "C" __global__ void direct() { this_grid().sync(); }
        extern "C" __global__ void called() { meet(); }
        extern "C" __global__ void indirect() { pointer(); }
        extern "C" __global__ void ranked(int* x) { x[this_grid().thread_rank()] = this_grid().size(); }"#;
    let ptx = compile(source, &[], &[]).ptx;
    let module = Module::parse(&ptx).unwrap();
    let found = ["direct", "called", "indirect", "ranked"]
        .map(|it| module.signature(it).unwrap().syncs_grid);
    assert_eq!(found, [true, true, true, false]);
    assemble(&ptx, "sm_90");
}
