//! Prints variables, and the nodes that read and write them.

use super::code::{Code, list};
use super::dialect::Language;
use super::printer::Printer;
use crate::__kernel::ir::{Access, Combine, Id, Op, Space, Type, VariableId};

/// Nests `elements`, which are in the order of memory.
fn initialiser(ty: &Type, elements: &[Code]) -> String {
    match ty.as_array() {
        _ if elements.is_empty() => "{0}".into(),
        Some((element, len)) => {
            let rows = elements.chunks(elements.len() / len).map(|row| initialiser(element, row));
            format!("{{{{{}}}}}", list(&Vec::from_iter(rows)))
        }
        None => elements[0].to_string(),
    }
}

/// The lengths of the arrays around the `element`s of `ty`, outermost first.
fn lengths_around(mut ty: &Type, element: &Type) -> Vec<usize> {
    let mut lengths = Vec::new();
    while let Some((inner, len)) = ty.as_array().filter(|_| ty != element) {
        lengths.push(len);
        ty = inner;
    }
    lengths
}

impl Printer<'_> {
    pub(super) fn memory_node(&mut self, id: Id) {
        let (function, node) = (self.function, &self.function[id]);
        if let Some(access) = node.access() {
            return self.access(id, access);
        }
        if let Op::Contribute(combine, partials) | Op::Collect(combine, partials) = node.op {
            return self.reduction_half(id, combine, partials);
        }
        let variable = node.op.writes().expect("the rest write a variable");
        let (name, ty) = (self.variable(variable), &function[variable].ty);
        let value = node.operands.first().map(|&value| (self.operand(value), &function[value].ty));
        match (node.op, value) {
            (Op::Fill(_), Some((value, element))) => {
                let (lengths, is_shared) =
                    (lengths_around(ty, element), function[variable].space == Space::Shared);
                if !is_shared {
                    let ty = self.program.type_name(ty);
                    self.line(format!("{ty} {name};"));
                }
                let (head, path) =
                    if is_shared { self.shared_loop(&lengths) } else { self.loops(&lengths) };
                if !lengths.contains(&0) {
                    self.effect(format!("{head}{name}{path} = {value};"));
                }
            }
            (_, value) => self.declare(&name, ty, value.map(|(value, _)| value)),
        }
    }

    fn reduction_half(&mut self, id: Id, combine: Combine, partials: VariableId) {
        let (function, node) = (self.function, &self.function[id]);
        let (value, segment) = node.operands.split_at(node.operands.len() % 2);
        let width = segment.get(1).and_then(|&it| function.constant(it)).map(|it| it as usize);
        let mut arguments = vec![Code::atom(self.variable(partials))];
        arguments.extend(value.iter().chain(segment.first()).map(|&it| self.operand(it)));
        let ty = function[partials].ty.innermost();
        if value.is_empty() {
            let collect = self.program.collect_function(combine, ty, width);
            self.define_now(id, Code::call(&collect, &arguments));
        } else {
            let contribute = self.program.contribute_function(combine, ty, width);
            self.effect(format!("{};", Code::call(&contribute, &arguments)));
        }
    }

    /// A failure can skip the assignment that Rust saw, and threads must not then disagree.
    fn declare(&mut self, name: &str, ty: &Type, value: Option<Code>) {
        let zero = || Code::atom(if ty.as_array().is_some() { "{0}" } else { "0" });
        let ty = self.program.type_name(ty);
        self.line(format!("{ty} {name} = {};", value.unwrap_or_else(zero)));
    }

    /// Declares the variable if it lives outside the kernel's statements.
    fn variable(&mut self, id: VariableId) -> String {
        if let Some(name) = self.variables.get(&id) {
            return name.clone();
        }
        let (variable, dialect) = (&self.function[id], self.program.dialect);
        let name = match &variable.space {
            &(Space::Argument(parameter)
            | Space::Buffer { parameter, .. }
            | Space::Table { parameter }) => self.parameters[parameter].clone(),
            Space::Private => self.names.claim(variable.name),
            Space::Constant(bits) => {
                let (name, ty) = (self.names.claim_global(variable.name), &variable.ty);
                self.program.define(&name, |program| {
                    let elements = Vec::from_iter(
                        bits.iter().map(|&bits| program.literal(ty.innermost(), bits)),
                    );
                    format!(
                        "{}{} {name} = {};",
                        dialect.constant,
                        program.type_name(ty),
                        initialiser(ty, &elements)
                    )
                })
            }
            // OpenCL allows shared variables only at the top of a kernel.
            space @ (Space::Shared | Space::Partials) => {
                let (name, ty) =
                    (self.names.claim(variable.name), self.program.stored_type_name(&variable.ty));
                let len = if *space == Space::Partials {
                    format!("[{}]", self.program.partial_count())
                } else {
                    String::new()
                };
                // A driver's compiler may otherwise load a row element by element.
                let is_wide = dialect.language == Language::Cuda
                    && *space == Space::Shared
                    && variable.ty.bytes() % 16 == 0;
                let aligned = if is_wide { "__align__(16) " } else { "" };
                self.prologue.push(format!("{}{aligned}{ty} {name}{len};", dialect.shared));
                name
            }
        };
        self.variables.insert(id, name.clone());
        name
    }

    /// Gives the heads of loops over nested arrays, and the path to their element.
    fn loops(&mut self, lengths: &[usize]) -> (String, String) {
        let levels = lengths.iter().map(|len| {
            let i = self.names.claim("i");
            (format!("for (u32 {i} = 0; {i} < {len}; {i}++) "), format!(".at[{i}]"))
        });
        levels.unzip()
    }

    /// Shares the work of [`Self::loops`] among the block's threads.
    fn shared_loop(&mut self, lengths: &[usize]) -> (String, String) {
        let (local, threads) = (self.program.local_index(), self.program.block_threads());
        let count: usize = lengths.iter().product();
        let i = if count <= threads { local.to_string() } else { self.names.claim("i") };
        let head = match count <= threads {
            true => format!("if ({i} < {count}) "),
            false => format!("for (u32 {i} = {local}; {i} < {count}; {i} += {threads}) "),
        };
        let path = lengths.iter().enumerate().map(|(level, len)| {
            let stride: usize = lengths[level + 1..].iter().product();
            let quotient = if stride == 1 { i.clone() } else { format!("{i} / {stride}") };
            if level == 0 { format!(".at[{quotient}]") } else { format!(".at[{quotient} % {len}]") }
        });
        (head, path.collect())
    }

    fn place(&mut self, access: Access<'_>) -> String {
        let (variable, name) = (&self.function[access.variable], self.variable(access.variable));
        let indices = Vec::from_iter(access.indices.iter().map(|&index| self.operand(index)));
        let (element, rest) = match (&variable.space, &indices[..]) {
            (Space::Table { .. }, [entry]) => (format!("{name}[{entry}].len"), &[][..]),
            (Space::Table { .. }, [entry, index, rest @ ..]) => {
                let (global, ty) = (
                    self.program.dialect.global_pointer,
                    self.program.stored_type_name(&variable.ty),
                );
                (format!("(({global}const {ty}*){name}[{entry}].address)[{index}]"), rest)
            }
            (Space::Buffer { .. }, [index, rest @ ..]) => (format!("{name}[{index}]"), rest),
            (_, all) => (name, all),
        };
        rest.iter().fold(element, |place, index| format!("{place}.at[{index}]"))
    }

    fn access(&mut self, id: Id, access: Access<'_>) {
        let (function, dialect) = (self.function, self.program.dialect);
        let (node, place) = (&function[id], self.place(access));
        let guard =
            (function.constant(access.guard) != Some(1)).then(|| self.operand(access.guard));
        let value = access.value.map(|value| self.operand(value));
        let only_if = guard.as_ref().map_or(String::new(), |guard| format!("if ({guard}) "));
        let is_shared = function[access.variable].space == Space::Shared;
        let or_zero = |it: &mut Self, code: Code| match &guard {
            Some(guard) => guard.choose(&code, &it.program.literal(node.ty.innermost(), 0)),
            None => code,
        };
        match (node.op, value) {
            (Op::Store(_), Some(value)) => self.effect(format!("{only_if}{place} = {value};")),
            (Op::Atomic(combine, _), Some(value)) => {
                let atomic = self.program.atomic_function(combine, node.ty.innermost(), is_shared);
                let call = Code::atom(match combine {
                    Combine::CompareExchange => {
                        format!("{atomic}(&{place}, {value}.at[0], {value}.at[1])")
                    }
                    _ => format!("{atomic}(&{place}, {value})"),
                });
                self.flush();
                if self.is_used(id) {
                    let old = or_zero(self, call);
                    self.define_now(id, old);
                } else {
                    self.line(format!("{only_if}{call};"));
                }
            }
            (Op::Load(_), _) if guard.is_none() || node.ty.as_array().is_none() => {
                let loaded = or_zero(self, Code::atom(place));
                self.define(id, loaded);
            }
            (op, _) => {
                let name = self.claim(id);
                self.declare(&name, &node.ty, None);
                let copy = if let Op::VolatileLoad(_) = op {
                    // C++ cannot copy a volatile struct.
                    let element = Type::Primitive(node.ty.innermost());
                    let (heads, path) = self.loops(&lengths_around(&node.ty, &element));
                    let space =
                        if is_shared { dialect.shared_pointer } else { dialect.global_pointer };
                    let ty = self.program.stored_type_name(&element);
                    format!("{heads}{name}{path} = *({space}const volatile {ty}*)&{place}{path};")
                } else {
                    format!("{name} = {place};")
                };
                self.line(only_if + &copy);
                self.alias(id, &name);
            }
        }
    }
}
