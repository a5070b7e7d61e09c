//! The kernels of `corpus.cu` and of Triton, behind one way to launch them.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use kernweave::prelude::*;
use kernweave::{Arg, CudaCode, Kernel, Parameter};

/// The most threads that a block of a specimen has.
pub const LARGEST_BLOCK: usize = 256;

/// How far a kernel can be fused. A refusal has a part of its reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Both,
    Horizontal(&'static str),
    Neither(&'static str),
}

pub struct Specimen {
    pub kernel: Kernel,
    pub reach: Reach,
    block: [usize; 3],
    shared_bytes: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Weights {
    tag: [u8; 8],
    scale: f64,
    table: [u32; 6],
}

pub static CORPUS: LazyLock<Vec<Specimen>> = LazyLock::new(|| {
    use Reach::{Both, Horizontal, Neither};
    let line = |name, threads, reach| Specimen::new(name, [threads, 1, 1], 0, reach);
    vec![
        line("floats", 256, Both),
        Specimen::new("three_axes", [8, 4, 2], 0, Both),
        line("part_of_a_warp", 50, Both),
        line("static_shared", 128, Both),
        Specimen::new("dynamic_shared", [96, 1, 1], 96 * 4, Both),
        line("vector_casts", 128, Both),
        line("contracts_across_a_barrier", 128, Both),
        line("shuffles", 256, Both),
        line("warps_that_leave", 128, Both),
        line("blocks_that_leave", 64, Both),
        line("voting_barriers", 128, Both),
        line("atomics", 64, Both),
        line("structure", 64, Both),
        line("calls", 64, Both),
        line("switches", 128, Both),
        line("prints", 32, Both),
        line("repeated_labels", 64, Both),
        line("divergent_calls", 64, Both),
        line("barrier_after_calls", 128, Both),
        line("naps", 64, Both),
        line("local_arrays", 64, Both),
        line("slow_paths", 64, Both),
        line("triton_mix", 128, Both),
        Specimen::new("triton_softmax", [128, 1, 1], 16, Both),
        line("exit_before_barrier", 128, Horizontal("may not be reached by all the threads")),
        line("named_barrier", 64, Horizontal("`bar.sync`")),
        line("callee_reads_thread", 64, Horizontal("uses `%tid`")),
        line("callee_reads_block", 64, Neither("uses `%ctaid`")),
        line("recursion", 64, Neither("is recursive")),
        line("module_state", 64, Neither("variable `launches`")),
        line("polls", 64, Neither("may wait on one another")),
        line("reads_its_shared_size", 64, Neither("`%dynamic_smem_size`")),
    ]
});

pub fn specimen(name: &str) -> &'static Specimen {
    CORPUS.iter().find(|it| it.kernel.name() == name).expect(name)
}

/// Lists those that can share a persistent kernel, where blocks with barriers or shared memory have
/// these `threads`.
pub fn companions(threads: usize) -> Vec<&'static Specimen> {
    const LONERS: &str = "floats three_axes part_of_a_warp warps_that_leave structure calls switches \
                          prints repeated_labels divergent_calls naps local_arrays slow_paths \
                          triton_mix";
    let is_loner = |specimen: &Specimen| LONERS.split(' ').any(|it| it == specimen.kernel.name());
    CORPUS
        .iter()
        .filter(|it| it.reach == Reach::Both)
        .filter(|it| is_loner(it) || it.block[0] == threads)
        .collect()
}

impl Specimen {
    fn new(name: &'static str, block: [usize; 3], shared_bytes: usize, reach: Reach) -> Self {
        let builder = Kernel::builder(name)
            .parameter(Parameter::read::<u32>("x"))
            .parameter(Parameter::read_write::<u32>("y"))
            .parameter(Parameter::scalar::<u32>("n"));
        let from_triton = |builder: kernweave::KernelBuilder, ptx: &'static str| {
            // It uses nothing that Turing lacks.
            let ptx = if crate::hopper::is_hopper_or_later() {
                ptx.into()
            } else {
                ptx.replace("sm_90a", "sm_75")
            };
            let scratch = ["global_scratch", "profile_scratch"].map(Parameter::scalar::<u64>);
            scratch
                .into_iter()
                .fold(builder, |builder, it| builder.parameter(it))
                .cuda(CudaCode::ptx(ptx))
        };
        let source = CudaCode::source(include_str!("corpus.cu"), &["-lineinfo"]);
        let builder = match name {
            "triton_mix" => from_triton(builder, include_str!("triton_mix.ptx")),
            "triton_softmax" => from_triton(builder, include_str!("triton_softmax.ptx")),
            "structure" => builder
                .parameter(Parameter::scalar::<u16>("narrow"))
                .parameter(Parameter::scalar::<Weights>("weights"))
                .cuda(source),
            _ => builder.cuda(source),
        };
        Self { kernel: builder.build(), reach, block, shared_bytes }
    }

    /// Launches on the first elements of each slice, which must have [`LARGEST_BLOCK`] for each block.
    pub fn launch(&self, x: &Slice<u32>, y: &mut Slice<u32>, blocks: usize) {
        self.launch_with(x, y, blocks, self.block, self.shared_bytes);
    }

    /// Launches as [`Self::launch`] does, with blocks as near to these `threads` as its code allows,
    /// and with some shared memory to spare.
    pub fn launch_resized(
        &self,
        x: &Slice<u32>,
        y: &mut Slice<u32>,
        [blocks, threads, spare_bytes]: [usize; 3],
    ) {
        let (block, shared_bytes) = match self.kernel.name() {
            "floats"
            | "part_of_a_warp"
            | "structure"
            | "calls"
            | "switches"
            | "prints"
            | "repeated_labels"
            | "divergent_calls"
            | "naps"
            | "local_arrays"
            | "slow_paths"
            | "recursion"
            | "callee_reads_thread" => ([threads, 1, 1], 0),
            "dynamic_shared" => ([threads, 1, 1], 4 * threads),
            "shuffles"
            | "voting_barriers"
            | "atomics"
            | "warps_that_leave"
            | "barrier_after_calls" => ([threads.next_multiple_of(32), 1, 1], 0),
            "three_axes" => ([threads.div_ceil(8), 4, 2], 0),
            _ => (self.block, self.shared_bytes),
        };
        self.launch_with(x, y, blocks, block, shared_bytes + spare_bytes);
    }

    fn launch_with(
        &self,
        x: &Slice<u32>,
        y: &mut Slice<u32>,
        blocks: usize,
        block: [usize; 3],
        shared_bytes: usize,
    ) {
        let len = blocks * block.iter().product::<usize>();
        let n = len as u32;
        let weights = Weights { tag: [7; 8], scale: 2.5, table: [n, 1, 20, 300, 4000, 0] };
        let mut arguments =
            vec![Arg::read(&x[..len]), Arg::read_write(&mut y[..len]), Arg::scalar(&n)];
        let mut grid = [blocks, 1, 1];
        match self.kernel.name() {
            "triton_mix" | "triton_softmax" => arguments.extend([&0_u64; 2].map(Arg::scalar)),
            "structure" => arguments.extend([Arg::scalar(&9_u16), Arg::scalar(&weights)]),
            "three_axes" => {
                let depth = if blocks.is_multiple_of(2) { 2 } else { 1 };
                let height = if blocks.is_multiple_of(3) { 3 } else { 1 };
                grid = [blocks / depth / height, height, depth];
            }
            _ => {}
        }
        // SAFETY: the arguments are the kernel's, and it keeps to their first `n` elements.
        let launch = unsafe { self.kernel.launch(&arguments) };
        launch.block(block).shared_bytes(shared_bytes).grid(grid);
    }
}
