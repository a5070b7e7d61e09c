//! Horizontal fusion: writes a kernel whose grid has a row of blocks for each task.
//!
//! A member's block is a real one, so its threads, barriers and exits stay as they are.

use super::super::prologue;
use super::table::SPACING;
use super::writer::{Inlined, PLACING, addresses, dispatch, opening, own, row_words};
use crate::plan::launches::TABLE_HEADER_BYTES;

pub(super) fn write(members: &[Inlined<'_>], table_bytes: u32) -> String {
    let [x, y, z] = members[0].block;
    let opening = opening(members, table_bytes, &format!(".maxntid {x}, {y}, {z}"));
    let scopes = dispatch(0..members.len(), &|number| {
        let code = members[number].code;
        let (addresses, body) = (addresses(code), own(&code.horizontal, number));
        let wait = if code.has_pdl { prologue::wait(row_words(code)) } else { String::new() };
        format!("{{\n{addresses}    {wait}\n{{{body}}}\n    ret;\n}}\n")
    });
    // A spare block need not wait, since the launch does not end before the others have.
    format!(
        "{opening}\
    ld.param.u32 %_kw_word, [_kw_table+{SPACING}];
    mov.u32 %_kw_block, %ctaid.y;
    mad.lo.u32 %_kw_word, %_kw_block, %_kw_word, {TABLE_HEADER_BYTES};
    cvt.u64.u32 %_kw_row, %_kw_word;
    add.u64 %_kw_row, %_kw_table, %_kw_row;
    ld.param.v4.u32 {{%_kw_assignment, %_kw_blocks, %_kw_width, %_kw_heights}}, [%_kw_row];
    mov.u32 %_kw_block, %ctaid.x;
    setp.ge.u32 %_kw_p, %_kw_block, %_kw_blocks;
    @%_kw_p ret;
    {PLACING}{scopes}}}
"
    )
}
