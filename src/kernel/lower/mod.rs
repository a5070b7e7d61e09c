//! Lowers a kernel's syntax tree to the IR.
//!
//! Effects come in Rust's order, helpers are inlined, and each way to fail becomes a check and a guard.

mod arithmetic;
mod block;
mod call;
mod control;
mod expression;
pub(super) mod limits;
mod place;

use std::mem;

use rustc_hash::FxHashMap;

use super::ir::{
    self, Block, Builder, Id, Label, Op, ParameterKind, Space, Statement, Threads, Type, USIZE,
    VariableId,
};
use super::syntax::{Form, Function, Site, Storage};
use crate::graph::{Abi, Source};
use place::Located;

/// Why lowering stops before the end of an expression.
enum Stop {
    /// What follows cannot be reached.
    Diverged,
    /// No GPU can run the kernel, for this reason.
    Refused(String),
}

type Lowered<T> = Result<T, Stop>;

/// What one of the syntax tree's variables stands for.
#[derive(Clone, Default)]
enum Binding {
    /// It has the type `()`.
    #[default]
    Nothing,
    Value(Id),
    Place(Located),
}

/// The kernel, or one call of a helper.
struct Frame<'a> {
    syntax: &'a Function,
    bindings: Vec<Binding>,
    /// Each enclosing loop has a label for `break` and one for `continue`.
    loops: Vec<[Label; 2]>,
    exit: Exit,
}

/// Where `return` goes, and the variable that takes its value.
#[derive(Clone, Copy)]
struct Exit {
    label: Label,
    result: Option<VariableId>,
}

struct Lowering<'a> {
    function: ir::Function,
    /// The statements of the innermost block so far.
    statements: Block,
    frame: Frame<'a>,
    /// The functions that are being inlined into.
    callers: Vec<&'a Function>,
    /// This code runs once for a block.
    is_block_level: bool,
    site_numbers: FxHashMap<Site, usize>,
}

/// The error says why no GPU can run the kernel, and what to do.
pub(super) fn lower(syntax: &Function, abi: &Abi) -> Result<ir::Function, String> {
    let mut function = ir::Function::default();
    (function.name, function.is_block_form) =
        (syntax.name.into(), matches!(syntax.form, Form::Block(_)));
    function.block = match syntax.form {
        Form::Thread(block) => block,
        Form::Block(block) => Some(block),
        Form::Helper => return Err(format!("`{}` is a helper, not a kernel", syntax.name)),
    };
    function.resident_blocks = function.block.and(Some(1));
    let exit = Exit { label: function.add_label(), result: None };
    let mut lowering = Lowering {
        is_block_level: function.is_block_form,
        function,
        statements: Block::new(),
        frame: Frame::new(syntax, exit),
        callers: Vec::new(),
        site_numbers: FxHashMap::default(),
    };
    lowering.take_parameters(abi);
    let lowered = lowering.scope(exit.label, Threads::Same, |it| it.value(&syntax.body).map(drop));
    if let Err(Stop::Refused(reason)) = lowered {
        return Err(reason);
    }
    let mut function = lowering.function;
    function.body = lowering.statements;
    limits::check(&function).map(|()| function)
}

impl<'a> Frame<'a> {
    fn new(syntax: &'a Function, exit: Exit) -> Self {
        let bindings = vec![Binding::default(); syntax.variables.len()];
        Self { syntax, bindings, loops: Vec::new(), exit }
    }
}

impl Lowering<'_> {
    fn build(&mut self) -> Builder<'_> {
        self.function.build(&mut self.statements)
    }

    /// Collects the statements of an inner block. There is no value if its end cannot be reached.
    fn nested<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<(Block, Option<T>)> {
        let outer = mem::take(&mut self.statements);
        let result = lower(self);
        let block = mem::replace(&mut self.statements, outer);
        match result {
            Ok(value) => Ok((block, Some(value))),
            Err(Stop::Diverged) => Ok((block, None)),
            Err(refusal) => Err(refusal),
        }
    }

    fn scope(
        &mut self,
        label: Label,
        threads: Threads,
        lower: impl FnOnce(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        let (body, _) = self.nested(lower)?;
        self.statements.push(Statement::Scope { label, threads, body });
        Ok(())
    }

    fn check(&mut self, condition: Id, site: Site) {
        let sites = &mut self.function.sites;
        let number = *self.site_numbers.entry(site).or_insert_with(|| {
            sites.push(site);
            sites.len() - 1
        });
        self.build().effect(Op::Check(number), &[condition]);
    }

    fn take_parameters(&mut self, abi: &Abi) {
        let mut position = 0;
        for words in abi.words.chunk_by(|a, b| a.declared.is_some() && a.declared == b.declared) {
            let first = match (words[0].declared, words[0].source) {
                (Some(id), _) => self.take_parameter(id, position, words.len() - 1),
                (None, Source::Report) => ParameterKind::Report,
                (None, _) => ParameterKind::Task,
            };
            let kinds = [first].into_iter().chain(std::iter::repeat(ParameterKind::Length));
            for (declared, kind) in abi.parameters[position..][..words.len()].iter().zip(kinds) {
                self.function
                    .parameters
                    .push(ir::Parameter { name: declared.name.to_string(), kind });
            }
            position += words.len();
        }
    }

    /// Binds a declared parameter, which starts at `position` and goes on with so many `lengths`.
    fn take_parameter(&mut self, id: usize, position: usize, lengths: usize) -> ParameterKind {
        let variable = &self.frame.syntax.variables[id];
        let ty = variable.ty.clone();
        let length = |word| self.function.leaf(Op::Length(position + word), USIZE);
        let mut lengths = Vec::from_iter((1..=lengths).map(length));
        let space = match variable.storage {
            Storage::Table => Space::Table { parameter: position },
            Storage::Slice | Storage::SliceMut | Storage::Out => Space::Buffer {
                parameter: position,
                pitches: lengths.split_off(variable.axes.max(1)),
                is_written: variable.storage != Storage::Slice,
            },
            _ if ty.as_array().is_some() => Space::Argument(position),
            _ => {
                let value = self.function.leaf(Op::Argument(position), ty.clone());
                self.bind(id, Some(value));
                return ParameterKind::Value(ty);
            }
        };
        let (is_value, is_mutable) =
            (space.is_private(), variable.storage == Storage::Value { is_mutable: true });
        let variable = self.function.add_variable(variable.name, ty.clone(), space);
        self.frame.bindings[id] = Binding::Place(Located { lengths, ..self.whole(variable) });
        if is_mutable {
            // The steps of a fused kernel share its arguments, so none is ever written.
            let value = self.build().load(variable);
            self.bind(id, Some(value));
        }
        if is_value { ParameterKind::Value(ty) } else { ParameterKind::Pointer(variable) }
    }

    /// Gives one of the syntax tree's variables its first value.
    fn bind(&mut self, id: usize, value: Option<Id>) {
        let variable = &self.frame.syntax.variables[id];
        let is_fixed = variable.storage == (Storage::Value { is_mutable: false });
        self.frame.bindings[id] = match (value, &variable.ty) {
            (_, Type::Unit) => Binding::Nothing,
            (Some(value), Type::Primitive(_)) if is_fixed => {
                // The macro's own variables, which hold the parts of a pattern, start with two underscores.
                let name = &mut self.function[value].name;
                *name = name.filter(|name| !name.starts_with("__")).or(Some(variable.name));
                Binding::Value(value)
            }
            (_, ty) => {
                let variable = self.build().declare(variable.name, ty, value);
                Binding::Place(self.whole(variable))
            }
        };
    }
}
