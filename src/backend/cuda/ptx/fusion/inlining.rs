//! Makes a kernel into text that can stand in a scope of a fused kernel.
//!
//! Its own registers and labels keep their names. Its parameters, shared memory and place in the grid
//! become registers that the fused kernel sets, and it gets copies of the functions that it calls.

use super::super::edits::Edits;
use super::super::eligibility::{Hazards, check_module};
use super::super::syntax::{Body, Declared, Function, Instruction, Module, Operand, Statement};
use super::callees::{Callees, edits_to_copy, renamed};
use super::effort::effort_of;
use super::flow::Flow;
use super::instructions::Special;
use super::symbols::{Globals, Symbol, Symbols, not_understood};
use super::values::Values;
use super::waiting::{check_meetings, check_no_polling};
use super::{Declaration, Obstacle, barriers};
use crate::plan::fusion::{Crew, Effort, Warps};

const ROW_ALIGNMENT: u32 = 16;

#[derive(Debug)]
pub(crate) struct Inlinable {
    pub(super) version: (u32, u32),
    /// As in `(90, "sm_90a")`.
    pub(super) target: (u32, String),
    /// The declarations of the system's functions, by name.
    pub(super) externs: Vec<(String, String)>,
    /// Its functions and constants.
    pub(super) prelude: String,
    pub(super) side_by_side: String,
    pub(super) in_sequence: Result<InSequence, Obstacle>,
    /// Of each parameter among the arguments, and of each variable in its shared memory.
    pub parameter_offsets: Vec<u32>,
    pub(super) shared_offsets: Vec<u32>,
    pub argument_bytes: u32,
    pub static_shared_bytes: u32,
    pub instructions: u32,
    pub effort: Effort,
}

#[derive(Debug)]
pub(super) struct InSequence {
    pub warps: Warps,
    pub body: String,
    /// For a block that is smaller than its slot, if it has barriers.
    pub beside_spare_warps: Option<String>,
}

impl Inlinable {
    pub fn read(
        text: &str,
        entry: &str,
        declaration: &Declaration,
        capability: (u32, u32),
    ) -> Result<Self, Obstacle> {
        let module = Module::parse(text)?;
        check_module(&module, capability)?;
        let (entry, body) = (module.entries().find(|(found, _)| found.name.text == entry))
            .ok_or_else(|| not_understood(entry))?;
        Hazards::find(&module).check_entry(entry)?;
        let globals = Globals::of(&module, declaration.is_translated)?;
        let symbols = Symbols::of(&globals, entry)?;
        let flow = Flow::of(entry)?;

        let mut rewrite = Rewrite::begin(&module, text, entry, body);
        let mut callees = Callees::new(&module, &globals);
        for instruction in &flow.instructions {
            rewrite.instruction(instruction, &symbols, &mut callees)?;
        }
        let copies = callees.copy()?;

        let values = Values::of(&module, &symbols, &flow, declaration)?;
        let report = entry.parameters.len().checked_sub(2).filter(|_| declaration.is_translated);
        check_no_polling(&flow, &values, report)?;
        let warps = match copies.obstacle_to_sequences {
            Some(obstacle) => Err(obstacle),
            None => check_meetings(&flow, &values, declaration.is_translated),
        };
        let parameters = entry.parameters.iter().map(|parameter| parameter.declared);
        let (parameter_offsets, argument_bytes) = lay_out(parameters, ROW_ALIGNMENT)?;
        let (shared_offsets, static_shared_bytes) = lay_out_shared(&rewrite.shared)?;
        let (header, inside) = (&module.header, body.start..entry.span.end - "}".len());
        let body_with = |mut barriers: Edits| {
            barriers.extend(&rewrite.in_sequence);
            barriers.extend(&rewrite.edits);
            barriers.apply(text, inside.clone())
        };
        let in_sequence = warps.map(|warps| InSequence {
            warps,
            body: body_with(rewrite.in_full_slot),
            beside_spare_warps: rewrite.beside_spare_warps.map(body_with),
        });
        Ok(Self {
            version: header.version,
            target: (header.architecture, text[header.architecture_span.clone()].to_owned()),
            externs: copies.externs,
            prelude: copies.text,
            side_by_side: rewrite.edits.apply(text, inside),
            in_sequence,
            parameter_offsets,
            shared_offsets,
            argument_bytes,
            static_shared_bytes,
            instructions: flow.instructions.len() as u32 + copies.instructions,
            effort: effort_of(&flow, &values, entry.parameters.len(), copies.instructions),
        })
    }

    /// Which blocks it may have in a sequence.
    pub fn warps(&self) -> Result<Warps, &Obstacle> {
        self.in_sequence.as_ref().map(|it| it.warps)
    }
}

struct Rewrite<'m, 'a> {
    module: &'m Module<'a>,
    text: &'a str,
    edits: Edits,
    /// What a sequence needs besides.
    in_sequence: Edits,
    /// The two forms of its barriers there.
    in_full_slot: Edits,
    beside_spare_warps: Option<Edits>,
    /// In the order of their first use, each with whether it is the dynamic memory.
    shared: Vec<(Declared<'a>, bool)>,
}

impl<'m, 'a> Rewrite<'m, 'a> {
    fn begin(module: &'m Module<'a>, text: &'a str, entry: &Function<'a>, body: &Body<'a>) -> Self {
        let mut edits = edits_to_copy(entry);
        for statement in &body.statements {
            if let Statement::Variable(variable) = statement
                && variable.space == ".shared"
            {
                edits.replace(variable.span.clone(), "");
            }
        }
        Self {
            module,
            text,
            edits,
            in_sequence: Edits::default(),
            in_full_slot: Edits::default(),
            beside_spare_warps: None,
            shared: Vec::new(),
        }
    }

    fn instruction(
        &mut self,
        instruction: &Instruction<'a>,
        symbols: &Symbols<'m, 'a>,
        callees: &mut Callees<'m, 'a>,
    ) -> Result<(), Obstacle> {
        if instruction.needs_own_launch() {
            return Err(Obstacle::OwnLaunch(instruction.mnemonic()));
        }
        let barrier = instruction.whole_block_barrier();
        if matches!(instruction.opcode.text, "ret" | "exit") && instruction.operands.is_empty() {
            self.in_sequence.replace(instruction.span.clone(), "bra _kw_done;");
        } else if let Some(position) = barrier {
            barriers::move_to_slot(&mut self.in_full_slot, instruction, position);
            let edits = self.beside_spare_warps.get_or_insert_default();
            barriers::share_with_spare_warps(edits, instruction, self.text);
        }
        symbols.for_each_in(instruction, |name, symbol, operand| {
            let span = self.module.span_of(name);
            let is_wide = instruction.has_any(&[".u64", ".s64", ".b64"]);
            // A register cannot stand in a sum, as a symbol can.
            let is_moved = matches!(instruction.opcode.text, "mov" | "cvta")
                && matches!(operand, Operand::Name(_));
            let is_base = matches!(operand, Operand::Address(names) if names.len() == 1);
            match symbol {
                Symbol::Private => {}
                _ if barrier.is_some() => return Err(not_understood(name)),
                Symbol::Parameter(position) => {
                    let is_loaded = is_base && instruction.has_any(&[".param", ".param::entry"]);
                    if !(is_loaded || (is_moved && is_wide)) {
                        return Err(not_understood(name));
                    }
                    self.edits.replace(span, format!("%_kw_parameter{position}"));
                }
                Symbol::Shared(variable, declared) => {
                    let is_used = is_base && instruction.has_any(&[".shared", ".shared::cta"]);
                    if !(is_used || is_moved) {
                        return Err(not_understood(name));
                    }
                    let number = self.number_of(declared, variable.is_extern);
                    let width = if is_moved && is_wide { "wide" } else { "narrow" };
                    self.edits.replace(span, format!("%_kw_{width}{number}"));
                }
                Symbol::Constant | Symbol::Function => {
                    if callees.note(name, symbol) {
                        self.edits.replace(span, renamed(name));
                    }
                }
                Symbol::Special(special @ (Special::OfGrid | Special::OfBlock)) => {
                    // Old code reads these as 16 bits, which no other register allows.
                    if instruction.opcode.text == "mov" && instruction.has_any(&[".u16", ".b16"]) {
                        return Err(not_understood(name));
                    }
                    let is_always = special == Special::OfGrid;
                    let edits = if is_always { &mut self.edits } else { &mut self.in_sequence };
                    edits.replace(span, format!("%_kw_{}", &name[1..]));
                }
                Symbol::Special(_) => {}
            }
            Ok(())
        })
    }

    fn number_of(&mut self, declared: Declared<'a>, is_dynamic: bool) -> usize {
        self.shared.iter().position(|(known, _)| known.name == declared.name).unwrap_or_else(|| {
            self.shared.push((declared, is_dynamic));
            self.shared.len() - 1
        })
    }
}

/// The offset of each, and the end of the last.
fn lay_out<'a>(
    variables: impl Iterator<Item = Declared<'a>>,
    most_alignment: u32,
) -> Result<(Vec<u32>, u32), Obstacle> {
    let (mut offsets, mut end) = (Vec::new(), 0_u32);
    for Declared { name, bytes, alignment, .. } in variables {
        let fits = alignment.is_power_of_two() && alignment <= most_alignment;
        let offset = end.next_multiple_of(if fits { alignment } else { 1 });
        let next = bytes.and_then(|bytes| offset.checked_add(bytes));
        end = next.filter(|&end| fits && end < 1 << 30).ok_or_else(|| not_understood(name))?;
        offsets.push(offset);
    }
    Ok((offsets, end))
}

/// All names for dynamic memory stand for the place after the static variables.
fn lay_out_shared(variables: &[(Declared<'_>, bool)]) -> Result<(Vec<u32>, u32), Obstacle> {
    let sized = variables.iter().map(|&(declared, is_dynamic)| Declared {
        bytes: if is_dynamic { Some(0) } else { declared.bytes },
        alignment: declared.generous_alignment(),
        ..declared
    });
    let (mut offsets, end) = lay_out(sized, Crew::SHARED_ALIGNMENT)?;
    let alignments = variables.iter().map(|(declared, _)| declared.generous_alignment());
    let end = end.next_multiple_of(alignments.fold(16, u32::max));
    for (offset, _) in offsets.iter_mut().zip(variables).filter(|(_, (_, is_dynamic))| *is_dynamic)
    {
        *offset = end;
    }
    Ok((offsets, end))
}
