//! Names that Rust allows, and that mean something else in C++, CUDA C or OpenCL C.

#![allow(non_snake_case, non_upper_case_globals, reason = "the names are C's")]

use kernweave::Result;
use kernweave::prelude::*;

use crate::harness::run_once;

on_every_back_end!(kernels_helpers_and_parameters_may_have_any_name);
compiles_under_nvrtc!(dot, main, größe);

/// All the variables are in scope while code that needs C's own names runs.
macro_rules! variables_named {
    ($($name:ident)+) => {
        expressions! {
            fn variables_may_have_any_name(a: u32) -> u64, on [vec![0, 1, 77, u32::MAX]];
            {
                let mut hash = a;
                $(hash = hash.wrapping_mul(31).wrapping_add(1); let $name = hash;)+
                hash ^= (hash as f32).sqrt().floor().abs() as u32;
                hash ^= hash.min(a).max(3).leading_zeros() + (hash as u8 as u64 / 3) as u32;
                $(hash = hash.rotate_left(5) ^ $name;)+
                hash
            },
        }
    };
}

variables_named! {
    auto case char class default delete double float goto int long namespace new operator private
    public register restrict short signed sizeof switch template this throw typedef union unsigned
    using void volatile and or not xor asm inline nullptr r#do r#struct r#static r#const r#if
    threadIdx blockIdx blockDim gridDim warpSize dim3 float4 size_t __syncthreads __shared__ sqrtf
    global local constant generic half uint ulong uchar ushort uint2 read_only pipe image2d_t
    get_global_id get_local_id barrier min max sqrt floor fabs clz rotate convert_uint_sat as_float
    NULL NAN INFINITY INT_MAX FLT_MAX M_PI CLK_LOCAL_MEM_FENCE __FILE__ __CUDA_ARCH__ cl_khr_fp64
    linux unix defined assert printf errno u32 u64 i32 _Bool _0 report task failure failed site
    results_len a_len länge 長さ
}

/// Two variables have one name here, and Rust keeps the macro's apart from its caller's.
macro_rules! with_its_own_variable {
    ($theirs:ident) => {
        expressions! {
            fn macros_keep_their_variables_apart(a: u32) -> u64, on [vec![0, 7]];
            { let $theirs = a + 1; let x = 100; $theirs * x },
        }
    };
}

with_its_own_variable!(x);

const M_E: u32 = 3;
const kernel_exec: [u32; 2] = [50, 60];

#[helper]
fn mix(float: u32, int: u32) -> u32 {
    float * 10 + int
}

#[helper]
fn sqrt(r#return: u32) -> u32 {
    r#return + M_E
}

#[kernel]
fn dot(this: Thread, report: u32, task: u32, x: &[u32], x_len: u32, global: &mut [u32]) {
    if this.index() == 0 {
        global[0] = mix(report, task) + sqrt(x[1]) * x_len + kernel_exec[x.len() - 1];
    }
}

#[kernel(block = 2)]
fn main(threadIdx: Block, restrict: &mut [u32]) {
    let mut shared = threadIdx.shared([0; 2]);
    let mut private = threadIdx.per_thread(5);
    threadIdx.threads(|barrier| {
        private[barrier] += barrier.local() as u32;
        shared[barrier.local()] = private[barrier];
    });
    restrict[1] = shared[0] * 10 + shared[1];
}

#[kernel(block = 1)]
fn größe(_: Thread, höhe: &mut [u32]) {
    höhe[2] = höhe.len() as u32;
}

fn kernels_helpers_and_parameters_may_have_any_name(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[0, 4])?, device.zeros(3)?);
    run_once(device, || {
        dot(1, 2, &x, 100, &mut y).over(1);
        main(&mut y).grid(1);
        größe(&mut y).over(1);
    })?;
    assert_eq!(y.to_vec()?, [12 + (4 + M_E) * 100 + kernel_exec[1], 56, 3]);
    Ok(())
}
