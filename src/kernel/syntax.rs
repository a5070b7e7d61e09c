//! A `#[kernel]` or `#[helper]` function as a syntax tree, with the types that rustc found.
//!
//! The macro's code builds it when a kernel is first launched. It has passed rustc and the macro's own
//! checks, and every node means what the same Rust means in a release build.

#![expect(missing_docs, reason = "only generated code meets it, and most names are Rust's own")]

pub use super::ir::{Collective, Combine, Piece, Position, Primitive, Type};
pub use crate::graph::Site;

#[derive(Clone, Debug)]
pub struct Function {
    pub name: &'static str,
    pub form: Form,
    /// The parameters come first, without the `Thread` or `Block`. Each `let` has one of its own.
    pub variables: Vec<Variable>,
    pub parameter_count: usize,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each thread runs the body. It may fix the size of a block.
    Thread(Option<[usize; 3]>),
    /// Each block, of this size, runs the body once. Only [`Kind::Threads`], [`Kind::Reduce`] and
    /// [`Kind::Warp`] are run by each of its threads.
    Block([usize; 3]),
    /// Its result has the type of its body.
    Helper,
    /// This is a helper of kernweave's own, whose failures are its caller's.
    BuiltIn,
}

pub type Tree = fn() -> &'static Function;

/// An index into a function's variables.
pub type VariableId = usize;

#[derive(Clone, Debug)]
pub struct Variable {
    /// Several may have the same.
    pub name: &'static str,
    /// For a slice or a table, this is the type of one element.
    pub ty: Type,
    pub storage: Storage,
    /// 0 unless the slice is a view, which takes this many indices to reach an element.
    pub axes: usize,
}

impl Variable {
    /// How many indices lead to a value of its type.
    pub fn slice_levels(&self) -> usize {
        match self.storage {
            Storage::Slice | Storage::SliceMut | Storage::Out => self.axes.max(1),
            Storage::Table => 2,
            Storage::Value { .. } | Storage::Lent | Storage::Shared | Storage::PerThread => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A block's own values cannot be changed by its threads.
    Value { is_mutable: bool },
    /// A helper's `&mut T`. It is copied in, and copied back when the helper ends.
    Lent,
    /// `&[T]`.
    Slice,
    /// `&mut [T]`.
    SliceMut,
    /// `Out<T>`, which is never read.
    Out,
    /// `&[&[T]]`.
    Table,
    /// An array that a block's threads share.
    Shared,
    /// A value for each thread of a block, which lasts from one of its parallel parts to the next.
    PerThread,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Type,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// The bits of each primitive in it, in the order of memory. A named constant keeps its name.
    Constant(Vec<u64>, Option<&'static str>),
    Read(Place),
    /// A slice, a table, a view, a row or an array, and the ranges that are taken of it in turn. Only a helper or a
    /// `let` can be given it. It has the type of one element.
    Slice(Place, Vec<Cut>),
    /// The length of a slice, a table, a table's slice or an array.
    Len(Place),
    /// The length of one of a view's axes, outermost first.
    Extent(VariableId, usize),
    Position(Position),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>),
    /// A method has its name in Rust and its receiver first: `sqrt`, or `from_f32` for `f16::from_f32`.
    Method(&'static str, Vec<Expr>, Site),
    /// What is lent is passed as a [`Kind::Read`] of its place.
    Call(Tree, Vec<Expr>, Site),
    /// The fields are in the order of their evaluation, and the rest come from the base.
    Struct(Vec<(&'static str, Expr)>, Option<Box<Expr>>),
    /// The variable takes each element of an array, or an `Option`'s value, and the last expression gives the new one.
    Map(Box<Expr>, VariableId, Box<Expr>),
    Array(Vec<Expr>),
    Repeat(Box<Expr>),
    /// The place's indices, then the operands. It gives the old value.
    Atomic(Combine, Place, Vec<Expr>),
    Assert(Box<Expr>, Site),
    /// Each argument is evaluated once, however often the pieces name it.
    Print(&'static [Piece], Vec<Expr>),
    /// Its value is that of the last, unless its type is [`Type::Unit`].
    Sequence(Vec<Expr>),
    Let(VariableId, Option<Box<Expr>>),
    /// The value is evaluated before the place.
    Assign(Place, Option<Operator>, Box<Expr>),
    /// This is a compound assignment whose operator is a helper.
    Update(Place, Tree, Box<Expr>),
    If(Box<Expr>, Box<Expr>, Option<Box<Expr>>),
    For(Box<Range>, Box<Expr>),
    /// Without a condition it is `loop`.
    While(Option<Box<Expr>>, Box<Expr>),
    /// A `Break` can leave it.
    Labelled(Box<Expr>),
    /// Each jump says how many enclosing loops and labelled blocks it passes over first.
    Break(usize, Option<Box<Expr>>),
    Continue(usize),
    /// It leaves the function, or the enclosing part that each thread runs.
    Return(Option<Box<Expr>>),
    /// Each of the block's threads runs it, and the block goes on when all have.
    Threads(Box<Expr>),
    /// It runs like [`Kind::Threads`], and combines the threads' values.
    Reduce(Combine, Box<Expr>),
    /// It runs likewise, after a broadcast's lane. Only the `let` of a [`Storage::PerThread`] can be given it.
    Warp(Collective, Option<Box<(Expr, Site)>>, Box<Expr>),
}

#[derive(Clone, Debug)]
pub struct Place {
    pub root: Root,
    /// Outermost first. A thread's own element of a [`Storage::PerThread`] takes none.
    pub path: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// There is no site for `get_unchecked`.
    Index(Expr, Option<Site>),
    Field(&'static str),
}

#[derive(Clone, Debug)]
pub enum Root {
    Variable(VariableId),
    /// A constant, or any other value that is not in a variable.
    Temporary(Box<Expr>),
}

#[derive(Clone, Debug)]
pub struct Cut {
    pub start: Expr,
    /// Without one it goes to the end of the slice.
    pub end: Option<Expr>,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub struct Range {
    pub variable: VariableId,
    pub start: Expr,
    pub end: Expr,
    pub is_inclusive: bool,
    /// `.rev()`, which comes before any `.step_by()`.
    pub is_reversed: bool,
    /// A `usize`, which fails at its site if it is zero.
    pub step: Option<(Expr, Site)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// For integers, these two fail on a divisor of zero and on `MIN / -1`.
    Divide(Site),
    Remainder(Site),
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}
