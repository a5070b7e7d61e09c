//! Writes the code that builds a function's tree, from which the GPUs' sources are generated.

use proc_macro2::{Ident, Span, TokenStream};
use syn::Member;
use syn::spanned::Spanned;

use super::ast::{
    Block, Body, Expr, Gathering, Kind, Operation, Piece, Place, RECEIVER, Range, Root, Slot,
    SlotType, Statement, Storage, Target, Variable, numbered,
};
use super::signature::Signature;
use crate::launcher::label;
use crate::tokens::{code, hygienic};

/// Declares the locals that the host's code and the tree's share.
pub fn shared_locals(body: &Body) -> TokenStream {
    let slots = body.slots.iter().enumerate().map(|(index, ty)| {
        let slot = Slot(index);
        let checked = |ty: &syn::Type, check: &str| {
            // With one span throughout, rustc reports an unfit type once.
            let check = Ident::new(check, hygienic(ty.span()));
            let module = code!(at ty => ::kernweave::__kernel::value);
            code!(at ty => #module::#check(#module::inferred::<#ty>()))
        };
        let value = match ty {
            SlotType::Inferred => code!(::kernweave::__kernel::value::inferred()),
            SlotType::Value(ty) => checked(ty, "of_value"),
            SlotType::Element(ty) => checked(ty, "of_element"),
        };
        code!(let #slot = #value;)
    });
    // A closure captures nothing, so the host's code still sees a constant.
    let constants = body.constants.iter().enumerate().map(|(index, path)| {
        let constant = numbered("constant", index, Span::call_site());
        let value = code!(at path => ::kernweave::__kernel::value::Value::checked(const { #path }));
        code!(let #constant = || #value;)
    });
    let items = &body.items;
    code!(#(#items)* #(#constants)* #(#slots)*)
}

/// Gives `write` the type that `#[helper]` named after the function. For any other function the
/// import brings no type, and the outer one shows through.
pub fn with_callee(path: &syn::Path, write: impl FnOnce(&Ident) -> TokenStream) -> TokenStream {
    let last = path.segments.last().expect("a path has a segment");
    let alias = numbered("Callee", 0, last.ident.span());
    let usage = write(&alias);
    code!({
        #[allow(dead_code)]
        type #alias = ::kernweave::__kernel::helper::OrdinaryFunction;
        {
            #[allow(unused_imports)]
            use #path as #alias;
            #usage
        }
    })
}

/// An expression for the `syntax::Function`. `form` can use the names `__syntax` and `__build`.
pub fn function(signature: &Signature<'_>, body: &Body, form: &TokenStream) -> TokenStream {
    let (name, parameter_count) = (label(signature.name), signature.parameters.len());
    let (variables, output, block) =
        (body.variables.iter().map(variable), body.output, block(&body.block));
    code!({
        use ::kernweave::__kernel::{build as __build, syntax as __syntax};
        let __variables = ::std::vec![#(#variables),*];
        let __body = __build::typed(#output, #block.kind);
        __build::function(#name, #form, __variables, #parameter_count, __body)
    })
}

fn variable(variable: &Variable) -> TokenStream {
    let name =
        variable.binding.name.as_ref().map_or("unused".into(), label).replace(RECEIVER, "self");
    let (slot, is_mutable) = (variable.slot, variable.binding.mutability.is_some());
    let storage = match variable.storage {
        Storage::Value => code!(Value { is_mutable: #is_mutable }),
        Storage::Lent => code!(Lent),
        Storage::Slice => code!(Slice),
        Storage::SliceMut => code!(SliceMut),
        Storage::Out => code!(Out),
        Storage::Table => code!(Table),
        Storage::Shared => code!(Shared),
        Storage::PerThread => code!(PerThread),
    };
    let axes = variable.axes;
    code!(__build::variable(#name, #slot, __syntax::Storage::#storage, #axes))
}

pub fn optional(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => code!(::core::option::Option::Some(#value)),
        None => code!(::core::option::Option::None),
    }
}

fn in_box(value: TokenStream) -> TokenStream {
    code!(::std::boxed::Box::new(#value))
}

fn boxed(value: &Expr) -> TokenStream {
    in_box(expr(value))
}

fn all(exprs: &[Expr]) -> TokenStream {
    let exprs = exprs.iter().map(expr);
    code!(::std::vec![#(#exprs),*])
}

fn unit(kind: TokenStream) -> TokenStream {
    code!(__build::unit(__syntax::Kind::#kind))
}

fn typed(slot: Slot, kind: TokenStream) -> TokenStream {
    code!(__build::typed(#slot, __syntax::Kind::#kind))
}

fn block(block: &Block) -> TokenStream {
    let declare = |id, value: Option<&Expr>| {
        let value = optional(value.map(boxed));
        unit(code!(Let(#id, #value)))
    };
    let statements = block.statements.iter().map(|statement| match statement {
        Statement::Let(id, value) => declare(id, value.as_ref()),
        Statement::Allocate { variable, value, .. } => declare(variable, Some(value)),
        Statement::Expr(value, _) | Statement::Quiet(value) => expr(value),
    });
    let tail = optional(block.tail.as_deref().map(expr));
    code!(__build::sequence(::std::vec![#(#statements),*], #tail))
}

fn expr(node: &Expr) -> TokenStream {
    let call = |function: TokenStream, arguments: &[TokenStream]| code!(__build::#function(#(#arguments),*));
    let variables = || code!(&__variables);
    match &node.kind {
        Kind::Literal(slot, literal) | Kind::Known(slot, literal) => {
            call(code!(constant), &[code!(#slot.see(#literal)), optional(None)])
        }
        Kind::Constant(index, name) => {
            let (constant, name) = (numbered("constant", *index, node.span), label(name));
            call(code!(constant), &[code!(#constant()), optional(Some(code!(#name)))])
        }
        Kind::Read(it) => call(code!(read), &[variables(), place(it)]),
        Kind::Checked(_) => unit(code!(Sequence(::std::vec![]))),
        Kind::Slice(it) => {
            let cuts = it.cuts.iter().map(|cut| {
                let (start, end, site) =
                    (expr(&cut.start), optional(cut.end.as_ref().map(expr)), &cut.site);
                code!(__syntax::Cut { start: #start, end: #end, site: #site })
            });
            let place = place(&it.place);
            unit(code!(Slice(#place, ::std::vec![#(#cuts),*])))
        }
        &Kind::Lend(id) => {
            call(code!(read), &[variables(), place(&Place::new(Root::Variable(id), node.span))])
        }
        Kind::ChangesReceiver(callee) => call(
            code!(constant),
            &[code!(::kernweave::__kernel::helper::changes_receiver(#callee)), optional(None)],
        ),
        Kind::Len(it) | Kind::Locate(it) => call(code!(len), &[place(it)]),
        Kind::Extent(id, axis) => code!(__build::extent(#id, #axis)),
        Kind::IsEmpty(it) => call(code!(is_empty), &[place(it)]),
        Kind::Position(position) => {
            let tree = &position.tree;
            code!(__build::#tree)
        }
        Kind::Negate(operand) => call(code!(negate), &[expr(operand)]),
        Kind::Not(operand) => call(code!(not), &[expr(operand)]),
        Kind::Binary(it, left, right) => {
            overloaded(Some(it), call(code!(binary), &[operator(it), expr(left), expr(right)]))
        }
        Kind::Cast(slot, operand, _) => {
            let operand = boxed(operand);
            typed(*slot, code!(Cast(#operand)))
        }
        Kind::Call(it) => {
            let (slot, callee, name, arguments, site) =
                (it.slot, it.callee, label(&it.name), all(&it.arguments), &it.site);
            code!(__build::call(#slot, #callee, #name, #arguments, #site))
        }
        Kind::Struct(slot, _, fields, base) => {
            let fields = fields.iter().map(|(member, value)| {
                let (name, value) = (field_name(member), expr(value));
                code!((#name, #value))
            });
            let base = optional(base.as_deref().map(boxed));
            typed(*slot, code!(Struct(::std::vec![#(#fields),*], #base)))
        }
        Kind::Some(slot, value) => call(code!(some), &[code!(#slot), expr(value)]),
        Kind::Map(slot, source, variable, body) => {
            let (source, body) = (boxed(source), boxed(body));
            typed(*slot, code!(Map(#source, #variable, #body)))
        }
        Kind::Assert(Some(condition), site) => {
            let condition = boxed(condition);
            unit(code!(Assert(#condition, #site)))
        }
        Kind::Assert(None, site) => code!(__build::give_up(#site)),
        Kind::Print(print) => {
            let pieces = print.pieces.iter().map(|piece| match piece {
                Piece::Text(text) => code!(__syntax::Piece::Text(#text)),
                Piece::Value { argument, precision, .. } => {
                    let precision = optional(precision.map(|it| code!(#it)));
                    code!(__syntax::Piece::Value(#argument, #precision))
                }
            });
            let arguments = all(&print.arguments);
            unit(code!(Print(&[#(#pieces),*], #arguments)))
        }
        Kind::Unless(condition, otherwise) => call(
            code!(branch),
            &[call(code!(not), &[expr(condition)]), expr(otherwise), optional(None)],
        ),
        Kind::Labelled(target, body) => {
            let body = boxed(body);
            left_by(target, code!(Labelled(#body)))
        }
        Kind::Array(slot, items) => {
            let items = all(items);
            typed(*slot, code!(Array(#items)))
        }
        Kind::Repeat(slot, item, _) => {
            let item = boxed(item);
            typed(*slot, code!(Repeat(#item)))
        }
        Kind::Atomic(atomic, it, operands) => {
            let combine = Ident::new(atomic.variant, Span::call_site());
            call(
                code!(atomic),
                &[variables(), code!(__syntax::Combine::#combine), place(it), all(operands)],
            )
        }
        Kind::Block(it) => block(it),
        Kind::Assign(it, operation, value) => {
            let (place, operator) = (place(it), optional(operation.as_ref().map(operator)));
            let value = boxed(value);
            overloaded(operation.as_ref(), unit(code!(Assign(#place, #operator, #value))))
        }
        Kind::If(condition, then, otherwise) => {
            let otherwise = optional(otherwise.as_deref().map(expr));
            call(code!(branch), &[expr(condition), block(then), otherwise])
        }
        Kind::For(_, it, body) => {
            let (range, body) = (in_box(range(it)), in_box(block(body)));
            unit(code!(For(#range, #body)))
        }
        Kind::While(target, condition, body) => {
            let (condition, body) =
                (optional(condition.as_deref().map(boxed)), in_box(block(body)));
            left_by(target, code!(While(#condition, #body)))
        }
        Kind::Break(jump, value) => {
            let (passed, value) = (jump.targets_passed, optional(value.as_deref().map(boxed)));
            unit(code!(Break(#passed, #value)))
        }
        Kind::Continue(jump) => {
            let passed = jump.targets_passed;
            unit(code!(Continue(#passed)))
        }
        Kind::Return(value) => {
            let value = optional(value.as_deref().map(boxed));
            unit(code!(Return(#value)))
        }
        Kind::Parallel(parallel) => {
            let body = boxed(&parallel.body);
            match &parallel.gathering {
                Gathering::Nothing => unit(code!(Threads(#body))),
                Gathering::Block(combine) => {
                    let combine = combine.variant();
                    typed(parallel.output, code!(Reduce(__syntax::Combine::#combine, #body)))
                }
                Gathering::Warp(collective, lane) => {
                    let lane = optional(lane.as_ref().map(|(lane, site)| {
                        let lane = expr(lane);
                        in_box(code!((#lane, #site)))
                    }));
                    typed(parallel.output, code!(Warp(#collective, #lane, #body)))
                }
            }
        }
    }
}

fn left_by(target: &Target, kind: TokenStream) -> TokenStream {
    match target.slot {
        Some(slot) => typed(slot, kind),
        None => unit(kind),
    }
}

fn overloaded(operation: Option<&Operation>, built_in: TokenStream) -> TokenStream {
    match operation.and_then(|it| it.callee) {
        Some(callee) => code!(__build::overloaded(#callee, #built_in)),
        None => built_in,
    }
}

pub fn field_name(member: &Member) -> String {
    match member {
        Member::Named(name) => label(name),
        Member::Unnamed(it) => it.index.to_string(),
    }
}

fn operator(operation: &Operation) -> TokenStream {
    let (variant, site) =
        (Ident::new(operation.operator.variant, Span::call_site()), operation.site.iter());
    code!(__syntax::Operator::#variant #((#site))*)
}

fn place(place: &Place) -> TokenStream {
    let root = match &place.root {
        Root::Variable(id) | Root::PerThread(id, _) => code!(Variable(#id)),
        Root::Temporary(array) => {
            let array = boxed(array);
            code!(Temporary(#array))
        }
    };
    let fields = |fields: &[Member]| {
        let names = fields.iter().map(field_name);
        code!(#(__syntax::Step::Field(#names),)*)
    };
    let indices = place.indices.iter().map(|index| {
        let (value, check) =
            (expr(&index.value), optional(index.check.as_ref().map(|site| code!(#site))));
        let fields = fields(&index.fields);
        code!(__syntax::Step::Index(#value, #check), #fields)
    });
    let first = fields(&place.fields);
    code!(__syntax::Place { root: __syntax::Root::#root, path: ::std::vec![#first #(#indices)*] })
}

fn range(range: &Range) -> TokenStream {
    let Range { variable, is_inclusive, is_reversed, .. } = range;
    let (start, end) = (expr(&range.start), expr(&range.end));
    let step = optional(range.step.as_ref().map(|(step, site)| {
        let step = expr(step);
        code!((#step, #site))
    }));
    code!(__syntax::Range {
        variable: #variable,
        start: #start,
        end: #end,
        is_inclusive: #is_inclusive,
        is_reversed: #is_reversed,
        step: #step,
    })
}
