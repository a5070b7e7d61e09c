//! What generated code builds a [`Function`] with.
//!
//! A node takes its type from its operands where it can, which keeps the slots few.

use super::helper::{Callee, Context};
use super::syntax::{
    Combine, Expr, Form, Function, Kind, Operator, Place, Position, Primitive, Root, Site, Step,
    Storage, Type, Variable, VariableId,
};
use super::value::{Slot, Value};
use crate::Extent;
use crate::graph::WARP;

const USIZE: Type = Type::Primitive(Primitive::Usize);

pub fn variable<T: Value>(
    name: &'static str,
    _: Slot<T>,
    storage: Storage,
    axes: usize,
) -> Variable {
    Variable { name, ty: T::ty(), storage, axes }
}

#[inline(always)]
pub fn block_size(threads: impl Into<Extent>) -> [usize; 3] {
    threads.into().size
}

pub fn function(
    name: &'static str,
    form: Form,
    variables: Vec<Variable>,
    parameter_count: usize,
    body: Expr,
) -> Function {
    Function { name, form, variables, parameter_count, body }
}

pub fn typed<T: Value>(_: Slot<T>, kind: Kind) -> Expr {
    Expr { ty: T::ty(), kind }
}

pub fn type_in<T: Value>(_: Slot<T>) -> Type {
    T::ty()
}

pub fn unit(kind: Kind) -> Expr {
    Expr { ty: Type::Unit, kind }
}

pub fn constant<T: Value>(value: T, name: Option<&'static str>) -> Expr {
    let mut bits = Vec::new();
    value.each_bits(&mut |next, _| bits.push(next));
    Expr { ty: T::ty(), kind: Kind::Constant(bits, name) }
}

pub fn position(position: Position) -> Expr {
    Expr { ty: USIZE, kind: Kind::Position(position) }
}

pub fn warp() -> Expr {
    by_warps(Operator::Divide)
}

pub fn lane() -> Expr {
    by_warps(Operator::Remainder)
}

fn by_warps(operator: fn(Site) -> Operator) -> Expr {
    let local = position(Position::ThreadInBlock(None));
    binary(operator(*Context::ORDINARY.site), local, constant(WARP, None))
}

pub fn len(place: Place) -> Expr {
    Expr { ty: USIZE, kind: Kind::Len(place) }
}

pub fn extent(view: VariableId, axis: usize) -> Expr {
    Expr { ty: USIZE, kind: Kind::Extent(view, axis) }
}

pub fn is_empty(place: Place) -> Expr {
    binary(Operator::Equal, len(place), Expr { ty: USIZE, kind: Kind::Constant(vec![0], None) })
}

fn type_at(variables: &[Variable], place: &Place) -> Type {
    let (mut ty, slice_levels) = match &place.root {
        Root::Temporary(value) => (&value.ty, 0),
        &Root::Variable(id) => (&variables[id].ty, variables[id].slice_levels()),
    };
    for step in place.path.iter().skip(slice_levels) {
        ty = match (step, ty) {
            (Step::Field(name), Type::Struct(_)) => ty.field(name).1,
            (_, Type::Array(item, _)) => item,
            _ => ty,
        };
    }
    ty.clone()
}

pub fn read(variables: &[Variable], place: Place) -> Expr {
    Expr { ty: type_at(variables, &place), kind: Kind::Read(place) }
}

pub fn atomic(variables: &[Variable], combine: Combine, place: Place, operands: Vec<Expr>) -> Expr {
    Expr { ty: type_at(variables, &place), kind: Kind::Atomic(combine, place, operands) }
}

/// The function goes no further, and its result is zero.
pub fn give_up(site: Site) -> Expr {
    let failure = Kind::Assert(Box::new(constant(false, None)), site);
    sequence(vec![unit(failure), unit(Kind::Return(None))], None)
}

pub fn some<T: Value>(slot: Slot<T>, value: Expr) -> Expr {
    typed(slot, Kind::Struct(vec![("is_some", constant(true, None)), ("value", value)], None))
}

/// Calls a helper, or else the method of this name that is built in.
pub fn call<T: Value, C: Callee>(
    slot: Slot<T>,
    _: Slot<C>,
    name: &'static str,
    arguments: Vec<Expr>,
    site: Site,
) -> Expr {
    typed(
        slot,
        match C::TREE {
            Some(tree) => Kind::Call(tree, arguments, site),
            None => Kind::Method(name, arguments, site),
        },
    )
}

/// Turns an operator's expression into a call, if the operator is a helper.
pub fn overloaded<C: Callee>(_: Slot<C>, built_in: Expr) -> Expr {
    let Some(tree) = C::TREE else { return built_in };
    let arguments = match built_in.kind {
        Kind::Binary(_, left, right) => vec![*left, *right],
        Kind::Assign(place, _, value) => return unit(Kind::Update(place, tree, value)),
        _ => unreachable!("nothing else is an operator"),
    };
    Expr { ty: C::output(), kind: Kind::Call(tree, arguments, *Context::ORDINARY.site) }
}

pub fn negate(operand: Expr) -> Expr {
    Expr { ty: operand.ty.clone(), kind: Kind::Negate(Box::new(operand)) }
}

pub fn not(operand: Expr) -> Expr {
    Expr { ty: operand.ty.clone(), kind: Kind::Not(Box::new(operand)) }
}

pub fn binary(operator: Operator, left: Expr, right: Expr) -> Expr {
    use Operator::{And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Or};
    let ty = match operator {
        And | Or | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => {
            Type::Primitive(Primitive::Bool)
        }
        _ => common_type(&left, &right),
    };
    Expr { ty, kind: Kind::Binary(operator, Box::new(left), Box::new(right)) }
}

pub fn branch(condition: Expr, then: Expr, otherwise: Option<Expr>) -> Expr {
    let ty = otherwise.as_ref().map_or(Type::Unit, |otherwise| common_type(&then, otherwise));
    Expr { ty, kind: Kind::If(Box::new(condition), Box::new(then), otherwise.map(Box::new)) }
}

pub fn sequence(mut statements: Vec<Expr>, tail: Option<Expr>) -> Expr {
    let ty = tail.as_ref().map_or(Type::Unit, |tail| tail.ty.clone());
    statements.extend(tail);
    Expr { ty, kind: Kind::Sequence(statements) }
}

/// The first may leave by `return` or `break`, and so have no type.
fn common_type(first: &Expr, second: &Expr) -> Type {
    if first.ty == Type::Unit { second.ty.clone() } else { first.ty.clone() }
}
