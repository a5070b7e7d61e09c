//! Prints a kernel's signature and its statements.
//!
//! A value that is used once is written into its user's expression, unless an effect comes between the two.

use std::mem;

use rustc_hash::FxHashMap;

use super::code::{Code, list};
use super::dialect::{AXES, Dialect, IN_PLACE, Language};
use super::names::Names;
use super::program::Program;
use crate::__kernel::ir::{
    self, Function, Id, Label, Loop, Op, ParameterKind, Space, Statement, Table, Threads, Type,
    VariableId,
};

const INDENT: &str = "    ";
/// A longer expression gets a name.
const MAX_EXPRESSION: usize = 72;

pub(super) struct Printer<'a> {
    pub(super) function: &'a Function,
    pub(super) program: Program,
    pub(super) names: Names,
    pub(super) parameters: Vec<String>,
    pub(super) variables: FxHashMap<VariableId, String>,
    /// These declarations go at the top of the kernel.
    pub(super) prologue: Vec<String>,
    uses: Table<u32>,
    codes: Table<Option<Code>>,
    /// The nodes whose expressions wait for their user.
    pending: Vec<Id>,
    /// The labels that a `goto` names.
    labels: FxHashMap<Label, String>,
    innermost_loop: Option<Label>,
    depth: usize,
    lines: Vec<String>,
}

impl<'a> Printer<'a> {
    /// Gives the source and the kernel's name in it.
    pub(super) fn print(
        function: &'a Function,
        dialect: &'static Dialect,
    ) -> Result<(String, String), String> {
        let (names, parameters, variables, prologue, pending, labels, lines) = <_>::default();
        let mut printer = Self {
            function,
            program: Program::new(dialect, function.block),
            uses: function.use_counts(),
            codes: Table::new(function, None),
            innermost_loop: None,
            depth: 1,
            names,
            parameters,
            variables,
            prologue,
            pending,
            labels,
            lines,
        };
        let entry = printer.names.claim_global(&function.name);
        let signature = printer.signature().join(",\n    ");
        printer.kernel();
        let prologue = printer.prologue.iter().map(|line| format!("{INDENT}{line}"));
        let body = Vec::from_iter(prologue.chain(printer.lines)).join("\n");
        let kernel =
            format!("{}\n{entry}(\n    {signature}\n) {{\n{body}\n}}", dialect.kernel(function));
        let mut sites = Vec::from_iter(ir::nodes(&function.body).into_iter().filter_map(|id| {
            match function[id].op {
                Op::Check(site) => Some((site + 1, function.sites[site])),
                _ => None,
            }
        }));
        sites.sort_by_key(|&(number, _)| number);
        sites.dedup();
        Ok((printer.program.finish(&kernel, &sites)?, entry))
    }

    /// Gives a line for each parameter that the user has declared, and one for the rest.
    fn signature(&mut self) -> Vec<String> {
        let (function, dialect) = (self.function, self.program.dialect);
        let (global, mut lines) = (dialect.global_pointer, Vec::<String>::new());
        for parameter in &function.parameters {
            let name = match parameter.kind {
                ParameterKind::Report => "report".into(),
                ParameterKind::Task => "task".into(),
                _ => self.names.claim(&parameter.name),
            };
            let ty = match &parameter.kind {
                ParameterKind::Value(ty @ Type::Array(..))
                    if dialect.language == Language::Cuda =>
                {
                    let in_place = self.program.define("__grid_constant__", |_| IN_PLACE.into());
                    format!("const {in_place} {}", self.program.type_name(ty))
                }
                ParameterKind::Value(ty) => self.program.stored_type_name(ty),
                ParameterKind::Length => "usize".into(),
                ParameterKind::Report => format!("{global}volatile u64*"),
                ParameterKind::Task => "u64".into(),
                &ParameterKind::Pointer(variable) => {
                    let is_written = function[variable].space.is_contended();
                    let element = match function[variable].space {
                        Space::Table { .. } => self.program.define("table_entry", |_| {
                            "typedef struct { u64 address, len; } table_entry;".into()
                        }),
                        _ => self.program.stored_type_name(&function[variable].ty),
                    };
                    // A compiler may move an access through a restricted pointer across a barrier.
                    let restrict =
                        if is_written && function.is_block_form { "" } else { dialect.restrict };
                    let constant = if is_written { "" } else { "const " };
                    format!("{global}{constant}{element}* {restrict}")
                }
            };
            let text = format!("{} {name}", ty.trim_end());
            match (&parameter.kind, lines.last_mut()) {
                (ParameterKind::Length | ParameterKind::Task, Some(line)) => {
                    *line += &format!(", {text}")
                }
                _ => lines.push(text),
            }
            self.parameters.push(name);
        }
        lines
    }

    fn kernel(&mut self) {
        let (function, dialect) = (self.function, self.program.dialect);
        if let (Some(block), Language::Cuda) = (function.block, dialect.language) {
            for (axis, size) in AXES.iter().zip(block).filter(|&(_, size)| size > 1) {
                self.prologue.push(format!("__builtin_assume(threadIdx.{axis} < {size});"));
            }
        }
        let has = |is_wanted: fn(Op) -> bool| function.has_op(&function.body, is_wanted);
        if has(|op| op.may_fail() || matches!(op, Op::Failed | Op::ShareFailure)) {
            self.prologue.push("u32 failed = 0;".into());
        }
        if has(|op| op == Op::Poll) {
            self.prologue.push("u32 unpolled_count = 0;".into());
        }
        if has(|op| op == Op::ShareFailure) && dialect.language == Language::OpenCl {
            let first = self.program.local_index();
            self.prologue.extend(["local u32 votes[2];".into(), "u32 ballot = 0;".into()]);
            self.line(format!("if ({first} == 0) votes[0] = votes[1] = 0;"));
            self.line(dialect.barrier);
        }
        if has(|op| matches!(op, Op::Warp(_))) {
            self.prologue.extend(self.program.declare_lanes());
        }
        self.block(&function.body);
        if has(|op| matches!(op, Op::Check(_))) {
            let report = self.program.report_function();
            self.line(format!("{report}(failed, report, task);"));
        }
    }

    pub(super) fn line(&mut self, line: impl AsRef<str>) {
        self.lines.push(INDENT.repeat(self.depth) + line.as_ref());
    }

    /// Writes a statement that may change what pending expressions would give.
    pub(super) fn effect(&mut self, line: impl AsRef<str>) {
        self.flush();
        self.line(line);
    }

    pub(super) fn flush(&mut self) {
        mem::take(&mut self.pending).into_iter().for_each(|id| self.name(id));
    }

    /// Evaluates a node here, once.
    fn name(&mut self, id: Id) {
        let node = &self.function[id];
        let (name, ty) = (self.claim(id), self.program.type_name(&node.ty));
        let code = self.codes[id].replace(Code::atom(&name)).expect("it has been spelt");
        self.line(format!("const {ty} {name} = {code};"));
    }

    pub(super) fn claim(&mut self, id: Id) -> String {
        self.names.claim(self.function[id].name.unwrap_or("v"))
    }

    /// The caller must use the result before any effect.
    pub(super) fn operand(&mut self, id: Id) -> Code {
        let node = &self.function[id];
        match node.op {
            Op::Constant(bits) => self.program.literal(node.ty.innermost(), bits),
            Op::Argument(word) | Op::Length(word) => Code::atom(&self.parameters[word]),
            Op::Coordinate(coordinate, axis) => {
                Code::atom(self.program.dialect.coordinate(coordinate, axis))
            }
            _ => {
                self.pending.retain(|&pending| pending != id);
                self.codes[id].clone().expect("the verifier has found it in scope")
            }
        }
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                &Statement::Node(id) => self.node(id),
                Statement::If { condition, then, otherwise } => {
                    let condition = self.operand(*condition);
                    if then.is_empty() {
                        self.braces(&format!("if ({})", condition.prefixed("!")), otherwise);
                        continue;
                    }
                    self.braces(&format!("if ({condition})"), then);
                    if !otherwise.is_empty() {
                        self.otherwise(otherwise);
                    }
                }
                Statement::Loop(it) => self.repeat(it),
                Statement::Scope { threads: Threads::Same, body, .. } => self.braces("", body),
                Statement::Scope { threads: Threads::Each, body, .. } => {
                    self.braces("/* each thread */", body)
                }
                Statement::Scope { threads: Threads::First, body, .. } => {
                    let local = self.program.local_index();
                    self.braces(&format!("if ({local} == 0)"), body);
                }
                &Statement::Break(label) if self.innermost_loop == Some(label) => {
                    self.effect("break;")
                }
                Statement::Break(label) => {
                    let name =
                        self.labels.entry(*label).or_insert_with(|| self.names.claim("after"));
                    let jump = format!("goto {name};");
                    self.effect(jump);
                }
            }
            if let Some(name) = statement.label().and_then(|label| self.labels.remove(&label)) {
                self.line(format!("{name}:;"));
            }
        }
    }

    fn braces(&mut self, head: &str, body: &[Statement]) {
        self.effect(format!("{head} {{").trim_start());
        self.depth += 1;
        self.block(body);
        self.depth -= 1;
        self.line("}");
    }

    /// A chain of branches stays flat, since C compilers limit the depth of braces.
    fn otherwise(&mut self, block: &[Statement]) {
        self.lines.pop();
        let head = self.lines.len();
        self.braces("} else", block);
        let margin = INDENT.len() * (self.depth + 1);
        let inner = &self.lines[head + 1..self.lines.len() - 1];
        if let Some((first, rest)) = inner.split_first()
            && first[margin..].starts_with("if (")
            && first.ends_with('{')
            && rest.iter().all(|line| line[margin..].starts_with([' ', '}']))
        {
            self.lines.pop();
            self.lines.remove(head);
            self.lines[head..].iter_mut().for_each(|line| line.replace_range(..INDENT.len(), ""));
            self.lines[head].insert_str(margin - INDENT.len(), "} else ");
        }
    }

    fn repeat(&mut self, it: &Loop) {
        // The header is evaluated again after the body's effects.
        self.flush();
        let head = it.counter.map_or("while (true)".into(), |counter| {
            let (name, ty) = (self.claim(counter), self.function[counter].ty.innermost());
            let [start, end, step] = self.function[counter].first();
            let [start, end] = [start, end].map(|bound| self.operand(bound));
            let advance = match self.function.constant(step).expect("loops have been normalised") {
                1 => "++".into(),
                step => format!(" += {}", self.program.literal(ty, step as u64)),
            };
            self.codes[counter] = Some(Code::atom(&name));
            format!("for ({} {name} = {start}; {name} < {end}; {name}{advance})", ty.name())
        });
        if let (Some(count), Language::Cuda) = (it.unroll, self.program.dialect.language) {
            self.line(format!("#pragma unroll {count}"));
        }
        let outer = self.innermost_loop.replace(it.label);
        self.braces(&head, &it.body);
        self.innermost_loop = outer;
    }

    fn node(&mut self, id: Id) {
        let (function, node) = (self.function, &self.function[id]);
        if node.op.reads().or(node.op.writes()).is_some() {
            return self.memory_node(id);
        }
        let operands = Vec::from_iter(node.operands.iter().map(|&operand| self.operand(operand)));
        let arguments = list(&operands);
        match node.op {
            Op::Check(site) => {
                let check = self.program.check_function();
                let member = operands.get(1).map_or(String::new(), |it| format!(" + ({it})"));
                self.line(format!("{check}({}, {}{member}, &failed);", operands[0], site + 1));
            }
            Op::Failed => self.define(id, Code::atom("failed").binary("!=", &Code::atom("0"))),
            Op::Poll => {
                let poll = self.program.poll_function();
                self.effect(format!("{poll}({arguments}, &unpolled_count, &failed, report);"));
            }
            Op::ShareFailure => {
                let share = self.program.share_failure_function();
                let votes = if self.program.dialect.language == Language::Cuda {
                    ""
                } else {
                    ", votes, &ballot"
                };
                self.effect(format!("{share}(&failed{votes});"));
            }
            Op::KeepLoop => {
                let keep = self.program.keep_loop_function();
                self.line(format!("{keep}();"));
            }
            Op::Warp(collective) => {
                let call = self.program.warp_call(collective, node.ty.innermost(), operands);
                // In its user's expression, a condition could keep some threads from it.
                self.flush();
                self.define_now(id, call);
            }
            Op::Print(pieces) => {
                let types = node.operands.iter().map(|&it| function[it].ty.innermost());
                let call =
                    self.program.printf(pieces, &Vec::from_iter(operands.into_iter().zip(types)));
                self.effect(format!("{call};"));
            }
            Op::Barrier => self.effect(self.program.dialect.barrier),
            Op::Array => {
                // Between braces C++ does not narrow what it has promoted.
                let element = node.ty.as_array().and_then(|(element, _)| element.as_primitive());
                let narrow = element.filter(|ty| ty.bits() < 32).map(|ty| ty.stored().name());
                let elements =
                    operands.iter().map(|it| narrow.map_or(it.clone(), |ty| it.cast(ty)));
                let elements =
                    if operands.is_empty() { "0".into() } else { list(&Vec::from_iter(elements)) };
                self.define_now(id, Code::atom(format!("{{{{{elements}}}}}")));
            }
            op => {
                let types = [function[node.operands[0]].ty.innermost(), node.ty.innermost()];
                let code = self.program.apply(op, types, &operands);
                self.define(id, code);
            }
        }
    }

    /// Gives a node an expression that has no effects.
    pub(super) fn define(&mut self, id: Id, code: Code) {
        let node = &self.function[id];
        let is_brief = node.name.is_none_or(|name| name == "fits") && code.len() <= MAX_EXPRESSION;
        if self.uses[id] == 1 && is_brief && matches!(node.ty, Type::Primitive(_)) {
            self.codes[id] = Some(code);
            self.pending.push(id);
        } else {
            self.define_now(id, code);
        }
    }

    pub(super) fn define_now(&mut self, id: Id, code: Code) {
        self.codes[id] = Some(code);
        self.name(id);
    }

    /// Names a node whose value the caller has put in a variable.
    pub(super) fn alias(&mut self, id: Id, name: &str) {
        self.codes[id] = Some(Code::atom(name));
    }

    pub(super) fn is_used(&self, id: Id) -> bool {
        self.uses[id] > 0
    }
}
