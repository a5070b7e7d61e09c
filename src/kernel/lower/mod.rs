//! Lowers a kernel's syntax tree to the IR.
//!
//! Effects come in Rust's order, helpers are inlined, structs are [taken apart](super::layout), and each way to fail becomes a check and a guard.

mod arithmetic;
mod block;
mod call;
mod control;
mod expression;
pub(super) mod limits;
mod memory;
mod parameters;
mod place;

use std::mem;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ir::{self, Block, Builder, Id, Label, Op, Statement, Threads, VariableId};
use super::syntax::{Form, Function, Site, Storage};
use crate::graph::Abi;
use place::{Leaf, Located};

/// Why lowering stops before the end of an expression.
enum Stop {
    /// What follows cannot be reached.
    Diverged,
    /// No GPU can run the kernel, for this reason.
    Refused(String),
}

type Lowered<T> = Result<T, Stop>;

/// A value has one for each of its type's leaves.
type Values = SmallVec<[Id; 1]>;

/// The kernel, or one call of a helper.
struct Frame<'a> {
    syntax: &'a Function,
    /// The syntax tree's variables stand for these, once they are declared.
    bindings: Vec<Option<Located>>,
    /// Each enclosing loop and labelled block has an exit for `break`, and a label for `continue`.
    targets: Vec<(Exit, Label)>,
    exit: Exit,
}

/// Where `return` or `break` goes, and the variables that take its value.
#[derive(Clone)]
struct Exit {
    label: Label,
    result: Vec<VariableId>,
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
    /// This is the call of a built-in helper that is being inlined.
    blamed: Option<Site>,
}

/// The error says why no GPU can run the kernel, and what to do.
pub(super) fn lower(syntax: &Function, abi: &Abi) -> Result<ir::Function, String> {
    let mut function = ir::Function::default();
    (function.name, function.is_block_form) =
        (syntax.name.into(), matches!(syntax.form, Form::Block(_)));
    function.block = match syntax.form {
        Form::Thread(block) => block,
        Form::Block(block) => Some(block),
        Form::Helper | Form::BuiltIn => {
            return Err(format!("`{}` is a helper, not a kernel", syntax.name));
        }
    };
    function.resident_blocks = function.block.and(Some(1));
    let label = function.add_label();
    let mut lowering = Lowering {
        is_block_level: function.is_block_form,
        function,
        statements: Block::new(),
        frame: Frame::new(syntax, Exit { label, result: Vec::new() }),
        blamed: None,
        callers: Vec::new(),
        site_numbers: FxHashMap::default(),
    };
    lowering.take_parameters(abi);
    let lowered = lowering.scope(label, Threads::Same, |it| it.value(&syntax.body).map(drop));
    if let Err(Stop::Refused(reason)) = lowered {
        return Err(reason);
    }
    let mut function = lowering.function;
    function.body = lowering.statements;
    limits::check(&function).map(|()| function)
}

impl<'a> Frame<'a> {
    fn new(syntax: &'a Function, exit: Exit) -> Self {
        let bindings = vec![None; syntax.variables.len()];
        Self { syntax, bindings, targets: Vec::new(), exit }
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
        let (sites, site) = (&mut self.function.sites, self.blamed.unwrap_or(site));
        let number = *self.site_numbers.entry(site).or_insert_with(|| {
            sites.push(site);
            sites.len() - 1
        });
        self.build().effect(Op::Check(number), &[condition]);
    }

    /// Gives one of the syntax tree's variables its first value, or else zeros.
    fn bind(&mut self, id: usize, values: &[Id]) {
        let variable = &self.frame.syntax.variables[id];
        let is_fixed = variable.storage == (Storage::Value { is_mutable: false });
        let mut values = values.iter().copied();
        let leaves = variable.ty.leaves().into_iter().map(|(field, ty)| {
            let name = field.unwrap_or(variable.name);
            match values.next() {
                Some(value) if is_fixed && ty.as_primitive().is_some() => {
                    // The macro's own variables, such as those for the parts of a pattern, start with two underscores.
                    let known = &mut self.function[value].name;
                    *known = known.filter(|it| !it.starts_with("__")).or(Some(name));
                    Leaf::Value(value)
                }
                value => Leaf::Variable(self.build().declare(name, &ty, value)),
            }
        });
        let leaves = leaves.collect();
        self.frame.bindings[id] = Some(self.in_leaves(&variable.ty, leaves));
    }
}
