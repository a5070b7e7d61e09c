//! The parts that all fused kernels have.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::eligibility::{INDEPENDENT_THREADS_ARCHITECTURE, PDL_ARCHITECTURE};
use super::super::prologue::LINE_BYTES;
use super::callees::MEMBER;
use super::inlining::LOCAL;
use super::{Inlinable, table};
use crate::plan::launches::{ROW_HEADER_BYTES, WorkerBlocks};

pub(crate) const ENTRY: &str = "kernweave_fused";

/// This is the first PTX version in which parameters may take more than 4 KiB.
const LARGE_PARAMETERS_VERSION: (u32, u32) = (8, 1);

/// A member, with the block that its tasks have.
pub(crate) struct Inlined<'a> {
    pub code: &'a Inlinable,
    pub block: [u32; 3],
}

/// Writes up to the entry's first instructions, which let the next launch begin if the table says so.
pub(super) fn opening(members: &[Inlined<'_>], table_bytes: u32, directives: &str) -> String {
    let code = || members.iter().map(|member| member.code);
    let (major, minor) = code().map(|it| it.version).fold(LARGE_PARAMETERS_VERSION, Ord::max);
    let (oldest, trigger) = match members[0].code.has_pdl {
        true => (PDL_ARCHITECTURE, "    @%_kw_p griddepcontrol.launch_dependents;\n"),
        false => (INDEPENDENT_THREADS_ARCHITECTURE, ""),
    };
    let oldest = (oldest, format!("sm_{oldest}"));
    let (_, target) = code().map(|it| &it.target).fold(&oldest, Ord::max);
    let externs: BTreeMap<_, _> = code().flat_map(|it| it.externs.iter().cloned()).collect();
    let externs: String = externs.into_values().map(|text| text + "\n").collect();
    let preludes: String = code().enumerate().map(|(it, code)| own(&code.prelude, it)).collect();
    let (alignment, releases) = (WorkerBlocks::SHARED_ALIGNMENT, table::RELEASES);
    let local_bytes = code().map(|it| it.local_bytes).fold(0, u32::max);
    let local_alignment = code().map(|it| it.local_alignment).fold(1, u32::max);
    let local = match local_bytes {
        0 => String::new(),
        _ => format!("    .local .align {local_alignment} .b8 {LOCAL}[{local_bytes}];\n"),
    };
    format!(
        "\
.version {major}.{minor}
.target {target}
.address_size 64

.extern .shared .align {alignment} .b8 _kw_shared[];
{externs}{preludes}
.visible .entry {ENTRY}(.param .align 16 .b8 _kw_table[{table_bytes}])
{directives}
{{
{local}    .reg .pred %_kw_p;
    .reg .b32 %_kw_word, %_kw_shared, %_kw_member, %_kw_block;
    .reg .b32 %_kw_assignment, %_kw_blocks, %_kw_width, %_kw_heights;
    .reg .b64 %_kw_table, %_kw_row;
    .reg .v4 .u32 %_kw_ctaid, %_kw_nctaid;
    mov.u64 %_kw_table, _kw_table;
    mov.u32 %_kw_shared, _kw_shared;
    ld.param.u32 %_kw_word, [_kw_table+{releases}];
    setp.ne.u32 %_kw_p, %_kw_word, 0;
{trigger}"
    )
}

/// Finds a block's place in its grid from a row's header and `%_kw_block`. Most grids have one axis.
pub(super) const PLACING: &str = "\
    mov.u32 %_kw_nctaid.x, %_kw_width;
    and.b32 %_kw_nctaid.y, %_kw_heights, 65535;
    shr.u32 %_kw_nctaid.z, %_kw_heights, 16;
    mov.u32 %_kw_ctaid.x, %_kw_block;
    mov.u32 %_kw_ctaid.y, 0;
    mov.u32 %_kw_ctaid.z, 0;
    setp.lt.u32 %_kw_p, %_kw_block, %_kw_width;
    @%_kw_p bra.uni _kw_placed;
    rem.u32 %_kw_ctaid.x, %_kw_block, %_kw_width;
    div.u32 %_kw_word, %_kw_block, %_kw_width;
    rem.u32 %_kw_ctaid.y, %_kw_word, %_kw_nctaid.y;
    div.u32 %_kw_ctaid.z, %_kw_word, %_kw_nctaid.y;
_kw_placed:
    and.b32 %_kw_member, %_kw_assignment, 65535;
";

/// Halves the `range` of members until `%_kw_member` is found. `write` gives a member's scope, which
/// must not fall through.
pub(super) fn dispatch(range: Range<usize>, write: &impl Fn(usize) -> String) -> String {
    if range.len() == 1 {
        return write(range.start);
    }
    let middle = range.start.midpoint(range.end);
    let (lower, upper) = (dispatch(range.start..middle, write), dispatch(middle..range.end, write));
    format!(
        "    setp.ge.u32 %_kw_p, %_kw_member, {middle};
    @%_kw_p bra.uni _kw_from{middle};
{lower}_kw_from{middle}:
{upper}"
    )
}

/// Sets the registers that stand for a member's parameters and shared variables.
pub(super) fn addresses(code: &Inlinable) -> String {
    let parameter = |(number, offset): (usize, &u32)| {
        let offset = ROW_HEADER_BYTES + offset;
        format!(
            "    .reg .b64 %_kw_parameter{number};
    add.u64 %_kw_parameter{number}, %_kw_row, {offset};
"
        )
    };
    let shared = |(number, offset): (usize, &u32)| {
        format!(
            "    .reg .b32 %_kw_narrow{number};
    .reg .b64 %_kw_wide{number};
    add.u32 %_kw_narrow{number}, %_kw_shared, {offset};
    cvt.u64.u32 %_kw_wide{number}, %_kw_narrow{number};
"
        )
    };
    let parameters = code.parameter_offsets.iter().enumerate().map(parameter);
    parameters.chain(code.shared_offsets.iter().enumerate().map(shared)).collect()
}

/// A word in each line of a member's row, but for that of its header, which has been read.
pub(super) fn row_words(code: &Inlinable) -> Vec<String> {
    let last = (ROW_HEADER_BYTES + code.argument_bytes - 4) & !3;
    let offsets = (LINE_BYTES..last).step_by(LINE_BYTES as usize).chain([last]);
    offsets.map(|offset| format!("%_kw_row+{offset}")).collect()
}

/// A member's `text`, with the names of its copies.
pub(super) fn own(text: &str, member: usize) -> String {
    text.replace(MEMBER, &format!("_kw_member{member}"))
}
