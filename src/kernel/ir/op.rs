//! What a node does.

use super::{Id, Node, Position, VariableId};

/// Arithmetic means what it does in a release build of Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The bits of a primitive.
    Constant(u64),
    /// The value of the parameter at this position.
    Argument(usize),
    /// An argument that is a length or a pitch, and so is below 2⁶².
    Length(usize),
    Position(Position),
    /// A `u32` that the hardware gives for one of its axes.
    Coordinate(Coordinate, usize),

    Negate,
    Not,
    Binary(Binary),
    /// Signed arithmetic that is known not to overflow.
    Exact(Binary),
    Cast,
    /// Its operands are a condition, the value if that holds, and the value if not.
    Select,
    /// A method by its name in Rust, with the receiver first. Any check that it needs is a node of its own.
    Method(&'static str),
    Array,

    /// A loop's variable. Its operands are the start, the end and a `usize` step that is not zero.
    Counter {
        is_inclusive: bool,
    },
    /// A private variable begins, with the operand's value or else with zeros.
    Declare(VariableId),
    /// An array begins, with the operand in every place of that type. A shared one is filled by the block.
    Fill(VariableId),
    /// These four are described by [`Access`].
    Load(VariableId),
    /// A load that the C compiler must not repeat.
    VolatileLoad(VariableId),
    Store(VariableId),
    Atomic(Combine, VariableId),
    /// Combines the operand over the block's threads, through these partials and a barrier. Two further
    /// operands limit that to whole warps: the number of their first thread, and a constant count of threads.
    Reduce(Combine, VariableId),
    /// These are the halves of a `Reduce`, before and after its barrier. The second lacks the first operand.
    Contribute(Combine, VariableId),
    Collect(Combine, VariableId),
    /// Gives each thread a value that comes of the operands of its whole warp. A broadcast also takes a `u32` lane
    /// that every warp has. All threads of the block reach it, yet it orders none of their accesses.
    Warp(Collective),
    Barrier,

    /// Writes text, with the operands that its pieces name. They are numbers or `bool`s.
    Print(&'static [Piece]),

    /// Records a failure at this site unless the operand holds. A second operand is added to the site's number.
    Check(usize),
    /// Whether this thread has failed, or has heard of a failure.
    Failed,
    /// Counts as many iterations as the operand says, and now and then looks for other tasks' failures.
    Poll,
    /// A barrier after which all threads of the block have failed if any had.
    ShareFailure,
    /// A side effect that keeps the C compiler from deleting a loop that may be endless.
    KeepLoop,
}

impl Op {
    pub fn is_leaf(self) -> bool {
        use Op::{Argument, Constant, Coordinate, Length, Position};
        matches!(self, Constant(_) | Argument(_) | Length(_) | Position(_) | Coordinate(..))
    }

    /// Whether its value follows from its operands alone.
    pub fn is_pure(self) -> bool {
        use Op::{Array, Binary, Cast, Exact, Method, Negate, Not, Select};
        self.is_leaf()
            || matches!(
                self,
                Negate | Not | Binary(_) | Exact(_) | Cast | Select | Method(_) | Array
            )
    }

    /// Whether it does nothing but give a value.
    pub fn is_removable(self) -> bool {
        use Op::{Failed, Load, VolatileLoad, Warp};
        self.is_pure() || matches!(self, Load(_) | VolatileLoad(_) | Failed | Warp(_))
    }

    /// Whether it shows outside the kernel's memory, so that just those threads must run it that the source says, and once.
    pub fn has_side_effect(self) -> bool {
        matches!(self, Self::Print(_))
    }

    pub fn may_fail(self) -> bool {
        matches!(self, Self::Check(_) | Self::Poll)
    }

    pub fn variable_mut(&mut self) -> Option<&mut VariableId> {
        use Op::{Atomic, Declare, Fill, Load, Reduce, Store, VolatileLoad};
        match self {
            Declare(it)
            | Fill(it)
            | Load(it)
            | VolatileLoad(it)
            | Store(it)
            | Atomic(_, it)
            | Reduce(_, it)
            | Self::Contribute(_, it)
            | Self::Collect(_, it) => Some(it),
            _ => None,
        }
    }

    pub fn reads(self) -> Option<VariableId> {
        use Op::{Atomic, Load, Reduce, VolatileLoad};
        match self {
            Load(it) | VolatileLoad(it) | Atomic(_, it) | Reduce(_, it) | Self::Collect(_, it) => {
                Some(it)
            }
            _ => None,
        }
    }

    pub fn writes(self) -> Option<VariableId> {
        use Op::{Atomic, Declare, Fill, Reduce, Store};
        match self {
            Declare(it)
            | Fill(it)
            | Store(it)
            | Atomic(_, it)
            | Reduce(_, it)
            | Self::Contribute(_, it) => Some(it),
            _ => None,
        }
    }
}

/// Integer division needs operands for which it is defined, and a shift a count below the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
}

impl Binary {
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessOrEqual)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    /// The comparison of integers that has this `truth`, and its operands.
    pub fn with_truth<T>(self, truth: bool, [left, right]: [T; 2]) -> (Self, [T; 2]) {
        match self {
            _ if truth => (self, [left, right]),
            Self::Equal => (Self::NotEqual, [left, right]),
            Self::NotEqual => (Self::Equal, [left, right]),
            Self::Less => (Self::LessOrEqual, [right, left]),
            _ => (Self::Less, [right, left]),
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
        }
    }
}

/// One of the numbers that a launch gives a thread for each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Coordinate {
    ThreadInBlock,
    BlockInGrid,
    ThreadsInBlock,
    BlocksInGrid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "only generated code meets it")]
pub enum Combine {
    Add,
    Min,
    Max,
    /// Only atomics have these.
    And,
    Or,
    Xor,
    Exchange,
    /// Its operand is an array of the expected value and the new one.
    CompareExchange,
}

/// What the threads of a warp work out together. Every device keeps to these orders, so floats get the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// Each lane takes in the one 16 above it, then 8, 4, 2 and 1. All get what the first has then.
    Reduce(Combine),
    /// Each lane adds the one 1 below it, then 2, 4, 8 and 16.
    PrefixSum,
    /// Each lane gets the prefix sum of the one below it, and the first the sum of nothing.
    ExclusivePrefixSum,
    /// All get the value of one lane.
    Broadcast,
}

/// A part of what is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// It has no NUL.
    Text(&'static str),
    /// The operand at this position, and any precision.
    Value(usize, Option<usize>),
}

/// The operands of a load, a store or an atomic, in their order.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub variable: VariableId,
    /// Memory is touched only if this holds.
    pub guard: Id,
    /// They go from the outermost axis to the innermost array, and may be integers of any type.
    pub indices: &'a [Id],
    pub value: Option<Id>,
}

impl Node {
    pub fn access(&self) -> Option<Access<'_>> {
        let (variable, operands, value) = match self.op {
            Op::Load(variable) | Op::VolatileLoad(variable) => (variable, &self.operands[..], None),
            Op::Store(variable) | Op::Atomic(_, variable) => {
                let (&value, operands) = self.operands.split_last()?;
                (variable, operands, Some(value))
            }
            _ => return None,
        };
        let (&guard, indices) = operands.split_first()?;
        Some(Access { variable, guard, indices, value })
    }

    /// The first `N` operands.
    pub fn first<const N: usize>(&self) -> [Id; N] {
        std::array::from_fn(|position| self.operands[position])
    }
}
