//! Sums, scans and broadcasts over a warp, which both dialects make of the same shuffles.
//!
//! CUDA has instructions for those. OpenCL C does not fix the size of a sub-group, so there they go through local memory.

use super::code::Code;
use super::dialect::Language;
use super::program::Program;
use crate::__kernel::ir::{Collective, Combine, Primitive};
use crate::__kernel::lower::limits::shuffle_bytes;
use crate::graph::WARP;

/// OpenCL C's shuffles go through this array. No user's name ends in a type's.
const LANES: &str = "lanes_u64";

/// How a `u32` operand says which lane to read.
#[derive(Clone, Copy)]
enum Source {
    Lane,
    Below,
    Xor,
}

impl Program {
    /// Gives CUDA's mask of the lanes in the warp of `thread`.
    pub(super) fn warp_mask(&self, thread: &str) -> String {
        let threads = self.block_threads();
        match threads % WARP {
            0 => "~0u".into(),
            rest => format!("{thread} < {} ? ~0u : {:#x}u", threads - rest, (1_u32 << rest) - 1),
        }
    }

    /// Gives the head of a statement that needs the block to have this `thread`, which is in the warp of one that it has.
    pub(super) fn if_exists(&self, thread: &str) -> String {
        let threads = self.block_threads();
        if threads.is_multiple_of(WARP) {
            String::new()
        } else {
            format!("if ({thread} < {threads}) ")
        }
    }

    pub(super) fn declare_lanes(&self) -> Option<String> {
        let len = shuffle_bytes(self.block_threads()) / size_of::<u64>();
        (self.dialect.language == Language::OpenCl).then(|| format!("local u64 {LANES}[{len}];"))
    }

    pub(super) fn warp_call(
        &mut self,
        collective: Collective,
        ty: Primitive,
        mut operands: Vec<Code>,
    ) -> Code {
        let local = self.local_index();
        let (name, body) = match collective {
            Collective::Broadcast => return self.shuffle(Source::Lane, ty, operands),
            Collective::Reduce(combine) => {
                let other = self.shuffle_own(Source::Xor, ty, "distance");
                let (exists, both) = (
                    self.if_exists(&format!("({local} ^ distance)")),
                    self.combined(combine, ty, ["a", "other"]),
                );
                // In a short warp, only the first lane is sure to hear of all the others. Lanes can also
                // choose different zeros as their extreme.
                let result = if exists.is_empty() && (combine == Combine::Add || !ty.is_float()) {
                    Code::atom("a")
                } else {
                    self.shuffle_own(Source::Lane, ty, "0")
                };
                let body = format!(
                    "for (u32 distance = 16; distance != 0; distance /= 2) {{
                    const $T other = {other};
                    {exists}a = {both};
                }}
                return {result};"
                );
                (format!("reduce_{}", combine.name()), body)
            }
            Collective::PrefixSum => {
                let other = self.shuffle_own(Source::Below, ty, "distance");
                let both = self.combined(Combine::Add, ty, ["other", "a"]);
                let body = format!(
                    "for (u32 distance = 1; distance < 32; distance *= 2) {{
                    const $T other = {other};
                    if ({local} % 32 >= distance) a = {both};
                }}
                return a;"
                );
                ("prefix_sum".into(), body)
            }
            Collective::ExclusivePrefixSum => {
                let inclusive = self.warp_call(Collective::PrefixSum, ty, vec![Code::atom("a")]);
                let below = self.shuffle(Source::Below, ty, vec![inclusive, Code::atom("1")]);
                // The sum of no floats is −0.0.
                let nothing = self.literal(ty, u64::from(ty.is_float()) << (ty.bits() - 1));
                let body = format!(
                    "const $T below = {below};
                return {local} % 32 == 0 ? {nothing} : below;"
                );
                ("exclusive_prefix_sum".into(), body)
            }
        };
        let lanes = self.pass_lanes(&mut operands);
        let template = format!(
            "$T $NAME($T a{lanes}) {{
                {body}
            }}"
        );
        Code::call(
            &self.instantiate(&format!("warp_{name}_{}", ty.name()), ty, &template),
            &operands,
        )
    }

    /// Adds any argument that shuffles need, and gives its parameter.
    fn pass_lanes(&self, arguments: &mut Vec<Code>) -> String {
        if self.dialect.language == Language::Cuda {
            return String::new();
        }
        arguments.push(Code::atom(LANES));
        format!(", local u64* {LANES}")
    }

    fn shuffle_own(&mut self, source: Source, ty: Primitive, operand: &str) -> Code {
        self.shuffle(source, ty, ["a", operand].map(Code::atom).into())
    }

    /// It takes a value and the operand of its `source`. What it gives of a lane that does not exist must not be used.
    fn shuffle(&mut self, source: Source, ty: Primitive, mut arguments: Vec<Code>) -> Code {
        let (suffix, lane) = match source {
            Source::Lane => ("", "b"),
            Source::Below => ("_up", "(thread - b) % 32"),
            Source::Xor => ("_xor", "(thread ^ b) % 32"),
        };
        let (local, lanes) = (self.local_index(), self.pass_lanes(&mut arguments));
        let template = match self.dialect.language {
            Language::Cuda => format!(
                "$T $NAME($T a, u32 b) {{
                    return ($T)__shfl{suffix}_sync({}, a, b);
                }}",
                self.warp_mask(&local.to_string())
            ),
            Language::OpenCl => {
                let [bits, value] =
                    if ty.is_float() { ["@to_bits", "@from_bits"] } else { ["($U)", "($T)"] };
                format!(
                    "$T $NAME($T a, u32 b{lanes}) {{
                        const u32 thread = {local};
                        {LANES}[thread] = {bits}(a);
                        barrier(CLK_LOCAL_MEM_FENCE);
                        const $U other = ($U){LANES}[thread / 32 * 32 + {lane}];
                        barrier(CLK_LOCAL_MEM_FENCE);
                        return {value}(other);
                    }}"
                )
            }
        };
        Code::call(
            &self.instantiate(&format!("shuffle{suffix}_{}", ty.name()), ty, &template),
            &arguments,
        )
    }
}
