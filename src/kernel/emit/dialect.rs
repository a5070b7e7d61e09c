//! How CUDA C and OpenCL C spell the same things.

use crate::__kernel::ir::{Coordinate, Function};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    Cuda,
    OpenCl,
}

#[derive(Debug)]
pub(super) struct Dialect {
    pub(super) language: Language,
    /// The signed 64-bit type, and its literals' suffix.
    pub(super) long: (&'static str, &'static str),
    /// Ends the name of a mathematical function of `f32`.
    pub(super) f32_function_suffix: &'static str,
    pub(super) restrict: &'static str,
    pub(super) barrier: &'static str,
    /// A statement that does nothing, and that no compiler removes.
    pub(super) side_effect: &'static str,
    // These come before a declaration, so each is empty or ends with a space.
    pub(super) function: &'static str,
    pub(super) constant: &'static str,
    pub(super) shared: &'static str,
    pub(super) global_pointer: &'static str,
    pub(super) shared_pointer: &'static str,
}

pub(super) const CUDA: Dialect = Dialect {
    language: Language::Cuda,
    long: ("long long", "ll"),
    f32_function_suffix: "f",
    restrict: "__restrict__",
    barrier: "__syncthreads();",
    // It triggers no event. ptxas sees through an empty `asm` and through a volatile variable.
    side_effect: r#"asm volatile("pmevent.mask 0;");"#,
    function: "static __device__ inline ",
    constant: "static __device__ const ",
    shared: "__shared__ ",
    global_pointer: "",
    shared_pointer: "",
};

pub(super) const OPENCL: Dialect = Dialect {
    language: Language::OpenCl,
    long: ("long", "l"),
    f32_function_suffix: "",
    restrict: "restrict",
    barrier: "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    side_effect: "volatile u32 iteration = 0;",
    function: "static inline ",
    constant: "constant ",
    shared: "local ",
    global_pointer: "global ",
    shared_pointer: "local ",
};

/// Without this attribute, each thread copies a small array argument to local memory in order to index it.
pub(super) const IN_PLACE: &str = "\
#if __CUDA_ARCH__ < 700 || !defined(__grid_constant__)
#undef __grid_constant__
#define __grid_constant__
#endif";

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];

impl Dialect {
    /// What comes before a kernel's name.
    pub(super) fn kernel(&self, function: &Function) -> String {
        match (self.language, function.block) {
            (Language::Cuda, None) => "extern \"C\" __global__ void".into(),
            (Language::Cuda, Some([x, y, z])) => {
                let min_blocks =
                    function.resident_blocks.map_or(String::new(), |it| format!(", {it}"));
                format!("extern \"C\" __global__ void __launch_bounds__({}{min_blocks})", x * y * z)
            }
            (Language::OpenCl, None) => "kernel void".into(),
            (Language::OpenCl, Some([x, y, z])) => {
                format!("kernel __attribute__((reqd_work_group_size({x}, {y}, {z}))) void")
            }
        }
    }

    pub(super) fn coordinate(&self, coordinate: Coordinate, axis: usize) -> String {
        let (cuda, opencl) = match coordinate {
            Coordinate::ThreadInBlock => ("threadIdx", "get_local_id"),
            Coordinate::BlockInGrid => ("blockIdx", "get_group_id"),
            Coordinate::ThreadsInBlock => ("blockDim", "get_local_size"),
            Coordinate::BlocksInGrid => ("gridDim", "get_num_groups"),
        };
        match self.language {
            Language::Cuda => format!("{cuda}.{}", AXES[axis]),
            Language::OpenCl => format!("(u32){opencl}({axis})"),
        }
    }
}
