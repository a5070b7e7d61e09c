//! Makes a kernel into text that can stand in a scope of a fused kernel.
//!
//! Its own registers and labels keep their names. Its parameters, shared memory and place in the grid
//! become registers that the fused kernel sets, and it gets copies of the functions that it calls. Its
//! local arrays move to memory that all members share, since a thread runs one member at a time.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::super::edits::Edits;
use super::super::eligibility::{Hazards, check_module, has_pdl};
use super::super::syntax::{Body, Declared, Function, Instruction, Module, Operand, Statement};
use super::callees::{Callees, edits_to_copy, renamed};
use super::effort::{Loops, loops_of};
use super::flow::Flow;
use super::instructions::Special;
use super::symbols::{Globals, Symbol, Symbols, not_understood};
use super::values::Values;
use super::waiting::{check_meetings, check_no_polling};
use super::{Declaration, Obstacle};
use crate::plan::launches::{Warps, WorkerBlocks};

/// In a body for a persistent kernel, it stands for the threads of the member's block.
pub(super) const THREADS: &str = "_kw_THREADS";
/// It stands for `.aligned` where that block is the whole real one, and else for nothing.
pub(super) const ALIGNED: &str = "_kw_ALIGNED";
/// The fused kernel's local memory.
pub(super) const LOCAL: &str = "_kw_local";
const ROW_ALIGNMENT: u32 = 16;
const MAX_LOCAL_ALIGNMENT: u32 = 256;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Inlinable {
    /// A hash of its text, which is the same in every process.
    pub fingerprint: u64,
    pub(super) version: (u32, u32),
    /// An example is `(90, "sm_90a")`.
    pub(super) target: (u32, String),
    /// The device has programmatic dependent launch.
    pub(super) has_pdl: bool,
    /// The declarations of the system's functions, by name.
    pub(super) externs: Vec<(String, String)>,
    /// Its functions and constants.
    pub(super) prelude: String,
    pub(super) horizontal: String,
    pub(super) persistent: Result<(String, Warps), Obstacle>,
    /// It has barriers or shared memory.
    pub cooperates: bool,
    /// These place each parameter among the arguments, and each variable in its shared memory.
    pub parameter_offsets: Vec<u32>,
    pub(super) shared_offsets: Vec<u32>,
    pub argument_bytes: u32,
    pub static_shared_bytes: u32,
    pub(super) local_bytes: u32,
    pub(super) local_alignment: u32,
    pub(super) makes_calls: bool,
    pub instructions: u32,
    pub loops: Option<Loops>,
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

        let mut rewrite = Rewrite::begin(&module, entry, body);
        let mut callees = Callees::new(&module, &globals);
        for instruction in &flow.instructions {
            rewrite.instruction(instruction, &symbols, &mut callees)?;
        }
        let copies = callees.copy()?;

        let values = Values::of(&module, &symbols, &flow, declaration)?;
        let report = entry.parameters.len().checked_sub(2).filter(|_| declaration.is_translated);
        check_no_polling(&flow, &values, report)?;
        let warps = match copies.obstacle_to_persistence.clone() {
            Some(obstacle) => Err(obstacle),
            None => check_meetings(&flow, &values, declaration.is_translated),
        };
        let parameters = entry.parameters.iter().map(|parameter| parameter.declared);
        let (parameter_offsets, argument_bytes) = offsets_of(parameters, ROW_ALIGNMENT)?;
        let (shared_offsets, static_shared_bytes) = lay_out_shared(&rewrite.shared)?;
        let (header, inside) = (&module.header, body.start..entry.span.end - "}".len());
        let mut persistent = rewrite.persistent;
        persistent.extend(&rewrite.edits);
        let horizontal = rewrite.edits.apply(text, inside.clone());
        let loops = loops_of(&flow, &values, entry.parameters.len(), &copies);
        Ok(Self {
            fingerprint: FxBuildHasher.hash_one((&horizontal, &copies.text)),
            version: header.version,
            target: (header.architecture, text[header.architecture_span.clone()].to_owned()),
            has_pdl: has_pdl(capability),
            externs: copies.externs,
            prelude: copies.text,
            horizontal,
            persistent: warps.map(|warps| (persistent.apply(text, inside), warps)),
            cooperates: rewrite.has_barriers || !shared_offsets.is_empty(),
            parameter_offsets,
            shared_offsets,
            argument_bytes,
            static_shared_bytes,
            local_bytes: rewrite.local_bytes,
            local_alignment: rewrite.local_alignment,
            makes_calls: flow.instructions.iter().any(|it| it.callee().is_some()),
            instructions: flow.instructions.len() as u32 + copies.instructions,
            loops,
        })
    }

    /// Says which blocks it may have in a persistent kernel.
    pub fn warps(&self) -> Result<Warps, &Obstacle> {
        self.persistent.as_ref().map(|(_, warps)| *warps)
    }
}

struct Rewrite<'m, 'a> {
    module: &'m Module<'a>,
    edits: Edits,
    /// A persistent kernel needs these edits too.
    persistent: Edits,
    has_barriers: bool,
    /// They are in the order of their first use, each with whether it is the dynamic memory.
    shared: Vec<(Declared<'a>, bool)>,
    local_offsets: FxHashMap<&'a str, u32>,
    local_bytes: u32,
    local_alignment: u32,
}

impl<'m, 'a> Rewrite<'m, 'a> {
    fn begin(module: &'m Module<'a>, entry: &Function<'a>, body: &Body<'a>) -> Self {
        let mut edits = edits_to_copy(entry);
        for statement in &body.statements {
            if let Statement::Variable(variable) = statement
                && matches!(variable.space, ".shared" | ".local")
            {
                edits.replace(variable.span.clone(), "");
            }
        }
        Self {
            module,
            edits,
            persistent: Edits::default(),
            has_barriers: false,
            shared: Vec::new(),
            local_offsets: FxHashMap::default(),
            local_bytes: 0,
            local_alignment: 1,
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
        if matches!(instruction.opcode.text, "ret" | "exit") && instruction.operands.is_empty() {
            self.persistent.replace(instruction.span.clone(), "bra _kw_done;");
        } else if let Some(position) = instruction.whole_block_barrier() {
            self.move_to_worker(instruction, position);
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
                Symbol::Local(declared) => {
                    let offset = self.offset_of(declared).ok_or_else(|| not_understood(name))?;
                    self.edits.replace(span, format!("{LOCAL}+{offset}"));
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
                    let edits = if is_always { &mut self.edits } else { &mut self.persistent };
                    edits.replace(span, format!("%_kw_{}", &name[1..]));
                }
                Symbol::Special(_) => {}
            }
            Ok(())
        })
    }

    /// `position` is that of the operand which names the barrier.
    fn move_to_worker(&mut self, barrier: &Instruction<'a>, position: usize) {
        let is_aligned = barrier.opcode.text == "bar" || barrier.has_any(&[".aligned"]);
        let among = |texts: &[&'static str]| {
            String::from_iter(texts.iter().copied().filter(|&text| barrier.has_any(&[text])))
        };
        let operation = among(&[".sync", ".red", ".popc", ".and", ".or"]);
        let (aligned, ty) = (if is_aligned { ALIGNED } else { "" }, among(&[".u32", ".pred"]));
        let mnemonic = barrier.span.start..barrier.operand_spans[0].start;
        self.persistent.replace(mnemonic, format!("barrier{operation}{aligned}{ty} "));
        let number = barrier.operand_spans[position].clone();
        self.persistent.replace(number, format!("%_kw_barrier, {THREADS}"));
        self.has_barriers = true;
    }

    /// Places a local variable at its first use.
    fn offset_of(&mut self, declared: Declared<'a>) -> Option<u32> {
        if let Some(&offset) = self.local_offsets.get(declared.name) {
            return Some(offset);
        }
        let alignment = declared.generous_alignment();
        let place = Declared { alignment, ..declared }
            .place_after(self.local_bytes, MAX_LOCAL_ALIGNMENT)?;
        (self.local_bytes, self.local_alignment) = (place.end, self.local_alignment.max(alignment));
        self.local_offsets.insert(declared.name, place.start);
        Some(place.start)
    }

    fn number_of(&mut self, declared: Declared<'a>, is_dynamic: bool) -> usize {
        self.shared.iter().position(|(known, _)| known.name == declared.name).unwrap_or_else(|| {
            self.shared.push((declared, is_dynamic));
            self.shared.len() - 1
        })
    }
}

/// Returns the offset of each variable, and the end of the last.
fn offsets_of<'a>(
    mut variables: impl Iterator<Item = Declared<'a>> + Clone,
    max_alignment: u32,
) -> Result<(Vec<u32>, u32), Obstacle> {
    let places = Vec::from_iter(Declared::lay_out(variables.clone(), max_alignment).map(|it| it.1));
    match variables.nth(places.len()) {
        Some(misfit) => Err(not_understood(misfit.name)),
        None => {
            Ok((places.iter().map(|it| it.start).collect(), places.last().map_or(0, |it| it.end)))
        }
    }
}

/// All names for dynamic memory stand for the place after the static variables.
fn lay_out_shared(variables: &[(Declared<'_>, bool)]) -> Result<(Vec<u32>, u32), Obstacle> {
    let sized = variables.iter().map(|&(declared, is_dynamic)| Declared {
        bytes: if is_dynamic { Some(0) } else { declared.bytes },
        alignment: declared.generous_alignment(),
        ..declared
    });
    let (mut offsets, end) = offsets_of(sized, WorkerBlocks::SHARED_ALIGNMENT)?;
    let alignments = variables.iter().map(|(declared, _)| declared.generous_alignment());
    let end = end.next_multiple_of(alignments.fold(16, u32::max));
    for (offset, _) in offsets.iter_mut().zip(variables).filter(|(_, (_, is_dynamic))| *is_dynamic)
    {
        *offset = end;
    }
    Ok((offsets, end))
}
