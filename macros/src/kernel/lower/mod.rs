//! Turns a body into the `ast`, and refuses whatever is outside the language.
//!
//! Patterns, iterators and the like are written out in simpler Rust, which is then lowered in turn.

mod call;
mod closure;
mod control;
mod expr;
mod iterator;
mod loans;
mod macros;
mod matching;
mod own_index;
mod pattern;
mod place;
mod plain;
mod print;
mod reference;
mod refusal;
mod shorthand;
mod statement;
mod view;

pub use call::is_reserved;
use proc_macro2::{Ident, Span, TokenStream};
use syn::ext::IdentExt;
use syn::{Lifetime, Path, Result, Type, parse_quote};

use super::ast::{
    Binding, Body, Kind, Limits, Slot, SlotType, Storage, Target, Variable, VariableId, numbered,
};
use super::signature::{Form, Parameter, Signature};

pub fn body(signature: &Signature<'_>, block: &syn::Block) -> Result<Body> {
    refusal::check_for_attributes(quote::ToTokens::to_token_stream(block))?;
    let mut lowering = Lowering {
        signature,
        variables: Vec::new(),
        slots: Vec::new(),
        items: Vec::new(),
        callees: Vec::new(),
        closures: Vec::new(),
        references: Vec::new(),
        touches: Vec::new(),
        prepared: Vec::new(),
        hidden_names: 0,
        source: block,
        constants: Vec::new(),
        names: Vec::new(),
        enclosing: Vec::new(),
        limits: Limits::default(),
        is_unsafe: false,
        has_pairs: false,
        has_return: false,
    };
    if let Some(position) = &signature.position {
        lowering.bind(&position.binding, Meaning::Position(position.form));
    }
    let has_blocks = signature.position.as_ref().is_some_and(|it| it.form == Form::Block);
    for parameter in &signature.parameters {
        let ty = parameter.ty.clone();
        let is_value = parameter.storage.slice_levels() == 0;
        let slot =
            lowering.slot(if is_value { SlotType::Value(ty) } else { SlotType::Element(ty) });
        let id = lowering.declare(parameter.binding.clone(), parameter.storage, slot);
        lowering.variables[id].axes = parameter.axes;
        lowering.variables[id].is_plain = signature.is_plain(parameter.ty);
        // Blocks of different planes run at once, and their threads have the same `x()` and `y()`.
        lowering.variables[id].is_contended = parameter.axes > 0 && has_blocks;
    }
    let output = lowering.slot_of(Some(&signature.output));
    let mut whole = block.clone();
    for Parameter { binding, pattern, .. } in &signature.parameters {
        whole.stmts.splice(..0, pattern.map(|pattern| parse_quote!(let #pattern = #binding;)));
    }
    let block = lowering.block(&whole)?;
    let Lowering { variables, slots, items, callees, constants, has_pairs, has_return, .. } =
        lowering;
    Ok(Body { variables, slots, items, callees, constants, output, block, has_pairs, has_return })
}

struct Lowering<'a> {
    signature: &'a Signature<'a>,
    variables: Vec<Variable>,
    slots: Vec<SlotType>,
    source: &'a syn::Block,
    items: Vec<TokenStream>,
    callees: Vec<Path>,
    closures: Vec<closure::Closure>,
    references: Vec<reference::Pinned>,
    /// Every use of a variable so far, in order.
    touches: Vec<loans::Touch>,
    /// Simpler Rust takes each of these once, by a hidden name.
    prepared: Vec<Option<Kind>>,
    hidden_names: usize,
    constants: Vec<syn::ExprPath>,
    /// Those in scope, with the innermost last.
    names: Vec<(Ident, Meaning)>,
    /// Likewise.
    enclosing: Vec<Enclosing>,
    /// These belong to the parallel part that is being lowered.
    limits: Limits,
    is_unsafe: bool,
    has_pairs: bool,
    has_return: bool,
}

#[derive(Clone, Copy)]
enum Meaning {
    Variable(VariableId),
    Position(Form),
    /// These three are indices into the lists of those names.
    Closure(usize),
    Reference(usize),
    Prepared(usize),
}

enum Enclosing {
    /// These two have the user's label.
    Loop(Option<Lifetime>, Target),
    Block(Lifetime, Target),
    LoopCondition,
    /// A closure that is being called in place, which `return` leaves.
    Inlined(Target),
    /// A parallel part. Variables before this one are the block's.
    Parallel {
        first_variable: VariableId,
    },
}

impl Lowering<'_> {
    fn slot(&mut self, ty: SlotType) -> Slot {
        self.slots.push(ty);
        Slot(self.slots.len() - 1)
    }

    fn slot_of(&mut self, ty: Option<&Type>) -> Slot {
        self.slot(match ty {
            None | Some(Type::Infer(_)) => SlotType::Inferred,
            Some(ty) => SlotType::Value(ty.clone()),
        })
    }

    fn bind(&mut self, binding: &Binding, meaning: Meaning) {
        self.names.extend(binding.name.clone().map(|name| (name, meaning)));
    }

    fn declare(&mut self, binding: Binding, storage: Storage, slot: Slot) -> VariableId {
        let id = self.variables.len();
        let has_namesake = binding.name.as_ref().is_some_and(|new| {
            let mut alike = self.names.iter().filter(|(old, _)| old.unraw() == new.unraw());
            let reaches = |it: &(_, _)| matches!(it.1, Meaning::Closure(_) | Meaning::Reference(_));
            // A closure's body goes among its caller's names, which are not in `names` meanwhile.
            let is_inlined = self.enclosing.iter().any(|it| matches!(it, Enclosing::Inlined(_)));
            let mut earlier = self.variables.iter().filter_map(|it| it.binding.name.as_ref());
            (is_inlined && earlier.any(|old| old.unraw() == new.unraw()))
                || alike.any(|(old, _)| {
                    !same_hygiene(old.span(), new.span()) || self.names.iter().any(reaches)
                })
        });
        self.bind(&binding, Meaning::Variable(id));
        self.variables.push(Variable {
            binding,
            storage,
            axes: 0,
            slot,
            own: None,
            is_plain: false,
            follows_x: false,
            origin: None,
            is_contended: false,
            // Parameters cannot shadow one another.
            has_namesake: has_namesake && id >= self.signature.parameters.len(),
        });
        id
    }

    /// Makes a name that the user's code cannot see.
    fn hidden(&mut self, place: Span) -> Ident {
        self.hidden_names += 1;
        numbered("part", self.hidden_names, place)
    }

    /// Gives a name by which simpler Rust can hold what it could not say.
    fn prepare(&mut self, kind: Kind, place: Span) -> Ident {
        let name = self.hidden(place);
        self.names.push((name.clone(), Meaning::Prepared(self.prepared.len())));
        self.prepared.push(Some(kind));
        name
    }

    /// Lowers the simpler Rust that stands for an expression.
    fn rewritten(&mut self, simpler: TokenStream) -> Result<Kind> {
        Ok(self.expr(&syn::parse2(simpler)?)?.kind)
    }

    /// Forgets afterwards what `lower` declares and enters.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (names, enclosing, is_unsafe) =
            (self.names.len(), self.enclosing.len(), self.is_unsafe);
        let lowered = lower(self);
        self.names.truncate(names);
        self.enclosing.truncate(enclosing);
        self.is_unsafe = is_unsafe;
        lowered
    }

    /// The local that `expr` names. The identifier has the hygiene of the declaration, so that rustc
    /// cannot resolve it to another.
    fn local(&self, expr: &syn::Expr) -> Option<(Ident, Meaning)> {
        let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = bare(expr) else {
            return None;
        };
        let used = path.get_ident()?;
        let alike = || self.names.iter().rev().filter(|(name, _)| name.unraw() == used.unraw());
        let exact = alike().find(|(name, _)| same_hygiene(name.span(), used.span()));
        let (name, meaning) = exact.or_else(|| alike().next())?;
        Some((located(name, used.span()), *meaning))
    }

    /// The first variable of the parallel part that is being lowered, if one is.
    fn closure_start(&self) -> Option<VariableId> {
        self.enclosing.iter().find_map(|enclosing| match *enclosing {
            Enclosing::Parallel { first_variable } => Some(first_variable),
            _ => None,
        })
    }
}

/// `name`, with errors about it pointing at `place`.
pub fn located(name: &Ident, place: Span) -> Ident {
    let mut name = name.clone();
    name.set_span(name.span().located_at(place));
    name
}

/// `macro_rules!` can make two locals of one name. Only their `Debug` output tells spans apart.
fn same_hygiene(first: Span, second: Span) -> bool {
    format!("{first:?}") == format!("{:?}", first.resolved_at(second))
}

/// Looks through parentheses, and the invisible ones of `macro_rules!`.
fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Group(group) => bare(&group.expr),
        syn::Expr::Paren(paren) => bare(&paren.expr),
        _ => expr,
    }
}
