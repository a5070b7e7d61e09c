//! CUDA C, PTX and cubins.

use std::ffi::CString;

use cudarc::driver::CudaContext;
use cudarc::nvrtc::{result, sys};
use kernweave::{Arg, CudaCode, Error, Parameter, Result};

use super::{
    assert_counts_and_sizes_are_compared, assert_does_not_build, assert_mismatch, bump,
    declare_bump, run_thrice,
};
use crate::harness::{Open, assert_mentions};

conformance! {
    on [cuda],
    ptx_runs,
    a_cubin_runs_and_does_not_use_pdl,
    options_reach_nvrtc,
    cpp_names_and_template_instances_are_found,
    kernels_of_one_source_share_its_variables,
    cpp_kernels_of_one_source_share_its_variables,
    code_that_does_not_build_is_refused_with_its_log,
    a_declaration_that_disagrees_with_the_code_is_refused,
    the_codes_own_limits_on_a_launch_are_kept,
    a_launch_that_the_driver_refuses_names_its_task,
    a_queue_keeps_a_kernels_cluster,
}

const BUMP: &str = r#"extern "C" __global__ void bump(unsigned by, unsigned* x) { *x += by; }"#;

pub const BUMP_PTX: &str = "
    .version 7.0
    .target sm_70
    .address_size 64
    .visible .entry bump(.param .u32 by, .param .u64 x)
    {
        .reg .u32 %by, %value;
        .reg .u64 %x;
        ld.param.u32 %by, [by];
        ld.param.u64 %x, [x];
        ld.u32 %value, [%x];
        add.u32 %value, %value, %by;
        st.u32 [%x], %value;
        ret;
    }";

pub fn cubin(source: &str) -> Vec<u8> {
    let (major, minor) = CudaContext::new(0).unwrap().compute_capability().unwrap();
    let source = CString::new(source).unwrap();
    let program = result::create_program(&source, None).unwrap();
    // SAFETY: the program is alive until the last call, and the vector is as long as the cubin.
    unsafe {
        result::compile_program(program, &[format!("-arch=sm_{major}{minor}")]).unwrap();
        let mut len = 0;
        sys::nvrtcGetCUBINSize(program, &mut len).result().unwrap();
        let mut cubin = vec![0u8; len];
        sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().unwrap();
        result::destroy_program(program).unwrap();
        cubin
    }
}

fn ptx_runs(open: Open) -> Result<()> {
    let device = open();
    let from_nvrtc = cudarc::nvrtc::compile_ptx(BUMP).unwrap().to_src();
    // The oldest target cannot be rewritten for PDL.
    for ptx in [BUMP_PTX.to_owned(), BUMP_PTX.replace("sm_70", "sm_52"), from_nvrtc] {
        assert_eq!(run_thrice(&device, CudaCode::ptx(ptx))?.0, 111);
    }
    Ok(())
}

fn a_cubin_runs_and_does_not_use_pdl(open: Open) -> Result<()> {
    let device = open();
    assert_eq!(run_thrice(&device, CudaCode::cubin(cubin(BUMP)))?, (111, 0));
    // Shared memory and zeroed variables make sections that have a size and no bytes.
    let with_sections = r#"
        __device__ unsigned table[100000];
        extern "C" __global__ void bump(unsigned by, unsigned* x) {
            __shared__ volatile unsigned staged[8000];
            staged[by] = by + table[by]++;
            *x += staged[by];
        }"#;
    assert_eq!(run_thrice(&device, CudaCode::cubin(cubin(with_sections)))?, (111, 0));
    Ok(())
}

fn options_reach_nvrtc(open: Open) -> Result<()> {
    let (device, source) = (open(), BUMP.replace("+= by", "+= by * FACTOR"));
    let cases: [(&[&str], u32); 4] = [
        (&["-DFACTOR=2"], 222),
        (&["-DFACTOR=3", "--std=c++20", "--use_fast_math"], 333),
        (&["-DFACTOR=4", "-lineinfo", "--gpu-architecture=compute_75"], 444),
        (&["-DFACTOR=5", "-G"], 555),
    ];
    for (options, expected) in cases {
        assert_eq!(run_thrice(&device, CudaCode::source(source.clone(), options))?.0, expected);
    }
    Ok(())
}

fn cpp_names_and_template_instances_are_found(open: Open) -> Result<()> {
    let source = r#"
        __global__ void bump(unsigned by, unsigned* x) { *x += by; }
        namespace outer { __global__ void twice(unsigned by, unsigned* x) { *x += 2 * by; } }
        template <class T, int N> __global__ void times(T by, T* x) { *x += N * by; }"#;
    let (device, code) = (open(), CudaCode::source(source, &[]));
    assert_eq!(run_thrice(&device, code.clone())?.0, 111);
    for (entry, expected) in
        [("outer::twice", 222), ("times<unsigned, 3>", 333), ("times<unsigned, 4>", 444)]
    {
        assert_eq!(run_thrice(&device, code.clone().entry(entry))?.0, expected);
    }
    Ok(())
}

fn check_variables_are_shared(open: Open, linkage: &str) -> Result<()> {
    let source = format!(
        "__device__ unsigned stored = 5;
        {linkage} __global__ void store(unsigned by, unsigned*) {{ stored += by; }}
        {linkage} __global__ void load(unsigned, unsigned* x) {{ *x = stored; }}"
    );
    let code = CudaCode::source(source, &[]);
    let [store, load] = ["store", "load"].map(|entry| declare_bump(code.clone().entry(entry)));
    let (device, other) = (open(), open());
    let (mut x, mut y) = (device.zeros(1)?, other.zeros(1)?);
    device.compile(|| bump(&store, 10, &mut x).grid(1))?.run()?.wait()?;
    device.compile(|| bump(&load, 0, &mut x).grid(1))?.run()?;
    other.compile(|| bump(&load, 0, &mut y).grid(1))?.run()?;
    assert_eq!([x.to_vec()?, y.to_vec()?], [[15], [5]]);
    Ok(())
}

fn kernels_of_one_source_share_its_variables(open: Open) -> Result<()> {
    check_variables_are_shared(open, r#"extern "C""#)
}

fn cpp_kernels_of_one_source_share_its_variables(open: Open) -> Result<()> {
    check_variables_are_shared(open, "")
}

fn code_that_does_not_build_is_refused_with_its_log(open: Open) -> Result<()> {
    let (device, whole) = (open(), cubin(BUMP));
    let cases = [
        (CudaCode::source(BUMP.replace("+= by", "+= undeclared"), &[]), "\"undeclared\""),
        (CudaCode::source(BUMP, &["--no-such-option"]), "--no-such-option"),
        (CudaCode::source(BUMP, &[]).entry("absent"), "absent"),
        (CudaCode::ptx(BUMP_PTX.replace("add.u32", "frobnicate")), "frobnicate"),
        (CudaCode::ptx(BUMP_PTX).entry("absent"), "no kernel named `absent`"),
        (CudaCode::ptx(""), "did not build"),
        (CudaCode::cubin(whole[..whole.len() / 2].to_vec()), "cut short"),
        (CudaCode::cubin(b"not a cubin"), "neither a cubin nor a fatbin"),
        (CudaCode::cubin(whole).entry("absent"), "no kernel named `absent`"),
    ];
    for (code, fragment) in cases {
        assert_does_not_build(&device, code, fragment);
    }
    assert_eq!(run_thrice(&device, CudaCode::source(BUMP, &[]))?.0, 111);
    Ok(())
}

fn a_declaration_that_disagrees_with_the_code_is_refused(open: Open) -> Result<()> {
    let device = open();
    let codes =
        [CudaCode::source(BUMP, &[]), CudaCode::ptx(BUMP_PTX), CudaCode::cubin(cubin(BUMP))];
    for code in &codes {
        assert_counts_and_sizes_are_compared(&device, code);
    }
    // A cubin has only the sizes.
    for code in &codes[..2] {
        let parameters = [Parameter::scalar::<f32>("float"), Parameter::scalar::<u64>("long")];
        let arguments = [Arg::scalar(&0f32), Arg::scalar(&0u64)];
        assert_mismatch(&device, code, &parameters, &arguments, "`float: f32` is an");
    }
    Ok(())
}

fn the_codes_own_limits_on_a_launch_are_kept(open: Open) -> Result<()> {
    let device = open();
    let mut x = device.zeros(1)?;
    let bounded = CudaCode::source(BUMP.replace("void", "void __launch_bounds__(64)"), &[]);
    let fixed = CudaCode::ptx(BUMP_PTX.replace("x)", "x) .reqntid 256"));
    for (code, fragment) in [(bounded, "64 threads"), (fixed, "[256, 1, 1]")] {
        let kernel = declare_bump(code);
        let error = device.compile(|| bump(&kernel, 1, &mut x).block(128).grid(1)).unwrap_err();
        assert!(matches!(error, Error::InvalidLaunchSize { .. }), "{error}");
        assert_mentions(&error, &["task `bump` at", fragment]);
    }
    Ok(())
}

/// The tests of clusters need a GPU that really has this compute capability.
const CLUSTERS: &[&str] = &["-arch=compute_90"];

fn a_launch_that_the_driver_refuses_names_its_task(open: Open) -> Result<()> {
    let device = open();
    let source = BUMP.replace("void", "void __cluster_dims__(2, 1, 1)");
    let source = source.replace("*x +=", "if (blockIdx.x == 0) *x +=");
    let (kernel, mut x) = (declare_bump(CudaCode::source(source, CLUSTERS)), device.zeros(1)?);
    let mut exe = device.compile(|| bump(&kernel, 1, &mut x).grid(2))?;
    // Three blocks are not a whole number of clusters.
    let compiled = device.compile(|| bump(&kernel, 10, &mut x).grid(3)).unwrap_err();
    let updated = exe.update(|| bump(&kernel, 10, &mut x).grid(3)).unwrap_err();
    for error in [compiled, updated] {
        assert!(matches!(error, Error::Driver { .. }), "{error}");
        assert_mentions(&error, &["task `bump` at", "device_code"]);
    }
    exe.run()?;
    assert_eq!(x.to_vec()?, [1]);
    Ok(())
}

/// A queue patches one graph to whatever kernels come.
fn a_queue_keeps_a_kernels_cluster(open: Open) -> Result<()> {
    let counting = BUMP.replace("*x += by", "if (blockIdx.x == 0) *x += __clusterSizeInBlocks()");
    let clustered = counting.replace("void", "void __cluster_dims__(2, 1, 1)");
    let kernels = [counting, clustered].map(|it| declare_bump(CudaCode::source(it, CLUSTERS)));
    let device = open();
    let (queue, mut x) = (device.queue()?, device.zeros(1)?);
    for kernel in kernels.iter().cycle().take(4) {
        queue.submit(|| (0..8).for_each(|_| bump(kernel, 0, &mut x).grid(2)))?.wait()?;
    }
    assert_eq!(x.to_vec()?, [2 * 8 * (1 + 2)]);
    Ok(())
}
