//! Functions that reach beyond one thread's arithmetic: atomics, reductions and reports.

use super::code::Code;
use super::dialect::Language;
use super::program::Program;
use crate::__kernel::ir::Primitive::{self, U32, Usize};
use crate::__kernel::ir::{Combine, Coordinate};
use crate::graph::WARP;

// These are a thread's iterations between two looks at the report, which is in the host's memory. A look
// takes a warp about a microsecond, and warps take theirs one after another, so the interval grows with the
// grid until that fills a large GPU.
const MIN_POLL_INTERVAL: u32 = 1 << 14;
const POLL_INTERVAL_A_THREAD: u32 = 32;
const MAX_POLL_INTERVAL: u32 = 1 << 21;

/// Stands for a site in a thread that stops because another has failed. It is not reported.
const FAILED_ELSEWHERE: &str = "~0u";

impl Combine {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Min => "min",
            Self::Max => "max",
            Self::And => "and",
            Self::Or => "or",
            Self::Xor => "xor",
            Self::Exchange => "xchg",
            Self::CompareExchange => "cmpxchg",
        }
    }
}

impl Program {
    fn coordinates(&self, coordinate: Coordinate) -> [String; 3] {
        [0, 1, 2].map(|axis| self.dialect.coordinate(coordinate, axis))
    }

    /// The thread's number in its block, whose size must be fixed.
    pub(super) fn local_index(&mut self) -> Code {
        let [x, y, z] = self.coordinates(Coordinate::ThreadInBlock);
        let index = match self.block.expect("the block form has a fixed block") {
            [_, 1, 1] => x,
            [width, _, 1] => format!("{x} + {width} * {y}"),
            [width, height, _] => format!("{x} + {width} * ({y} + {height} * {z})"),
        };
        let template = format!("u32 $NAME(void) {{ return {index}; }}");
        Code::call(&self.instantiate("get_local_index", U32, &template), &[])
    }

    pub(super) fn keep_loop_function(&mut self) -> String {
        let template = format!("void $NAME(void) {{ {} }}", self.dialect.side_effect);
        self.instantiate("keep_loop", U32, &template)
    }

    /// If it finds that the run has failed, so has the thread.
    pub(super) fn poll_function(&mut self) -> String {
        let counts =
            [Coordinate::BlocksInGrid, Coordinate::ThreadsInBlock].map(|it| self.coordinates(it));
        let template =
            format!("usize $NAME(void) {{ return (usize){}; }}", counts.concat().join(" * "));
        let (threads, global) =
            (self.instantiate("get_thread_count", Usize, &template), self.dialect.global_pointer);
        let template = format!(
            "void $NAME(u32 iterations, u32* count, u32* failed, {global}volatile u64* report) {{
                *count += iterations;
                if (*count < {MIN_POLL_INTERVAL}) return;
                if (*count < {MAX_POLL_INTERVAL} && *count / {POLL_INTERVAL_A_THREAD} < {threads}()) return;
                *count = 0;
                if (report[1 + (u32)report[0]] != 0 && *failed == 0) *failed = {FAILED_ELSEWHERE};
            }}"
        );
        self.instantiate("poll", U32, &template)
    }

    pub(super) fn check_function(&mut self) -> String {
        let template = "void $NAME(bool holds, u32 site, u32* failed) {
            if (!holds && *failed == 0) *failed = site;
        }";
        self.instantiate("check", U32, template)
    }

    /// The report is in the host's memory, where atomics may not work. Any writer may win.
    pub(super) fn report_function(&mut self) -> String {
        let global = self.dialect.global_pointer;
        let template = format!(
            "void $NAME(u32 failed, {global}volatile u64* report, u64 task) {{
                if (failed == 0 || failed == {FAILED_ELSEWHERE}) return;
                {global}volatile u64* slot = report + 1 + (u32)report[0];
                if (*slot == 0) *slot = (task << 32) | failed;
            }}"
        );
        self.instantiate("report_failure", U32, &template)
    }

    /// OpenCL has no barrier that votes. There, votes alternate between two flags, so that a fast thread's
    /// next vote cannot change what a slow one has yet to read.
    pub(super) fn share_failure_function(&mut self) -> String {
        let barrier = self.dialect.barrier;
        let template = match self.dialect.language {
            Language::Cuda => format!(
                "void $NAME(u32* failed) {{
                    if (__syncthreads_or(*failed) && *failed == 0) *failed = {FAILED_ELSEWHERE};
                }}"
            ),
            Language::OpenCl => format!(
                "void $NAME(u32* failed, local volatile u32* votes, u32* ballot) {{
                    *ballot ^= 1;
                    if (*failed != 0) votes[*ballot] = 1;
                    {barrier}
                    if (votes[*ballot] != 0 && *failed == 0) *failed = {FAILED_ELSEWHERE};
                }}"
            ),
        };
        self.instantiate("share_failure", U32, &template)
    }

    pub(super) fn combined(
        &mut self,
        combine: Combine,
        ty: Primitive,
        operands: [&str; 2],
    ) -> Code {
        let [left, right] = operands.map(Code::atom);
        match combine {
            Combine::Add if ty.is_float() || ty.wraps_in_c() => left.binary("+", &right),
            _ => self.method(combine.name(), ty, &[left, right]),
        }
    }

    /// It takes an address and the operands, and gives the old value.
    pub(super) fn atomic_function(
        &mut self,
        combine: Combine,
        ty: Primitive,
        is_shared: bool,
    ) -> String {
        let (memory, space) = match is_shared {
            true => ("shared_", self.dialect.shared_pointer),
            false => ("", self.dialect.global_pointer),
        };
        let language = self.dialect.language;
        let built_in = |combine: Combine| match (language, combine) {
            (Language::Cuda, Combine::Exchange) => "atomicExch".into(),
            (Language::Cuda, Combine::CompareExchange) => "atomicCAS".into(),
            (Language::Cuda, _) => format!("atomic{combine:?}"),
            (Language::OpenCl, _) if ty.bits() == 64 => format!("atom_{}", combine.name()),
            (Language::OpenCl, _) => format!("atomic_{}", combine.name()),
        };
        let function = built_in(combine);
        let operands: &[_] =
            if combine == Combine::CompareExchange { &["expected", "a"] } else { &["a"] };
        let each = |spell: fn(&str) -> String| {
            Vec::from_iter(operands.iter().map(|it| spell(it))).join(", ")
        };
        let body = match combine {
            Combine::Exchange | Combine::CompareExchange if ty.is_float() => {
                let bits = each(|it| format!("@to_bits({it})"));
                format!("return @from_bits({function}(({space}$U*)at, {bits}));")
            }
            _ if ty.is_signed() && !matches!(combine, Combine::Min | Combine::Max) => {
                format!(
                    "return ($T){function}(({space}$U*)at, {});",
                    each(|it| format!("($U){it}"))
                )
            }
            _ if ty.is_integer() => format!("return {function}(at, {});", operands.join(", ")),
            Combine::Add if language == Language::Cuda => format!("return {function}(at, a);"),
            _ => {
                let swap = built_in(Combine::CompareExchange);
                let new = self.combined(combine, ty, ["old", "a"]);
                format!(
                    "$U seen = *({space}volatile $U*)at;
                while (true) {{
                    const $U expected = seen;
                    const $T old = @from_bits(expected);
                    seen = {swap}(({space}$U*)at, expected, @to_bits({new}));
                    if (seen == expected) return old;
                }}"
                )
            }
        };
        let parameters = each(|it| format!("$T {it}"));
        let template = format!(
            "$T $NAME({space}$T* at, {parameters}) {{
                {body}
            }}"
        );
        self.instantiate(&format!("atomic_{memory}{}_{}", combine.name(), ty.name()), ty, &template)
    }

    /// The number of shared elements that a reduction needs.
    pub(super) fn partial_count(&self) -> usize {
        let threads = self.block_threads();
        if self.dialect.language == Language::Cuda { threads.div_ceil(WARP) } else { threads }
    }

    /// Both dialects combine in the same order: here a tree within each warp, and then warp after warp.
    ///
    /// With a `width`, both functions combine so many threads, and also take the number of the first.
    pub(super) fn contribute_function(
        &mut self,
        combine: Combine,
        ty: Primitive,
        width: Option<usize>,
    ) -> String {
        let (threads, local, barrier) =
            (self.block_threads(), self.local_index(), self.dialect.barrier);
        let (suffix, start) = segment(width);
        let template = match self.dialect.language {
            Language::Cuda => {
                let with_other = self.combined(combine, ty, ["a", "other"]);
                let is_within =
                    width.map_or(String::new(), |it| format!("if (thread - start < {it}) "));
                let (mask, exists) =
                    (self.warp_mask("thread"), self.if_exists("thread + distance"));
                format!(
                    "void $NAME($T* partial, $T a{start}) {{
                        const u32 thread = {local};
                        {is_within}for (u32 distance = 16; distance != 0; distance /= 2) {{
                            const $T other = ($T)__shfl_down_sync({mask}, a, distance);
                            {exists}a = {with_other};
                        }}
                        if (thread % 32 == 0) partial[thread / 32] = a;
                    }}"
                )
            }
            Language::OpenCl => {
                let pair = self.combined(combine, ty, ["partial[i]", "partial[i + distance]"]);
                format!(
                    "void $NAME(local $T* partial, $T a{start}) {{
                        const u32 thread = {local}, first = thread * 32;
                        partial[thread] = a;
                        {barrier}
                        for (u32 distance = 16; distance != 0; distance /= 2)
                            for (u32 i = first; i < first + distance && i + distance < {threads}; i++)
                                partial[i] = {pair};
                    }}"
                )
            }
        };
        self.instantiate(&format!("warp_{}_{}{suffix}", combine.name(), ty.name()), ty, &template)
    }

    pub(super) fn collect_function(
        &mut self,
        combine: Combine,
        ty: Primitive,
        width: Option<usize>,
    ) -> String {
        let ((suffix, start), shared) = (segment(width), self.dialect.shared_pointer);
        let stride = if self.dialect.language == Language::Cuda { 1 } else { WARP };
        let first = if width.is_some() {
            format!("partial += start / {}; ", WARP / stride)
        } else {
            String::new()
        };
        let end = width.unwrap_or(self.block_threads()).div_ceil(WARP) * stride;
        let with_warp = self.combined(combine, ty, ["a", "partial[next]"]);
        let template = format!(
            "$T $NAME({shared}$T* partial{start}) {{
                {first}$T a = partial[0];
                for (u32 next = {stride}; next < {end}; next += {stride}) a = {with_warp};
                return a;
            }}"
        );
        self.instantiate(&format!("block_{}_{}{suffix}", combine.name(), ty.name()), ty, &template)
    }
}

/// Gives the end of a function's name, and its further parameter.
fn segment(width: Option<usize>) -> (String, &'static str) {
    width.map_or_else(<_>::default, |width| (format!("_of_{width}"), ", u32 start"))
}
