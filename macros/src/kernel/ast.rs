//! A body that has passed the macro's checks, with its names resolved. Types are left to rustc.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Lifetime, LitInt, Path, Token, Type};

use super::operation::{Combine, Method, Operator};
use crate::text::readable;
use crate::tokens::code;

pub struct Body {
    /// The parameters come first, without the `Thread` or `Block`.
    pub variables: Vec<Variable>,
    pub slots: Vec<SlotType>,
    /// The function of each call.
    pub callees: Vec<Path>,
    /// The path at each use of a constant.
    pub constants: Vec<syn::ExprPath>,
    /// The type that it returns.
    pub output: Slot,
    pub block: Block,
    /// It halves an index that grows along x, so the host runs its threads in pairs.
    pub has_pairs: bool,
}

/// The local by which generated code names a type that only rustc knows.
#[derive(Clone, Copy)]
pub struct Slot(pub usize);

pub enum SlotType {
    Inferred,
    Value(Type),
    Element(Type),
}

/// The local that stands for one of a body's `callees`.
#[derive(Clone, Copy)]
pub struct Callee(pub usize, pub Span);

/// The pattern `name`, `mut name` or `_`.
#[derive(Clone)]
pub struct Binding {
    pub mutability: Option<Token![mut]>,
    pub name: Option<Ident>,
}

pub type VariableId = usize;

pub struct Variable {
    pub binding: Binding,
    pub storage: Storage,
    /// 0 unless the slice is a view.
    pub axes: usize,
    /// For a slice or a table, this is the type of one element.
    pub slot: Slot,
    /// It always holds this of the running thread.
    pub own: Option<Own>,
    /// It is made of x or the index by plain arithmetic.
    pub follows_x: bool,
    /// In a closure, it always counts up from this with the thread.
    pub origin: Option<Origin>,
    /// A slice or view that some thread may touch at another place than its own.
    pub is_contended: bool,
    /// Another variable in scope has its name, with other hygiene. Only rustc knows whether it shadows that.
    pub has_namesake: bool,
}

/// A number that tells a thread from others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Own {
    Index,
    X,
    Y,
    Z,
}

impl Own {
    const ALL: [Self; 4] = [Self::Index, Self::X, Self::Y, Self::Z];

    /// What the method of a `Thread` gives.
    pub fn given_by(method: &str) -> Option<Self> {
        ["index", "x", "y", "z"].iter().position(|&name| name == method).map(|it| Self::ALL[it])
    }

    /// The thread's own place in a slice, or in a view with these `axes`.
    pub fn place(axes: usize) -> &'static [Self] {
        if axes == 0 { &[Self::Index] } else { &[Self::Z, Self::Y, Self::X][3 - axes..] }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Value,
    Slice,
    SliceMut,
    Out,
    Table,
    Shared,
    PerThread,
}

pub struct Expr {
    /// Where errors about it point.
    pub span: Span,
    pub kind: Kind,
}

pub enum Kind {
    /// The tokens include any sign, and a cast that gives the literal its type.
    Literal(Slot, TokenStream),
    /// An index into the body's `constants`, and the last name of that path.
    Constant(usize, Ident),
    Read(Place),
    /// A whole slice or table, as a helper's argument.
    Pass(VariableId),
    Len(Place),
    IsEmpty(Place),
    /// The length of one of a view's axes, outermost first.
    Extent(VariableId, usize),
    Position(Position),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Operation, Box<Expr>, Box<Expr>),
    Cast(Slot, Box<Expr>, Box<Type>),
    Method(Box<MethodCall>),
    Call(Slot, Callee, Vec<Expr>),
    Array(Slot, Vec<Expr>),
    Repeat(Slot, Box<Expr>, Box<syn::Expr>),
    Atomic(Combine, Place, Box<Expr>),
    Block(Block),
    Assign(Place, Option<Operation>, Box<Expr>),
    If(Box<Expr>, Block, Option<Box<Expr>>),
    For(Option<Lifetime>, Box<Range>, Block),
    /// Without a condition it is `loop`.
    While(Option<Lifetime>, Option<Box<Expr>>, Block),
    Break(Jump),
    Continue(Jump),
    Return(Option<Box<Expr>>),
    Parallel(Box<Parallel>),
}

pub struct Block {
    pub unsafety: Option<Token![unsafe]>,
    pub braces: Span,
    pub statements: Vec<Statement>,
    pub tail: Option<Box<Expr>>,
}

pub enum Statement {
    Let(VariableId, Option<Expr>),
    /// `let name = block.shared(value)`, or `per_thread`.
    Allocate {
        variable: VariableId,
        block: Ident,
        value: Expr,
    },
    Expr(Expr, Option<Token![;]>),
}

pub struct Place {
    pub span: Span,
    pub root: Root,
    /// Outermost first.
    pub indices: Vec<Index>,
}

pub enum Root {
    Variable(VariableId),
    /// `variable[thread]`.
    PerThread(VariableId, Ident),
    Temporary(Box<Expr>),
}

pub struct Index {
    pub value: Expr,
    /// `None` for `get_unchecked`.
    pub check: Option<Site>,
}

pub struct Position {
    pub receiver: Ident,
    pub method: Ident,
    /// A variant of the tree's `Position`.
    pub variant: TokenStream,
    pub own: Option<Own>,
}

pub struct Operation {
    pub operator: &'static Operator,
    pub site: Option<Site>,
}

/// An operation with a small literal, through which the host can follow an index.
pub enum Scaling {
    Times(u8),
    Half,
    Parity,
}

impl Scaling {
    /// Also gives the other operand.
    pub fn of<'a>(operation: &Operation, [left, right]: [&'a Expr; 2]) -> Option<(Self, &'a Expr)> {
        let literal = |expr: &Expr| match &expr.kind {
            Kind::Literal(_, tokens) => {
                syn::parse2::<LitInt>(tokens.clone()).ok()?.base10_parse().ok()
            }
            _ => None,
        };
        Some(match (operation.operator.variant, literal(left), literal(right)) {
            ("Multiply", _, Some(factor)) => (Self::Times(factor), left),
            ("Multiply", Some(factor), _) => (Self::Times(factor), right),
            ("ShiftLeft", _, Some(count @ ..8)) => (Self::Times(1 << count), left),
            ("Divide", _, Some(2)) | ("ShiftRight", _, Some(1)) => (Self::Half, left),
            ("Remainder", _, Some(2)) | ("BitAnd", _, Some(1)) => (Self::Parity, left),
            _ => return None,
        })
    }

    pub fn halves(operation: &Operation, operands: [&Expr; 2]) -> bool {
        matches!(Self::of(operation, operands), Some((Self::Half | Self::Parity, _)))
    }
}

pub struct MethodCall {
    pub slot: Slot,
    pub name: Ident,
    pub method: &'static Method,
    /// The `f16` of `f16::from_f32`.
    pub owner: Option<Path>,
    /// The receiver comes first.
    pub arguments: Vec<Expr>,
    pub site: Site,
}

pub struct Range {
    pub variable: VariableId,
    pub start: Expr,
    pub end: Expr,
    pub is_inclusive: bool,
    pub is_reversed: bool,
    pub step: Option<(Expr, Site)>,
}

pub struct Jump {
    pub label: Option<Lifetime>,
    pub loops_passed: usize,
}

/// `block.threads(|thread| body)`, or a reduction.
pub struct Parallel {
    pub block: Ident,
    pub combine: Option<Combine>,
    pub thread: Binding,
    pub thread_type: Option<Type>,
    pub output: Slot,
    pub body: Expr,
    pub limits: Limits,
}

/// Where an index starts that grows with the thread's place in its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// `thread.index()`.
    Grid,
    /// `variable + thread.local()`, for a variable of the block's.
    Variable(VariableId),
}

/// The block's variables whose value or length a closure checks one such index against.
#[derive(Default)]
pub struct Limits {
    pub origin: Option<Origin>,
    pub variables: Vec<VariableId>,
}

/// Where a kernel can fail.
pub struct Site {
    problem: String,
    span: Span,
}

impl Site {
    pub fn new(problem: &str, source: &dyn ToTokens, span: Span) -> Self {
        Self { problem: format!("{problem} in `{}`", readable(source.to_token_stream())), span }
    }
}

impl Storage {
    /// How many pairs of brackets lead to one element.
    pub fn slice_levels(self) -> usize {
        match self {
            Self::Value | Self::Shared | Self::PerThread => 0,
            Self::Slice | Self::SliceMut | Self::Out => 1,
            Self::Table => 2,
        }
    }

    pub fn is_written_slice(self) -> bool {
        matches!(self, Self::SliceMut | Self::Out)
    }
}

impl ToTokens for Site {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let problem = &self.problem;
        let place = quote_spanned!(self.span=> file: ::core::file!(), line: ::core::line!());
        tokens.extend(code!(::kernweave::__kernel::syntax::Site { problem: #problem, #place }));
    }
}

impl ToTokens for Slot {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.at(Span::call_site()).to_tokens(tokens);
    }
}

impl Slot {
    pub fn at(self, place: Span) -> Ident {
        numbered("slot", self.0, place)
    }
}

impl ToTokens for Callee {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        numbered("helper", self.0, self.1).to_tokens(tokens);
    }
}

impl ToTokens for Binding {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.mutability.to_tokens(tokens);
        tokens.extend(self.name.as_ref().map_or_else(|| code!(_), Ident::to_token_stream));
    }
}

/// One of a family of locals that the user's code cannot see.
pub fn numbered(family: &str, index: usize, place: Span) -> Ident {
    Ident::new(&format!("__{family}{index}"), crate::tokens::hygienic(place))
}
