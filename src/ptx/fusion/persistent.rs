//! Writes a persistent kernel, whose workers run the stages of a table, once or in a loop.
//!
//! Barrier 0 ends a stage. A block's worker `w` has barrier `1 + w` for its members' own barriers,
//! and one more for the end of a block, after which another may use the first and the worker's shared
//! memory.

use super::super::prologue;
use super::inlining::{ALIGNED, THREADS};
use super::table::{
    ENDS_LAST_STAGE, ENDS_STAGE, FAILURES, FLAG, IS_NEGATED, MAX_ITERATIONS, REPORT, SHARED_UNITS,
    SPACING,
};
use super::writer::{Inlined, PLACING, addresses, dispatch, opening, own, row_words};
use crate::plan::launches::WorkerBlocks;

/// A failed kernel may never clear the flag. Failures are in the host's memory, so a loop looks seldom.
const ITERATIONS_BETWEEN_POLLS: u32 = 64;

/// ptxas assumes that a warp returns whole from a call. It then drops `bar.warp.sync`, and keeps the place in
/// the table in registers that the warp shares, so a split warp would move on twice. It makes no such
/// assumption after a nap that some threads may take, and none ever takes this one.
const WARP_MAY_BE_SPLIT: &str = "    and.b32 %_kw_word, %_kw_zero, %_kw_thread;
    setp.ne.u32 %_kw_p, %_kw_word, 0;
    @%_kw_p nanosleep.u32 0;
";

/// The barrier after a stage, in two halves. Between them a worker finds its next task and arguments.
struct StageBarrier {
    arriving: &'static str,
    /// It does nothing unless the thread has arrived since it last did this.
    leaving: &'static str,
}

impl StageBarrier {
    const OF_A_BLOCK: Self = Self { arriving: "bar.sync 0;", leaving: "" };

    /// A fence takes as long as a short kernel. One warp's serves its block, and the others go ahead.
    const OF_A_CLUSTER: Self = Self {
        arriving: "bar.sync 0;
    mov.u32 %_kw_word, %tid.x;
    setp.lt.u32 %_kw_p, %_kw_word, 32;
    @%_kw_p fence.acq_rel.cluster;
    barrier.cluster.arrive.relaxed.aligned;
    mov.pred %_kw_has_arrived, 1;",
        leaving: "@%_kw_has_arrived barrier.cluster.wait.aligned;
    mov.pred %_kw_has_arrived, 0;",
    };

    fn of(workers: WorkerBlocks) -> Self {
        if workers.blocks > 1 { Self::OF_A_CLUSTER } else { Self::OF_A_BLOCK }
    }
}

pub(super) fn write(members: &[Inlined<'_>], workers: WorkerBlocks, table_bytes: u32) -> String {
    let WorkerBlocks { blocks, per_block, threads } = workers;
    let mut directives = format!(".reqntid {}\n.minnctapersm 1", per_block * threads);
    let (StageBarrier { arriving, leaving }, mut rank) = (StageBarrier::of(workers), "0");
    let barrier = format!("{arriving}\n    {leaving}");
    if blocks > 1 {
        directives += &format!("\n.explicitcluster\n.reqnctapercluster {blocks}");
        rank = "%ctaid.x";
    }
    let in_block = match per_block {
        1 => "mov.u32 %_kw_in_block, 0;".to_owned(),
        _ => format!("div.u32 %_kw_in_block, %_kw_thread, {threads};"),
    };
    let opening = opening(members, table_bytes, &directives);
    let deciding = deciding(&barrier);
    let scopes = dispatch(0..members.len(), &|number| scope(&members[number], number, workers));
    let (unit, round_bytes) =
        (WorkerBlocks::SHARED_ALIGNMENT, workers.count() as usize * size_of::<u16>());
    let (fetching, wait) =
        (fetching(), if members[0].code.has_pdl { "griddepcontrol.wait;" } else { "" });
    format!(
        "{opening}\
    .reg .pred %_kw_loops, %_kw_has_arrived;
    .reg .b32 %_kw_in_block, %_kw_thread, %_kw_worker, %_kw_barrier, %_kw_zero, %_kw_iterations;
    .reg .b32 %_kw_item, %_kw_next_item;
    .reg .b64 %_kw_cursor, %_kw_next_row, %_kw_flag, %_kw_report;
    .reg .v4 .u32 %_kw_next, %_kw_tid, %_kw_ntid;
    mov.u32 %_kw_thread, %tid.x;
    {in_block}
    mad.lo.s32 %_kw_thread, %_kw_in_block, -{threads}, %_kw_thread;
    mov.u32 %_kw_worker, {rank};
    mad.lo.u32 %_kw_worker, %_kw_in_block, {blocks}, %_kw_worker;
    ld.param.u32 %_kw_word, [_kw_table+{SHARED_UNITS}];
    mul.lo.u32 %_kw_word, %_kw_word, %_kw_in_block;
    mad.lo.u32 %_kw_shared, %_kw_word, {unit}, %_kw_shared;
    add.u32 %_kw_barrier, %_kw_in_block, 1;
    ld.param.u32 %_kw_zero, [_kw_table];
    mov.pred %_kw_has_arrived, 0;
    ld.param.u64 %_kw_flag, [_kw_table+{FLAG}];
    setp.ne.u64 %_kw_loops, %_kw_flag, 0;
    mov.u32 %_kw_iterations, 0;
_kw_iteration:
    ld.param.u32 %_kw_word, [_kw_table+{SPACING}];
    mad.lo.u32 %_kw_word, %_kw_worker, 2, %_kw_word;
    cvt.u64.u32 %_kw_cursor, %_kw_word;
    add.u64 %_kw_cursor, %_kw_table, %_kw_cursor;
{fetching}\
    {wait}
    @!%_kw_loops bra.uni _kw_round;
{deciding}\
_kw_round:
    mov.u32 %_kw_item, %_kw_next_item;
    mov.u64 %_kw_row, %_kw_next_row;
    mov.u32 %_kw_assignment, %_kw_next.x;
    mov.u32 %_kw_blocks, %_kw_next.y;
    mov.u32 %_kw_width, %_kw_next.z;
    mov.u32 %_kw_heights, %_kw_next.w;
    add.u64 %_kw_cursor, %_kw_cursor, {round_bytes};
{fetching}\
    bfe.u32 %_kw_word, %_kw_assignment, 16, 8;
    sub.u32 %_kw_block, %_kw_worker, %_kw_word;
_kw_next_block:
    setp.ge.u32 %_kw_p, %_kw_block, %_kw_blocks;
    @%_kw_p bra.uni _kw_round_end;
    {PLACING}{scopes}\
_kw_block_end:
    bar.warp.sync 0xffffffff;
    shr.u32 %_kw_word, %_kw_assignment, 24;
    add.u32 %_kw_block, %_kw_block, %_kw_word;
    bra.uni _kw_next_block;
_kw_round_end:
    {leaving}
    and.b32 %_kw_word, %_kw_item, {ENDS_LAST_STAGE};
    setp.ne.u32 %_kw_p, %_kw_word, 0;
    @%_kw_p bra.uni _kw_end;
    and.b32 %_kw_word, %_kw_item, {ENDS_STAGE};
    setp.eq.u32 %_kw_p, %_kw_word, 0;
    @%_kw_p bra.uni _kw_round;
    {arriving}
    bra.uni _kw_round;
_kw_end:
    @!%_kw_loops ret;
    {barrier}
    bra.uni _kw_iteration;
}}
"
    )
}

/// Loads the item at the cursor and the header of its row, a round before they are needed.
fn fetching() -> String {
    let offset_bits = !(ENDS_STAGE | ENDS_LAST_STAGE);
    format!(
        "    ld.param.u16 %_kw_next_item, [%_kw_cursor];
    and.b32 %_kw_word, %_kw_next_item, {offset_bits};
    cvt.u64.u32 %_kw_next_row, %_kw_word;
    add.u64 %_kw_next_row, %_kw_table, %_kw_next_row;
    ld.param.v4.u32 {{%_kw_next.x, %_kw_next.y, %_kw_next.z, %_kw_next.w}}, [%_kw_next_row];
    "
    )
}

/// One thread decides as `control.ptx` does. The others see a new iteration in the report's count.
fn deciding(barrier: &str) -> String {
    let last = ITERATIONS_BETWEEN_POLLS - 1;
    format!(
        "{{
    .reg .pred %holds, %goes, %capped;
    .reg .b64 %failures, %slot;
    ld.param.u64 %_kw_report, [_kw_table+{REPORT}];
    or.b32 %_kw_word, %_kw_worker, %_kw_thread;
    setp.ne.u32 %_kw_p, %_kw_word, 0;
    @%_kw_p bra _kw_told;
    ld.param.u32 %_kw_word, [_kw_table+{IS_NEGATED}];
    setp.ne.u32 %_kw_p, %_kw_word, 0;
    ld.global.u32 %_kw_word, [%_kw_flag];
    setp.ne.xor.u32 %holds, %_kw_word, 0, %_kw_p;
    ld.param.u32 %_kw_word, [_kw_table+{MAX_ITERATIONS}];
    setp.lt.and.u32 %goes, %_kw_iterations, %_kw_word, %holds;
    setp.ge.and.u32 %capped, %_kw_iterations, %_kw_word, %holds;
    ld.param.u64 %failures, [_kw_table+{FAILURES}];
    and.b32 %_kw_word, %_kw_iterations, {last};
    setp.eq.u32 %_kw_p, %_kw_word, {last};
    setp.ne.and.u64 %_kw_p, %failures, 0, %_kw_p;
    @!%_kw_p bra _kw_decided;
    ld.volatile.global.u32 %_kw_word, [%failures];
    mad.wide.u32 %slot, %_kw_word, 8, %failures;
    ld.volatile.global.u64 %slot, [%slot+8];
    setp.eq.and.u64 %goes, %slot, 0, %goes;
_kw_decided:
    selp.u32 %_kw_word, 1, 0, %goes;
    add.u32 %_kw_word, %_kw_iterations, %_kw_word;
    st.global.u32 [%_kw_report], %_kw_word;
    selp.u32 %_kw_word, 1, 0, %capped;
    st.global.u32 [%_kw_report+4], %_kw_word;
_kw_told:
    bar.warp.sync 0xffffffff;
    {barrier}
    ld.global.u32 %_kw_word, [%_kw_report];
    setp.eq.u32 %_kw_p, %_kw_word, %_kw_iterations;
    @%_kw_p ret;
    mov.u32 %_kw_iterations, %_kw_word;
}}
"
    )
}

fn scope(member: &Inlined<'_>, number: usize, workers: WorkerBlocks) -> String {
    let (code, [x, y, z]) = (member.code, member.block);
    let (body, _) = code.persistent.as_ref().expect("the planner has asked");
    let threads = x * y * z;
    let aligned_for =
        |threads| if threads == workers.per_block * workers.threads { ".aligned" } else { "" };
    let (addresses, body) = (addresses(code), own(body, number));
    let body = body.replace(THREADS, &threads.to_string()).replace(ALIGNED, aligned_for(threads));
    let mut placing = String::new();
    if workers.blocks > 1 {
        let (warming, leaving) =
            (prologue::warming(row_words(code)), StageBarrier::of(workers).leaving);
        placing = format!("    {warming}\n    {leaving}\n");
    }
    if threads < workers.threads {
        placing += &format!(
            "    setp.ge.u32 %_kw_p, %_kw_thread, {threads};\n    @%_kw_p bra _kw_done;\n"
        );
    }
    placing += &match (y, z) {
        (1, 1) => "    mov.u32 %_kw_tid.x, %_kw_thread;
    mov.u32 %_kw_tid.y, %_kw_zero;
    mov.u32 %_kw_tid.z, %_kw_zero;"
            .to_owned(),
        _ => format!(
            "    rem.u32 %_kw_tid.x, %_kw_thread, {x};
    div.u32 %_kw_word, %_kw_thread, {x};
    rem.u32 %_kw_tid.y, %_kw_word, {y};
    div.u32 %_kw_tid.z, %_kw_word, {y};"
        ),
    };
    let mut ending = String::from(if code.makes_calls { WARP_MAY_BE_SPLIT } else { "" });
    if code.cooperates {
        let (aligned, WorkerBlocks { per_block, threads, .. }) =
            (aligned_for(workers.threads), workers);
        ending += &format!(
            "    bar.warp.sync 0xffffffff;
    add.u32 %_kw_word, %_kw_barrier, {per_block};
    barrier.sync{aligned} %_kw_word, {threads};
"
        );
    }
    // With a block's size as a constant, ptxas could contract the arithmetic on it differently.
    format!(
        "{{
{addresses}{placing}
    add.u32 %_kw_ntid.x, %_kw_zero, {x};
    add.u32 %_kw_ntid.y, %_kw_zero, {y};
    add.u32 %_kw_ntid.z, %_kw_zero, {z};
{{{body}}}
_kw_done:
{ending}    bra _kw_block_end;
}}
"
    )
}
