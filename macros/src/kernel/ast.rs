//! A body that has passed the macro's checks, with its names resolved. Types are left to rustc.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{AngleBracketedGenericArguments, Lifetime, LitInt, Member, Path, Token, Type};

use super::operation::{Atomic, Combine, Operator};
use crate::text::readable;
use crate::tokens::code;

/// A method's body becomes a function's, in which `self` has this name.
pub const RECEIVER: &str = "__self";

pub struct Body {
    /// The parameters come first, without the `Thread` or `Block`.
    pub variables: Vec<Variable>,
    pub slots: Vec<SlotType>,
    /// Its `const` items, which are moved to its start.
    pub items: Vec<TokenStream>,
    /// The free functions that it calls.
    pub callees: Vec<Path>,
    /// The path at each use of a constant.
    pub constants: Vec<syn::ExprPath>,
    /// The type that it returns.
    pub output: Slot,
    pub block: Block,
    /// It halves an index that grows along x, so the host runs its threads in pairs.
    pub has_pairs: bool,
    /// Its result need not be its last expression.
    pub has_return: bool,
}

/// The local by which generated code names a type that only rustc knows.
#[derive(Clone, Copy)]
pub struct Slot(pub usize);

pub enum SlotType {
    Inferred,
    Value(Type),
    Element(Type),
}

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
    /// It is known to hold only numbers, so its operators are built in.
    pub is_plain: bool,
    /// It is made of x or the index by plain arithmetic.
    pub follows_x: bool,
    /// In a closure, it always counts up from this with the thread.
    pub origin: Option<Origin>,
    /// A slice or view that some thread may touch at another place than its own.
    pub is_contended: bool,
    /// It may shadow a variable that a closure or a reference still reaches, or that has other hygiene.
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
    /// A helper's `&mut T`.
    Lent,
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
    /// The macro has written these tokens, whose type is inferred.
    Known(Slot, TokenStream),
    /// rustc checks these tokens, and nothing runs them.
    Checked(TokenStream),
    Slice(Box<Slice>),
    /// The variable goes to a call as a `&mut`.
    Lend(VariableId),
    /// Whether this callee takes `&mut self`.
    ChangesReceiver(Slot),
    /// Only its indices are checked.
    Locate(Place),
    Len(Place),
    IsEmpty(Place),
    /// The length of one of a view's axes, outermost first.
    Extent(VariableId, usize),
    Position(Position),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Operation, Box<Expr>, Box<Expr>),
    Cast(Slot, Box<Expr>, Box<Type>),
    Call(Box<Call>),
    /// It has no path if it is a tuple.
    Struct(Slot, Option<Path>, Vec<(Member, Expr)>, Option<Box<Expr>>),
    Some(Slot, Box<Expr>),
    /// The variable takes each element of an array, or an `Option`'s value.
    Map(Slot, Box<Expr>, VariableId, Box<Expr>),
    /// Without a condition it always fails.
    Assert(Option<Box<Expr>>, Site),
    Print(Print),
    Array(Slot, Vec<Expr>),
    Repeat(Slot, Box<Expr>, Box<syn::Expr>),
    Atomic(&'static Atomic, Place, Vec<Expr>),
    Block(Block),
    Assign(Place, Option<Operation>, Box<Expr>),
    If(Box<Expr>, Block, Option<Box<Expr>>),
    /// The block must not end, as in `let ... else`.
    Unless(Box<Expr>, Box<Expr>),
    For(Target, Box<Range>, Block),
    /// Without a condition it is `loop`.
    While(Target, Option<Box<Expr>>, Block),
    Labelled(Target, Box<Expr>),
    Break(Jump, Option<Box<Expr>>),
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
    /// `let name = block.shared(value)`, `per_thread` or a warp operation.
    Allocate {
        variable: VariableId,
        block: Ident,
        value: Expr,
    },
    Expr(Expr, Option<Token![;]>),
    /// The macro has added this assignment, so nobody is warned if it is never read.
    Quiet(Expr),
}

pub struct Place {
    pub span: Span,
    pub root: Root,
    /// These come before any index.
    pub fields: Vec<Member>,
    /// Outermost first.
    pub indices: Vec<Index>,
    /// It is set if the place lies in a struct, whose trend says nothing of its floats.
    pub slot: Option<Slot>,
}

/// A slice, a table, a view, a row or an array, and the ranges that are taken of it in turn.
pub struct Slice {
    pub place: Place,
    pub cuts: Vec<Cut>,
    pub storage: Storage,
    /// 0 unless it is a whole view.
    pub axes: usize,
}

pub struct Cut {
    pub start: Expr,
    pub end: Option<Expr>,
    pub site: Site,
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
    /// These come after it.
    pub fields: Vec<Member>,
}

pub struct Position {
    pub receiver: Ident,
    pub method: Ident,
    /// The call in `build` that makes its part of the tree.
    pub tree: TokenStream,
    pub own: Option<Own>,
}

pub struct Operation {
    pub operator: &'static Operator,
    pub site: Option<Site>,
    /// It is set unless the operands are known to be numbers.
    pub callee: Option<Slot>,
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

pub struct Call {
    pub slot: Slot,
    /// rustc finds out what is called, and this has its type.
    pub callee: Slot,
    pub owner: Owner,
    pub name: Ident,
    pub turbofish: Option<AngleBracketedGenericArguments>,
    /// Any receiver comes first.
    pub arguments: Vec<Expr>,
    pub site: Site,
    /// It is known to give only numbers.
    pub is_plain: bool,
}

/// `println!` or one of its like.
pub struct Print {
    pub is_error: bool,
    pub pieces: Vec<Piece>,
    pub arguments: Vec<Expr>,
}

pub enum Piece {
    Text(String),
    Value { argument: usize, precision: Option<usize>, is_debug: bool },
}

/// Where a called function is found.
pub enum Owner {
    /// It is a free function with this path.
    Module(Path),
    Receiver,
    /// This expression gives the slot of the type.
    Type(TokenStream),
}

pub struct Range {
    pub variable: VariableId,
    pub start: Expr,
    pub end: Expr,
    pub is_inclusive: bool,
    pub is_reversed: bool,
    pub step: Option<(Expr, Site)>,
}

/// A loop or a block that jumps can leave.
#[derive(Clone)]
pub struct Target {
    /// The host's code uses this in place of the user's label.
    pub label: Lifetime,
    /// It is set once a `break` has given it a value.
    pub slot: Option<Slot>,
}

pub struct Jump {
    pub label: Lifetime,
    pub targets_passed: usize,
}

/// What becomes of the values of a parallel part's threads.
pub enum Gathering {
    /// They have none.
    Nothing,
    Block(Combine),
    /// The tokens are the tree's `Collective`. A broadcast has a lane.
    Warp(TokenStream, Option<(Box<Expr>, Site)>),
}

/// `block.threads(|thread| body)`, a reduction or a warp operation.
pub struct Parallel {
    pub block: Ident,
    pub gathering: Gathering,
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
#[derive(Clone)]
pub struct Site {
    problem: String,
    span: Span,
}

impl Site {
    pub fn new(problem: &str, source: &dyn ToTokens, span: Span) -> Self {
        let source = readable(source.to_token_stream()).replace(RECEIVER, "self");
        Self { problem: format!("{problem} in `{source}`"), span }
    }
}

impl Place {
    pub fn new(root: Root, span: Span) -> Self {
        Self { span, root, fields: Vec::new(), indices: Vec::new(), slot: None }
    }

    /// The variable, if the place is all of one.
    pub fn whole(&self) -> Option<VariableId> {
        match self.root {
            Root::Variable(id) if self.indices.is_empty() && self.fields.is_empty() => Some(id),
            _ => None,
        }
    }
}

impl Storage {
    /// How many pairs of brackets lead to one element.
    pub fn slice_levels(self) -> usize {
        match self {
            Self::Value | Self::Lent | Self::Shared | Self::PerThread => 0,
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
