//! Decides which modules and kernels can be rewritten for programmatic dependent launch (PDL), or fused.

use std::collections::{HashMap, HashSet, VecDeque};

use super::syntax::{Callee, Function, Instruction, Module, Operand, Statement};

/// The first architecture with `griddepcontrol`.
pub(super) const PDL_ARCHITECTURE: u32 = 90;
/// The first architecture whose code may not assume that a warp runs in lockstep.
pub(super) const INDEPENDENT_THREADS_ARCHITECTURE: u32 = 70;
/// Earlier versions allow forms of `wmma` that were later removed.
const STABLE_WMMA_VERSION: (u32, u32) = (6, 5);

const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// Opcodes that touch no global memory or are ordered by the wait, once loads are coherent.
/// Listing these, and not the unsafe ones, refuses whatever a later PTX adds.
const ORDERED_OPCODES: &str = "\
    abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev \
    brkpt brx call clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 \
    exit fence fma fns getctarank isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa \
    match max mbarrier membar min mma mov movmatrix mul mul24 multimem nanosleep neg not or \
    pmevent popc prefetch prefetchu prmt rcp red redux rem ret rsqrt sad selp set setmaxnreg setp \
    shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix sub subc szext tanh tcgen05 \
    tensormap testp trap vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax \
    vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 wgmma wmma xor";

/// Why a module or a kernel cannot be rewritten.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it needs compute capability 9.0, and the device has {0}.{1}")]
    OldDevice(u32, u32),
    #[error("the PTX targets sm_{0}, which is newer than the device")]
    NewTarget(u32),
    #[error("the PTX targets sm_{0}, where code may rely on a warp running in lockstep")]
    LockstepTarget(u32),
    #[error("the PTX does not have 64-bit addresses, which sm_90 needs")]
    NarrowAddresses,
    #[error("the PTX has the target option `{0}`")]
    TargetOption(String),
    #[error("the form of `{0}` that the PTX uses may not be valid for sm_90")]
    RemovedInstruction(String),
    #[error("the kernel uses a texture or surface (`{0}`), whose cache is not coherent")]
    Texture(String),
    #[error("the kernel uses `griddepcontrol` itself")]
    OwnControl,
    #[error("the kernel uses `{0}`, which is not known to be safe to rewrite")]
    Unknown(String),
    #[error("the kernel uses the device runtime (`{0}`), which can launch other kernels")]
    DeviceRuntime(String),
    #[error("the kernel calls `{0}`, whose code is not in the module")]
    ExternalCall(String),
    #[error("the kernel declares a `{0}` variable, which a copy would not share")]
    StaticVariable(String),
    #[error("the kernel is launched in clusters (`{0}`)")]
    Cluster(String),
    #[error("debug information refers to the kernel's label `{0}`, which a clone would repeat")]
    DebugLabel(String),
}

pub(super) fn has_pdl((major, minor): (u32, u32)) -> bool {
    10 * major + minor >= PDL_ARCHITECTURE
}

/// Checks that the module keeps its meaning with a newer target, such as one that allows `griddepcontrol`.
pub(super) fn check_module(module: &Module<'_>, capability: (u32, u32)) -> Result<(), Refusal> {
    let header = &module.header;
    let as_capability = |architecture: u32| (architecture / 10, architecture % 10);
    if as_capability(header.architecture) > capability {
        return Err(Refusal::NewTarget(header.architecture));
    }
    if header.architecture < INDEPENDENT_THREADS_ARCHITECTURE {
        return Err(Refusal::LockstepTarget(header.architecture));
    }
    if header.address_bits != 64 {
        return Err(Refusal::NarrowAddresses);
    }
    for &option in &header.target_options {
        if !matches!(option, "texmode_unified" | "texmode_independent") {
            return Err(Refusal::TargetOption(option.to_owned()));
        }
    }
    for instruction in module.functions.iter().flat_map(Function::instructions) {
        let removed = match instruction.opcode.text {
            "shfl" | "vote" => instruction.modifier(".sync").is_none(),
            "wmma" => header.version < STABLE_WMMA_VERSION,
            _ => false,
        };
        if removed {
            return Err(Refusal::RemovedInstruction(instruction.opcode.text.into()));
        }
    }
    Ok(())
}

/// What is unsafe in each function of a module, or in anything that it may call.
pub(super) struct Hazards<'a> {
    module: &'a Module<'a>,
    reachable: HashMap<Callee<'a>, Refusal>,
}

impl<'a> Hazards<'a> {
    /// Spreads each hazard from callee to caller, so that many kernels cost no more than one walk.
    pub(super) fn find(module: &'a Module<'a>) -> Self {
        let ordered: HashSet<_> = ORDERED_OPCODES.split_whitespace().collect();
        let defined = module.functions.iter().filter(|found| found.body.is_some());
        let defined: HashSet<_> = (defined.map(|function| function.name.text))
            .chain(module.aliases.iter().map(|alias| alias.name))
            .collect();
        let taken = addresses_taken(module);

        let mut callers = HashMap::<_, Vec<_>>::new();
        let mut add_call = |caller, callee| callers.entry(callee).or_default().push(caller);
        let mut pending = VecDeque::new();
        for alias in &module.aliases {
            add_call(Callee::Named(alias.name), Callee::Named(alias.target));
        }
        for function in &module.functions {
            let name = function.name.text;
            let this = Callee::Named(name);
            // A function pointer is valid only in the module that took it.
            if !function.is_entry && taken.contains(name) {
                add_call(Callee::Indirect, this);
            }
            let mut hazard = (!defined.contains(name)).then(|| external_hazard(name)).flatten();
            for instruction in function.instructions() {
                hazard = hazard.or_else(|| instruction_hazard(instruction, &ordered));
                if let Some(callee) = instruction.callee() {
                    add_call(this, callee);
                }
            }
            pending.extend(hazard.map(|hazard| (this, hazard)));
        }

        let mut reachable = HashMap::new();
        while let Some((function, hazard)) = pending.pop_front() {
            let callers = callers.remove(&function).unwrap_or_default();
            pending.extend(callers.into_iter().map(|caller| (caller, hazard.clone())));
            reachable.entry(function).or_insert(hazard);
        }
        Self { module, reachable }
    }

    /// Checks that a clone of `entry` can stand beside it.
    pub(super) fn check_clone(&self, entry: &Function<'a>) -> Result<(), Refusal> {
        self.check_entry(entry)?;
        entry.statements().try_for_each(|statement| match *statement {
            Statement::Label(label) if self.module.debug_names.contains(label) => {
                Err(Refusal::DebugLabel(label.into()))
            }
            _ => Ok(()),
        })
    }

    /// Checks that a copy of `entry` is equivalent, and reads nothing before its wait.
    pub(super) fn check_entry(&self, entry: &Function<'a>) -> Result<(), Refusal> {
        for directive in &entry.directives {
            match directive.name {
                ".maxntid" | ".reqntid" | ".maxnreg" | ".minnctapersm" | ".maxnctapersm"
                | ".pragma" => {}
                ".explicitcluster" | ".reqnctapercluster" | ".maxclusterrank"
                | ".blocksareclusters" => return Err(Refusal::Cluster(directive.name.into())),
                other => return Err(Refusal::Unknown(other.into())),
            }
        }
        for statement in entry.statements() {
            if let Statement::Variable(variable) = statement
                && matches!(variable.space, ".global" | ".const")
            {
                return Err(Refusal::StaticVariable(variable.space.into()));
            }
        }
        let hazard = self.reachable.get(&Callee::Named(entry.name.text));
        hazard.cloned().map_or(Ok(()), Err)
    }
}

fn instruction_hazard(instruction: &Instruction<'_>, ordered: &HashSet<&str>) -> Option<Refusal> {
    match instruction.opcode.text {
        "griddepcontrol" => Some(Refusal::OwnControl),
        opcode @ ("tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq") => {
            Some(Refusal::Texture(opcode.into()))
        }
        opcode if !ordered.contains(opcode) => Some(Refusal::Unknown(opcode.into())),
        "ld" => None,
        opcode => (instruction.modifier(".nc")).map(|_| Refusal::Unknown(format!("{opcode}.nc"))),
    }
}

fn external_hazard(name: &str) -> Option<Refusal> {
    if SYSTEM_CALLS.contains(&name) {
        None
    } else if name.starts_with("cuda") || name.starts_with("__cudaCDP") {
        Some(Refusal::DeviceRuntime(name.into()))
    } else {
        Some(Refusal::ExternalCall(name.into()))
    }
}

/// Every name used other than as the target of a direct call. Ignoring scopes only adds names.
fn addresses_taken<'a>(module: &Module<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for variable in &module.variables {
        names.extend(&variable.initializer_names);
    }
    for statement in module.functions.iter().flat_map(Function::statements) {
        match statement {
            Statement::Open
            | Statement::Close
            | Statement::Label(_)
            | Statement::BranchTargets(_) => {}
            Statement::Variable(variable) => names.extend(&variable.initializer_names),
            Statement::CallTargets(targets) => names.extend(targets),
            Statement::Instruction(instruction) => {
                let is_call = instruction.callee().is_some();
                for operand in &instruction.operands {
                    if !(is_call && matches!(operand, Operand::Name(_))) {
                        names.extend(operand.names());
                    }
                }
            }
        }
    }
    names
}
