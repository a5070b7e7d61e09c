//! The corpus of the GPU tests, fused and assembled.

use super::super::super::tests::toolkit::{assemble, compile};
use super::*;
use crate::plan::launches::Fusibility;

const CORPUS: &str = include_str!("../../../../tests/fusion/corpus.cu");
const TRITON: [&str; 2] = [
    include_str!("../../../../tests/fusion/triton_mix.ptx"),
    include_str!("../../../../tests/fusion/triton_softmax.ptx"),
];

fn check_corpus(options: &[&str]) {
    let compiled = compile(CORPUS, options, &[]).ptx;
    let (mut members, mut horizontal, mut refused) = (Vec::new(), Vec::new(), Vec::new());
    for text in [&*compiled].into_iter().chain(TRITON) {
        for (entry, _) in Module::parse(text).unwrap().entries() {
            let name = entry.name.text;
            match read(text, name) {
                Ok(code) => {
                    horizontal.extend(code.warps().err().map(|_| name));
                    members.push(code);
                }
                Err(_) => refused.push(name),
            }
        }
    }
    assert_eq!(horizontal, ["exit_before_barrier", "named_barrier", "callee_reads_thread"]);
    assert_eq!(
        refused,
        ["callee_reads_block", "recursion", "module_state", "polls", "reads_its_shared_size"]
    );
    for form in FORMS {
        assemble(&fuse_able(&members, form).unwrap(), "sm_90a");
    }
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn the_corpus_assembles_in_each_form() {
    check_corpus(&["-lineinfo"]);
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn it_does_so_from_an_older_target() {
    check_corpus(&["-arch=compute_75", "--use_fast_math"]);
}

#[test]
#[ignore = "needs NVRTC and ptxas"]
fn it_assembles_for_turing_beside_fills_and_copies() {
    const TURING: (u32, u32) = (7, 5);
    let ptx = compile(CORPUS, &["-arch=compute_75"], &[]).ptx;
    let (module, declaration) = (
        Module::parse(&ptx).unwrap(),
        Declaration { writable: vec![false, true], is_translated: false },
    );
    let read = module
        .entries()
        .filter_map(|(it, _)| Inlinable::read(&ptx, it.name.text, &declaration, TURING).ok());
    let members = Vec::from_iter(read.chain([crate::backend::cuda::fused::transfer(TURING)]));
    let (transfer, told) = (members.last().unwrap(), Fusibility::of_transfers());
    assert_eq!(
        (transfer.argument_bytes, transfer.warps().ok()),
        (told.argument_bytes, told.persistent.ok())
    );
    assert!(members.len() > 20);
    for &form in &FORMS[..2] {
        assemble(&fuse_able(&members, form).unwrap(), "sm_75");
    }
}
