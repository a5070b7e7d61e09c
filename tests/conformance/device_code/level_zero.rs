//! OpenCL C and SPIR-V.

use kernweave::prelude::*;
use kernweave::{Arg, Error, LevelZeroCode, Parameter, Result};

use super::spirv::{bump_words, bytes};
use super::{
    assert_counts_and_sizes_are_compared, assert_does_not_build, assert_mismatch, bump,
    declare_bump, run_thrice,
};
use crate::driver;
use crate::harness::{Open, assert_mentions};

conformance! {
    on [level_zero],
    spirv_runs,
    options_reach_the_compiler,
    a_new_kernel_has_the_code_of_an_edited_header,
    an_entry_picks_one_kernel_of_a_source,
    the_attribute_passes_on_code_options_and_entry,
    code_that_does_not_build_is_refused_with_its_log,
    malformed_spirv_is_refused,
    a_declaration_that_disagrees_with_the_code_is_refused,
    the_block_that_the_code_requires_is_kept,
    f64_runs_exactly_where_the_driver_offers_it,
}

const BUMP: &str = "kernel void bump(uint by, global uint* x) { *x += by; }";

const TWO_KERNELS: &str = "
    kernel void bump(uint by, global uint* x) { *x += by; }
    kernel void times(uint by, global uint* x) { *x += FACTOR * by; }";

fn source(text: impl Into<String>) -> LevelZeroCode {
    LevelZeroCode::source(text.into(), &[])
}

fn spirv(words: &[u32]) -> LevelZeroCode {
    LevelZeroCode::spirv(bytes(words))
}

fn spirv_runs(open: Open) -> Result<()> {
    let device = open();
    assert_eq!(run_thrice(&device, spirv(&bump_words()))?, (111, 0));
    // `include_bytes!` promises no alignment.
    let shifted = [vec![0], bytes(&bump_words())].concat().leak();
    assert_eq!(run_thrice(&device, LevelZeroCode::spirv(&shifted[1..]))?, (111, 0));
    Ok(())
}

fn options_reach_the_compiler(open: Open) -> Result<()> {
    let device = open();
    let cases: [(&[&str], u32); 3] = [
        (&["-DFACTOR=2"], 222),
        (&["-DFACTOR=3", "-cl-fast-relaxed-math"], 333),
        (&["-cl-std=CL2.0", "-DFACTOR=__OPENCL_C_VERSION__"], 200 * 111),
    ];
    for (options, expected) in cases {
        let code = LevelZeroCode::source(TWO_KERNELS, options).entry("times");
        assert_eq!(run_thrice(&device, code)?.0, expected);
    }
    Ok(())
}

fn a_new_kernel_has_the_code_of_an_edited_header(open: Open) -> Result<()> {
    let body = "kernel void bump(uint by, global uint* x) { *x += FACTOR * by; }";
    super::assert_edits_are_seen(&open(), |include, option| {
        LevelZeroCode::source(format!("{include}\n{body}"), &[option])
    })
}

fn an_entry_picks_one_kernel_of_a_source(open: Open) -> Result<()> {
    let (device, code) = (open(), LevelZeroCode::source(TWO_KERNELS, &["-DFACTOR=2"]));
    assert_eq!(run_thrice(&device, code.clone())?.0, 111);
    assert_eq!(run_thrice(&device, code.entry("times"))?.0, 222);
    Ok(())
}

fn the_attribute_passes_on_code_options_and_entry(open: Open) -> Result<()> {
    kernels! {
        #[level_zero(source = TWO_KERNELS, options = ["-DFACTOR=2"], entry = "times")]
        #[block(1)]
        #[requires(x.len() == 1, launch.grid() == [1; 3])]
        unsafe extern {
            safe fn twice(by: u32, x: &mut [u32]);
            #[level_zero(options = ["-DFACTOR=3", "-cl-fast-relaxed-math"])]
            safe fn thrice(by: u32, x: &mut [u32]);
            #[level_zero(spirv = bytes(&bump_words()), entry = "bump")]
            safe fn once(by: u32, x: &mut [u32]);
        }
    }
    let device = open();
    let mut x = device.zeros(1)?;
    let mut exe = device.compile(|| {
        once(100, &mut x).over(1);
        twice(10, &mut x).over(1);
        thrice(1, &mut x).over(1);
    })?;
    exe.run()?;
    assert_eq!(x.to_vec()?, [123]);
    Ok(())
}

fn code_that_does_not_build_is_refused_with_its_log(open: Open) -> Result<()> {
    let device = open();
    let cases = [
        (source(BUMP.replace("+= by", "+= unheard_of")), "'unheard_of'"),
        (LevelZeroCode::source(BUMP, &["-cl-std=CL9.9"]), "CL9.9"),
        (source(BUMP).entry("absent"), "no kernel named `absent`"),
        (spirv(&bump_words()).entry("absent"), "no kernel named `absent`"),
        (source(""), "did not build"),
    ];
    for (code, fragment) in cases {
        assert_does_not_build(&device, code, fragment);
    }
    assert_eq!(run_thrice(&device, source(BUMP))?.0, 111);
    Ok(())
}

/// Such a module can end the process if it reaches a driver.
fn malformed_spirv_is_refused(open: Open) -> Result<()> {
    const BOUND: usize = 3;
    const FIRST_INSTRUCTION: usize = 5;
    const ADDRESSING_MODEL: usize = 10;
    let (device, whole) = (open(), bump_words());
    let changed = |at: usize, word| bytes(&[&whole[..at], &[word], &whole[at + 1..]].concat());
    let damaged = [
        BUMP.as_bytes().to_vec(),
        [bytes(&whole), vec![0]].concat(),
        changed(0, 0),
        changed(BOUND, 2),
        // Lengths of no words, and of more than there are.
        changed(FIRST_INSTRUCTION, 17),
        changed(FIRST_INSTRUCTION, 1000 << 16 | 17),
        // 32-bit addresses.
        changed(ADDRESSING_MODEL, 1),
    ];
    for module in damaged {
        assert_does_not_build(&device, LevelZeroCode::spirv(module), "did not build");
    }
    for len in 0..whole.len() {
        assert_does_not_build(&device, spirv(&whole[..len]), "did not build");
    }
    assert_eq!(run_thrice(&device, spirv(&whole))?.0, 111);
    Ok(())
}

fn a_declaration_that_disagrees_with_the_code_is_refused(open: Open) -> Result<()> {
    let device = open();
    let mut x = device.zeros::<u32>(1)?;
    for code in [source(BUMP), spirv(&bump_words())] {
        assert_counts_and_sizes_are_compared(&device, &code);
        let parameters = [Parameter::scalar::<f32>("float"), Parameter::read_write::<u32>("x")];
        let arguments = [Arg::scalar(&0f32), Arg::read_write(&mut x)];
        assert_mismatch(&device, &code, &parameters, &arguments, "`float: f32`");
    }
    // A vector of three takes the room of four.
    let vector = source("kernel void bump(uint3 by, global uint* x) { *x += by.x; }");
    let parameters = [Parameter::scalar::<[u32; 3]>("by"), Parameter::read_write::<u32>("x")];
    let arguments = [Arg::scalar(&[0u32; 3]), Arg::read_write(&mut x)];
    assert_mismatch(&device, &vector, &parameters, &arguments, "takes 12 bytes");
    Ok(())
}

fn the_block_that_the_code_requires_is_kept(open: Open) -> Result<()> {
    let device = open();
    let text = BUMP.replace("void", "__attribute__((reqd_work_group_size(64, 1, 1))) void");
    let text = text.replace("*x +=", "if (get_global_id(0) == 0) *x +=");
    let (kernel, mut x) = (declare_bump(source(text)), device.zeros(1)?);
    let error = device.compile(|| bump(&kernel, 1, &mut x).block(128).grid(1)).unwrap_err();
    assert!(matches!(error, Error::InvalidLaunchSize { .. }), "{error}");
    assert_mentions(&error, &["task `bump` at", "[64, 1, 1]"]);
    device.compile(|| bump(&kernel, 7, &mut x).block(64).grid(1))?.run()?;
    assert_eq!(x.to_vec()?, [7]);
    Ok(())
}

fn f64_runs_exactly_where_the_driver_offers_it(open: Open) -> Result<()> {
    let device = open();
    // In `float`, the sum would lose `by`.
    let result = run_thrice(
        &device,
        source(BUMP.replace("+= by", "+= (by + (double)(1ul << 40)) - (1ul << 40)")),
    );
    if driver::has_f64() {
        assert_eq!(result?.0, 111);
    } else {
        let error = result.unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }), "{error}");
        assert_mentions(&error, &["task `bump` at", "f64", device.name()]);
        assert_eq!(run_thrice(&device, source(BUMP))?.0, 111);
    }
    Ok(())
}
