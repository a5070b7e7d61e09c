//! Adds variants of each kernel for programmatic dependent launch (PDL). They may be launched before
//! their predecessors finish.

use std::collections::{HashMap, HashSet};

use super::edits::Edits;
use super::eligibility::{Hazards, PDL_ARCHITECTURE, Refusal, check_module, has_pdl};
use super::prologue;
use super::syntax::{Body, Function, Header, Module};

/// This lets successors start, which then stop at their own wait.
const TRIGGER: &str = "griddepcontrol.launch_dependents; ";

/// The first PTX version with `griddepcontrol`.
const PDL_VERSION: (u32, u32) = (7, 8);

#[derive(Clone, Debug)]
pub(crate) struct Rewritten {
    /// The original entries and their clones, in one module so that they share its variables.
    pub(crate) text: String,
    /// The keys are the names of the original entries.
    pub(crate) entries: HashMap<String, Result<PdlEntries, Refusal>>,
}

/// The names of a kernel's two clones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PdlEntries {
    pub(crate) waiting: String,
    pub(crate) triggering: String,
}

/// Clones every entry that can safely use PDL on a device of the given compute capability.
pub(crate) fn add_pdl(module: &Module<'_>, capability: (u32, u32)) -> Result<Rewritten, Refusal> {
    if !has_pdl(capability) {
        return Err(Refusal::OldDevice(capability.0, capability.1));
    }
    check_module(module, capability)?;
    let hazards = Hazards::find(module);

    let mut edits = Edits::default();
    raise_header(&module.header, &mut edits);
    for function in module.functions.iter().filter(|found| !found.is_entry) {
        make_loads_coherent(function, &mut edits);
    }

    let mut clone_names = HashSet::new();
    let mut entries = HashMap::new();
    for (entry, body) in module.entries() {
        let mut add_clone = |suffix: &str, prologue: &str| {
            let mut name = format!("{}_{suffix}", entry.name.text);
            // A counter would not do: `name<3>` declares `name0` to `name2` without spelling them.
            while module.names.contains(name.as_str()) || !clone_names.insert(name.clone()) {
                name.push('_');
            }
            // Next to the original, the clone sees exactly the same declarations.
            let clone = clone_entry(module.text, entry, body, &name, prologue);
            edits.insert(entry.span.end, format!("\n{clone}"));
            name
        };
        let wait = prologue::wait(prologue::parameter_words(entry));
        let clones = hazards.check_clone(entry).map(|()| PdlEntries {
            waiting: add_clone("waiting", &wait),
            triggering: add_clone("triggering", &format!("{TRIGGER}{wait}")),
        });
        entries.insert(entry.name.text.to_owned(), clones);
    }

    let end = module.text.trim_end_matches('\0').len();
    let text = edits.apply(module.text, 0..end);
    Ok(Rewritten { text, entries })
}

fn raise_header(header: &Header<'_>, edits: &mut Edits) {
    if header.version < PDL_VERSION {
        let (major, minor) = PDL_VERSION;
        edits.replace(header.version_span.clone(), format!("{major}.{minor}"));
    }
    if header.architecture < PDL_ARCHITECTURE {
        let target = format!("sm_{PDL_ARCHITECTURE}");
        edits.replace(header.architecture_span.clone(), target);
    }
}

/// Parameters, labels and shared variables are local to an entry, so they keep their names.
fn clone_entry(
    source: &str,
    entry: &Function<'_>,
    body: &Body<'_>,
    name: &str,
    prologue: &str,
) -> String {
    let mut edits = Edits::default();
    edits.replace(entry.name.span(), name);
    edits.insert(body.start, format!("\n\t{prologue}"));
    make_loads_coherent(entry, &mut edits);
    edits.apply(source, entry.span.clone())
}

/// Non-coherent loads promise that memory is constant, so ptxas may move them above the wait.
pub(super) fn make_loads_coherent(function: &Function<'_>, edits: &mut Edits) {
    for instruction in function.instructions() {
        match instruction.opcode.text {
            "ldu" => edits.replace(instruction.opcode.span(), "ld"),
            "ld" => {
                for modifier in &instruction.modifiers {
                    if modifier.text == ".nc" {
                        edits.replace(modifier.span(), "");
                    }
                }
            }
            _ => {}
        }
    }
}
