//! A member's barriers in a slot of a sequence.
//!
//! All warps of the slot meet at each, also those that a smaller block leaves spare: racecheck reports
//! races that are none once a warp has sat out a barrier. Spare warps cannot know what comes next, so
//! among them every meeting counts votes, and two in a row that have any mean that the block has ended.
//!
//! An aligned barrier stays so. The PTX manual asks that of a whole block, but its own examples of
//! barriers with a count need it only of whole warps, which a slot is.

use super::super::edits::Edits;
use super::super::syntax::Instruction;

/// In a body for a sequence, these stand for the threads of the slot and of the member's block.
pub(super) const SLOT_THREADS: &str = "_kw_SLOT_THREADS";
pub(super) const OWN_THREADS: &str = "_kw_OWN_THREADS";

const NO: &str = "%_kw_no";
const YES: &str = "!%_kw_no";

/// For a block that fills its slot. `position` is that of the operand which names the barrier.
pub(super) fn move_to_slot(edits: &mut Edits, barrier: &Instruction<'_>, position: usize) {
    let span = barrier.operand_spans[position].clone();
    edits.replace(span, format!("%_kw_barrier, {SLOT_THREADS}"));
}

/// For a block that leaves warps spare. `text` is the module's.
pub(super) fn share_with_spare_warps(edits: &mut Edits, barrier: &Instruction<'_>, text: &str) {
    let is_aligned = barrier.opcode.text == "bar" || barrier.has_any(&[".aligned"]);
    let opcode = if is_aligned { "bar" } else { "barrier" };
    let abstaining = vote(opcode, NO);
    let [result, _, ballot] = &barrier.operand_spans[..] else {
        return edits.replace(barrier.span.clone(), abstaining);
    };
    let (result, ballot) = (&text[result.clone()], &text[ballot.clone()]);
    let concluding = if barrier.has_any(&[".popc"]) {
        format!("mov.u32 {result}, %_kw_word;")
    } else if barrier.has_any(&[".and"]) {
        format!("setp.eq.u32 {result}, %_kw_word, {OWN_THREADS};")
    } else {
        format!("setp.ne.u32 {result}, %_kw_word, 0;")
    };
    // A guard holds for one instruction only.
    let (voting, label) = (vote(opcode, ballot), barrier.span.start);
    let steps = format!(
        "bra _kw_vote{label}; bra _kw_voted{label};
_kw_vote{label}: {voting} {concluding} {abstaining}
_kw_voted{label}:"
    );
    edits.replace(barrier.span.clone(), steps);
}

/// What spare warps do until the block has ended.
pub(super) fn attending() -> String {
    let attend = format!(
        "    {}
    setp.eq.u32 %_kw_p, %_kw_word, 0;
    @%_kw_p bra.uni _kw_spare;
",
        vote("bar", NO)
    );
    attend.repeat(2)
}

/// How the block's own warps end that.
pub(super) fn dismissing() -> String {
    format!("    {}\n", vote("bar", YES)).repeat(2)
}

/// Leaves the count in `%_kw_word`.
fn vote(opcode: &str, ballot: &str) -> String {
    format!("{opcode}.red.popc.u32 %_kw_word, %_kw_barrier, {SLOT_THREADS}, {ballot};")
}
