//! What PTX says about a kernel's parameters and launch beyond what the driver reports.

use std::collections::{HashMap, HashSet};

use super::syntax::{Module, Parameter, Statement};

/// A cooperative launch puts the address of the grid's barrier in these.
const GRID_REGISTERS: [&str; 2] = ["%envreg1", "%envreg2"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    pub(crate) parameters: Vec<ParameterClass>,
    /// The only block shape that the kernel can be launched with (`.reqntid`).
    pub(crate) required_block: Option<[u32; 3]>,
    /// It may use the barrier of a cooperative launch.
    pub(crate) syncs_grid: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterClass {
    Float,
    /// This covers most pointers too, since compilers often declare them as plain `.u64`.
    Integer,
    /// It is marked `.ptr`.
    Pointer,
    /// Raw bits, or an aggregate.
    Untyped,
}

impl Module<'_> {
    /// Returns `None` if the module defines no such kernel.
    pub(crate) fn signature(&self, entry: &str) -> Option<Signature> {
        let (entry, _) = self.entries().find(|(found, _)| found.name.text == entry)?;
        let mut directives = entry.directives.iter();
        let required = directives.rfind(|directive| directive.name == ".reqntid");
        Some(Signature {
            parameters: entry.parameters.iter().map(classify).collect(),
            required_block: required.map(|directive| {
                std::array::from_fn(|axis| directive.values.get(axis).copied().unwrap_or(1))
            }),
            syncs_grid: self.reaches(entry.name.text, &GRID_REGISTERS),
        })
    }

    /// Returns whether a function names one of the `wanted`, itself or through any function or variable that it names.
    fn reaches(&self, function: &str, wanted: &[&str]) -> bool {
        if !wanted.iter().any(|it| self.names.contains(it)) {
            return false;
        }
        let mut named = HashMap::<_, Vec<&str>>::new();
        for function in &self.functions {
            let own = named.entry(function.name.text).or_default();
            function.statements().for_each(|statement| match statement {
                Statement::Instruction(it) => {
                    own.extend(it.operands.iter().flat_map(|it| it.names()))
                }
                Statement::Variable(it) => own.extend(&it.initializer_names),
                Statement::CallTargets(targets) => own.extend(targets),
                _ => {}
            });
        }
        for variable in &self.variables {
            named.extend(
                variable.declared.iter().map(|it| (it.name, variable.initializer_names.clone())),
            );
        }
        self.aliases.iter().for_each(|it| named.entry(it.name).or_default().push(it.target));
        let (mut seen, mut pending) = (HashSet::new(), vec![function]);
        while let Some(name) = pending.pop() {
            pending.extend(named.get(name).into_iter().flatten().filter(|&&it| seen.insert(it)));
        }
        wanted.iter().any(|it| seen.contains(it))
    }

    /// Returns the names of its variables in global and constant memory.
    pub(crate) fn variable_names(&self) -> Vec<String> {
        let own = self
            .variables
            .iter()
            .filter(|it| matches!(it.space, ".global" | ".const") && !it.is_extern);
        own.flat_map(|it| &it.declared).map(|it| it.name.to_owned()).collect()
    }
}

fn classify(parameter: &Parameter<'_>) -> ParameterClass {
    let has = |any: &[&str]| any.iter().any(|one| parameter.qualifiers.contains(one));
    if parameter.is_array || has(&[".v2", ".v4"]) {
        ParameterClass::Untyped
    } else if has(&[".ptr"]) {
        ParameterClass::Pointer
    } else if has(&[".f16", ".f32", ".f64"]) {
        ParameterClass::Float
    } else if has(&[".u8", ".u16", ".u32", ".u64", ".s8", ".s16", ".s32", ".s64"]) {
        ParameterClass::Integer
    } else {
        ParameterClass::Untyped
    }
}
