//! A kernel's intermediate representation: typed nodes in structured control flow.
//!
//! A node is computed once, where its statement stands, and its operands are nodes that come before it.
//! Whatever changes lives in a [`Variable`]. Helpers have been inlined.
//!
//! A failed check does not leave the kernel, since branches keep a compiler from batching loads. Each
//! access has a guard instead: if that is false, a load gives zero and a store is skipped. After a failure
//! any loop may end early, so nothing is ever concluded from a loop's having ended.

mod builder;
mod copy;
mod op;
mod print;
mod statement;
mod types;
mod verify;

use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub(crate) use builder::Builder;
pub(crate) use copy::Copier;
pub(crate) use op::{Access, Binary, Coordinate, Op};
pub use op::{Collective, Combine, Piece};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
pub(crate) use statement::{
    Block, Loop, Statement, Threads, any, has_loop, nodes, visit, visit_mut,
};
pub(crate) use types::PRIMITIVES;
pub use types::{Primitive, Type};

pub use crate::graph::Position;
use crate::graph::Site;

pub(crate) const BOOL: Type = Type::Primitive(Primitive::Bool);
pub(crate) const USIZE: Type = Type::Primitive(Primitive::Usize);

/// An index into a function's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(u32);

/// An index into a function's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct VariableId(u32);

/// The name of a loop or a scope, which a [`Statement::Break`] can leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label(u32);

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub name: String,
    /// There is one for each word of the kernel's ABI.
    pub parameters: Vec<Parameter>,
    /// The body runs once for each block, and only its parts run for each thread.
    pub is_block_form: bool,
    /// The threads of a block and the blocks of the grid, where they are known.
    pub block: Option<[usize; 3]>,
    pub grid: Option<[usize; 3]>,
    /// So many blocks must fit a multiprocessor. With one, the C compiler spends registers on issuing a thread's loads
    /// together. Without any it decides for itself.
    pub resident_blocks: Option<usize>,
    /// It runs several tasks, and a failure must name the one in which it began.
    pub is_fused: bool,
    pub body: Block,
    /// A failure at `sites[k]` is reported as `k + 1`.
    pub sites: Vec<Site>,
    nodes: Vec<Node>,
    variables: Vec<Variable>,
    leaves: FxHashMap<(Op, Type), Id>,
    labels: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub kind: ParameterKind,
}

#[derive(Clone, Debug)]
pub(crate) enum ParameterKind {
    Value(Type),
    /// A length or a pitch of the buffer before it.
    Length,
    /// The address of a buffer or of a table's entries.
    Pointer(VariableId),
    Report,
    /// The task's number, which is below 2³².
    Task,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub ty: Type,
    pub operands: SmallVec<[Id; 3]>,
    /// The user's name for the value.
    pub name: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: &'static str,
    /// For a buffer or a table, this is the type of one element.
    pub ty: Type,
    pub space: Space,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Space {
    /// Each thread has its own, from an [`Op::Declare`] or an [`Op::Fill`] on.
    Private,
    /// An array that is passed by value, as this parameter.
    Argument(usize),
    /// It holds the bits of each primitive, in the order of memory.
    Constant(Arc<[u64]>),
    Shared,
    /// The shared memory of an [`Op::Reduce`], with at most an element for each thread.
    Partials,
    /// An element takes an index for each axis. The last axis has no pitch.
    Buffer {
        parameter: usize,
        pitches: Vec<Id>,
        is_written: bool,
    },
    /// One index gives the length of a slice, and two give an element.
    Table {
        parameter: usize,
    },
}

impl Space {
    /// Whether one thread can write what another sees.
    pub fn is_contended(&self) -> bool {
        matches!(self, Self::Shared | Self::Partials | Self::Buffer { is_written: true, .. })
    }

    pub fn is_private(&self) -> bool {
        matches!(self, Self::Private | Self::Argument(_))
    }

    /// How many indices lead to a value of the variable's type.
    pub fn axes(&self) -> usize {
        match self {
            Self::Buffer { pitches, .. } => pitches.len() + 1,
            Self::Table { .. } => 2,
            _ => 0,
        }
    }
}

impl Function {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// It is 1 unless the block's size is known.
    pub fn block_threads(&self) -> usize {
        self.block.into_iter().flatten().fold(1, usize::saturating_mul)
    }

    pub fn variables(&self) -> impl Iterator<Item = (VariableId, &Variable)> {
        (0..).map(VariableId).zip(&self.variables)
    }

    pub fn leaves(&self) -> impl Iterator<Item = Id> {
        (0..self.nodes.len() as u32).map(Id).filter(|&id| self[id].op.is_leaf())
    }

    pub fn add_variable(&mut self, name: &'static str, ty: Type, space: Space) -> VariableId {
        self.variables.push(Variable { name, ty, space });
        VariableId(self.variables.len() as u32 - 1)
    }

    pub fn add_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// Makes a node that no statement computes yet.
    pub fn add_node(&mut self, op: Op, ty: Type, operands: &[Id]) -> Id {
        self.nodes.push(Node { op, ty, operands: operands.into(), name: None });
        Id(self.nodes.len() as u32 - 1)
    }

    /// A leaf needs no statement, and equal leaves are one node.
    pub fn leaf(&mut self, op: Op, ty: Type) -> Id {
        let key = (op, ty);
        self.leaves.get(&key).copied().unwrap_or_else(|| {
            let id = self.add_node(op, key.1.clone(), &[]);
            self.leaves.insert(key, id);
            id
        })
    }

    /// The value is taken modulo the size of the type.
    pub fn integer(&mut self, ty: Primitive, value: i128) -> Id {
        self.leaf(Op::Constant(value as u64 & (u64::MAX >> (64 - ty.bits()))), ty.into())
    }

    pub fn boolean(&mut self, value: bool) -> Id {
        self.integer(Primitive::Bool, value.into())
    }

    /// The value of a constant integer or `bool`.
    pub fn constant(&self, id: Id) -> Option<i128> {
        match (self[id].op, self[id].ty.as_discrete()) {
            (Op::Constant(bits), Some(ty)) => Some(ty.integer(bits)),
            _ => None,
        }
    }

    pub fn has_op(&self, block: &[Statement], is_wanted: impl Fn(Op) -> bool) -> bool {
        any(block, &|it| it.node().is_some_and(|id| is_wanted(self[id].op)))
    }

    /// Appends new nodes to `block`.
    pub fn build<'a>(&'a mut self, block: &'a mut Block) -> Builder<'a> {
        Builder { function: self, block }
    }

    /// Gives each statement, after those within it, to `replace`, which appends what takes its place.
    pub fn rewrite(&mut self, mut replace: impl FnMut(&mut Builder<'_>, Statement)) {
        let mut body = mem::take(&mut self.body);
        self.rewrite_block(&mut body, &mut replace);
        self.body = body;
    }

    pub fn rewrite_block(
        &mut self,
        block: &mut Block,
        replace: &mut impl FnMut(&mut Builder<'_>, Statement),
    ) {
        for mut statement in mem::take(block) {
            statement.blocks_mut().for_each(|inner| self.rewrite_block(inner, replace));
            replace(&mut self.build(block), statement);
        }
    }

    /// Makes every use of a key a use of its value, which must not be a key itself.
    pub fn substitute(&mut self, replacements: &FxHashMap<Id, Id>) {
        let replace = |id: &mut Id| *id = replacements.get(id).copied().unwrap_or(*id);
        self.nodes.iter_mut().flat_map(|node| &mut node.operands).for_each(replace);
        visit_mut(&mut self.body, &mut |statement| {
            if let Statement::If { condition, .. } = statement {
                replace(condition);
            }
        });
    }

    /// How often each node is an operand or a condition.
    pub fn use_counts(&self) -> Table<u32> {
        let mut counts = Table::new(self, 0);
        visit(&self.body, &mut |it| self.inputs(it).iter().for_each(|&id| counts[id] += 1));
        counts
    }

    /// The nodes that the statement itself uses.
    pub fn inputs<'a>(&'a self, statement: &'a Statement) -> &'a [Id] {
        match statement {
            Statement::If { condition, .. } => std::slice::from_ref(condition),
            _ => statement.node().map_or(&[], |id| &self[id].operands),
        }
    }
}

/// Holds a value for each node of a function.
#[derive(Clone, Debug)]
pub(crate) struct Table<T>(Vec<T>);

impl<T: Clone> Table<T> {
    pub fn new(function: &Function, value: T) -> Self {
        Self(vec![value; function.node_count()])
    }
}

macro_rules! indexed {
    ($([$($generic:ident)?] $owner:ty, $field:tt[$index:ty] -> $item:ty;)*) => {$(
        impl$(<$generic>)? Index<$index> for $owner {
            type Output = $item;

            fn index(&self, index: $index) -> &$item {
                &self.$field[index.0 as usize]
            }
        }

        impl$(<$generic>)? IndexMut<$index> for $owner {
            fn index_mut(&mut self, index: $index) -> &mut $item {
                &mut self.$field[index.0 as usize]
            }
        }
    )*};
}

indexed! {
    [] Function, nodes[Id] -> Node;
    [] Function, variables[VariableId] -> Variable;
    [T] Table<T>, 0[Id] -> T;
}
