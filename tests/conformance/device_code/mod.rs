//! The forms that each GPU's code comes in, and what is said when it is wrong.

mod cuda;
mod cuda_programs;
mod level_zero;
mod spirv;

use kernweave::prelude::*;
use kernweave::{Arg, CudaCode, Error, Kernel, KernelBuilder, LevelZeroCode, Parameter, Result};

use crate::harness::assert_mentions;

/// Code for one kind of GPU.
trait Code: Clone {
    fn add_to(self, kernel: KernelBuilder) -> KernelBuilder;
}

impl Code for CudaCode {
    fn add_to(self, kernel: KernelBuilder) -> KernelBuilder {
        kernel.cuda(self)
    }
}

impl Code for LevelZeroCode {
    fn add_to(self, kernel: KernelBuilder) -> KernelBuilder {
        kernel.level_zero(self)
    }
}

fn declare(code: impl Code, parameters: impl IntoIterator<Item = Parameter>) -> Kernel {
    let bare = code.add_to(Kernel::builder("bump"));
    parameters.into_iter().fold(bare, |kernel, parameter| kernel.parameter(parameter)).build()
}

/// The code's one thread must touch only the first element of `x`.
fn declare_bump(code: impl Code) -> Kernel {
    declare(code, [Parameter::scalar::<u32>("by"), Parameter::read_write::<u32>("x")])
}

fn bump<'a>(kernel: &'a Kernel, by: u32, x: &'a mut Buffer<u32>) -> kernweave::Launch<'a> {
    // SAFETY: all code in this module touches only the first element of `x`, and variables of its
    // own in launches that `x` orders. Only one thread of a launch that runs does so.
    unsafe { kernel.launch(&[Arg::scalar(&by), Arg::read_write(x)]) }.block(1)
}

/// What launches with 1, 10 and 100 make of zero, and how many of them were early.
fn run_thrice(device: &Device, code: impl Code) -> Result<(u32, usize)> {
    let (kernel, mut x) = (declare_bump(code), device.zeros(1)?);
    let launches = || [1, 10, 100].into_iter().for_each(|by| bump(&kernel, by, &mut x).grid(1));
    let mut exe = device.compile(launches)?;
    exe.run()?;
    Ok((x.to_vec()?[0], exe.plan().counts().early_launches))
}

/// `code` gets a directive and an option by which it learns `FACTOR`, and must add that many times `by`.
fn assert_edits_are_seen<C: Code>(device: &Device, code: impl Fn(&str, &str) -> C) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("outer.h"), "#include \"inner.h\"\n").unwrap();
    let (option, mut earlier) = (format!("-I{}", folder.path().display()), Vec::new());
    for include in ["#include \"outer.h\"", "#define HEADER <outer.h>\n#include HEADER"] {
        for factor in [2, 3, 2] {
            std::fs::write(folder.path().join("inner.h"), format!("#define FACTOR {factor}\n"))
                .unwrap();
            let (kernel, mut x) = (declare_bump(code(include, &option)), device.zeros(1)?);
            device.run(|| bump(&kernel, 10, &mut x).grid(1))?;
            assert_eq!(x.to_vec()?, [10 * factor], "{include}");
            // Its module stays loaded.
            earlier.push(kernel);
        }
    }
    Ok(())
}

#[track_caller]
fn assert_does_not_build(device: &Device, code: impl Code, fragment: &str) {
    let error = run_thrice(device, code).unwrap_err();
    assert!(matches!(error, Error::KernelBuild { .. }), "{error}");
    assert_mentions(&error, &["task `bump` at", file!(), fragment]);
}

#[track_caller]
fn assert_mismatch(
    device: &Device,
    code: &impl Code,
    parameters: &[Parameter],
    arguments: &[Arg<'_>],
    fragment: &str,
) {
    let kernel = declare(code.clone(), parameters.to_vec());
    // SAFETY: the graph is never run.
    let error = device.compile(|| unsafe { kernel.launch(arguments) }.over(1)).unwrap_err();
    assert!(matches!(error, Error::SignatureMismatch { .. }), "{error}");
    assert_mentions(&error, &["task `bump` at", file!(), fragment]);
}

/// Declares `code`, which takes a `u32` and a pointer, with other numbers and sizes of parameters.
#[track_caller]
fn assert_counts_and_sizes_are_compared(device: &Device, code: &impl Code) {
    let (int, long) = (Parameter::scalar::<u32>("int"), Parameter::scalar::<u64>("long"));
    let too_many = [int.clone(), long, int];
    let arguments = [Arg::scalar(&0u32), Arg::scalar(&0u64), Arg::scalar(&0u32)];
    for (range, fragment) in [
        (0..0, "declares 0 parameters, and the kernel has 2"),
        (0..3, "declares 3 parameters, and the kernel has 2"),
        (1..3, "`long: u64` takes 8 bytes"),
    ] {
        assert_mismatch(device, code, &too_many[range.clone()], &arguments[range], fragment);
    }
}
