//! A member's barriers in a slot of a sequence.
//!
//! All warps of the slot meet at each, also those that a smaller block leaves spare: racecheck reports
//! races that are none once a warp has sat out a barrier. Spare warps cannot know what comes next, so
//! among them every meeting counts votes, and two in a row that have any mean that the block has ended.
//!
//! A barrier may be aligned only where all warps of the real block come to the same instruction.

use super::super::edits::Edits;
use super::super::syntax::Instruction;

/// In a body for a sequence, these stand for the threads of the slot and of the member's block.
pub(super) const SLOT_THREADS: &str = "_kw_SLOT_THREADS";
pub(super) const OWN_THREADS: &str = "_kw_OWN_THREADS";
/// It stands for `.aligned` where the slot is the whole block, and else for nothing.
pub(super) const ALIGNED: &str = "_kw_ALIGNED";

const NO: &str = "0";
const YES: &str = "1";

/// For a block that fills its slot. `position` is that of the operand which names the barrier.
pub(super) fn move_to_slot(edits: &mut Edits, barrier: &Instruction<'_>, position: usize) {
    let span = barrier.operand_spans[position].clone();
    edits.replace(span, format!("%_kw_barrier, {SLOT_THREADS}"));
    let is_aligned = barrier.opcode.text == "bar" || barrier.has_any(&[".aligned"]);
    let (mut mnemonic, mut ending) = ("barrier".to_owned(), String::new());
    for modifier in barrier.modifiers.iter().map(|it| it.text).filter(|&it| it != ".aligned") {
        let is_type = matches!(modifier, ".u32" | ".pred");
        if is_type { &mut ending } else { &mut mnemonic }.push_str(modifier);
    }
    let aligned = if is_aligned { ALIGNED } else { "" };
    let span = barrier.span.start..barrier.operand_spans[0].start;
    edits.replace(span, format!("{mnemonic}{aligned}{ending} "));
}

/// For a block that leaves warps spare. `text` is the module's.
pub(super) fn share_with_spare_warps(edits: &mut Edits, barrier: &Instruction<'_>, text: &str) {
    let abstaining = vote(NO);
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
    let (voting, label) = (vote("%_kw_word"), barrier.span.start);
    let steps = format!(
        "bra _kw_voting{label}; bra _kw_voted{label};
_kw_voting{label}: selp.u32 %_kw_word, 1, 0, {ballot}; {voting} {concluding} {abstaining}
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
        vote(NO)
    );
    attend.repeat(2)
}

/// How the block's own warps end that.
pub(super) fn dismissing() -> String {
    format!("    {}\n", vote(YES)).repeat(2)
}

/// Leaves the count in `%_kw_word`.
fn vote(ballot: &str) -> String {
    format!("call (%_kw_word), _kw_vote, (%_kw_barrier, {ballot});")
}

/// synccheck wants all warps that meet to be at one instruction, so that is in a function.
pub(super) fn voting_function(slot_threads: u32) -> String {
    format!(
        ".func (.reg .b32 %count) _kw_vote(.reg .b32 %barrier, .reg .b32 %ballot)
{{
    .reg .pred %votes;
    setp.ne.u32 %votes, %ballot, 0;
    barrier.red.popc.u32 %count, %barrier, {slot_threads}, %votes;
    ret;
}}
"
    )
}
