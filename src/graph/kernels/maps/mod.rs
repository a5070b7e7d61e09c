//! Access maps, which give the element that a thread touches, and what they mean for one launch.

mod condition;
mod cover;
mod linear;
mod mistakes;
mod polynomial;
mod reach;
mod strips;
mod threads;
mod touch;
mod uses;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use condition::{Comparison, Condition};
pub(crate) use cover::Cover;
pub(crate) use linear::{Linear, MAX_LOOP_DEPTH, ThreadBox};
pub(crate) use mistakes::LaunchChecks;
pub(crate) use polynomial::Polynomial;
pub(crate) use reach::{Launched, uncovered};
pub(crate) use strips::{Strip, absorb, common};
pub(crate) use touch::{Affine, Term, Touch};
pub(crate) use uses::{RecentUses, Use};

/// One access of a `#[kernel]` to a slice or a view.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AccessMap {
    /// The position of the buffer's address in the ABI.
    pub word: usize,
    pub reads: bool,
    pub writes: bool,
    /// There is one for each axis, which is right modulo 2⁶⁴. `None` may be anywhere along its axis.
    pub indices: Vec<Option<Polynomial<Symbol>>>,
    /// A block makes the access once, and not each of its threads.
    pub is_per_block: bool,
    /// It is a load that all threads of a block make alike, outside its parts.
    pub is_block_level: bool,
    /// No thread that fails this condition makes the access.
    pub may: Condition,
    /// Each thread that meets this condition overwrites the element. Outside loops it does so even after a failure.
    pub must: Condition,
    /// It stores what comes of a reduction that differs from block to block along these axes.
    pub differs_along: [bool; 3],
    /// The kernel's maps share these.
    pub derived: Arc<[Derived]>,
}

/// An integer that is no polynomial of its operands.
#[derive(Debug, PartialEq)]
pub(crate) struct Derived {
    pub derivation: Derivation,
    pub operands: [Polynomial<Symbol>; 2],
    /// These are the ends of the operands' type. An operand that passes them has wrapped, and says nothing.
    pub within: [i128; 2],
}

#[derive(Debug, PartialEq)]
pub(crate) enum Derivation {
    Quotient,
    Remainder,
    /// It is the first operand where the condition holds, and the second elsewhere.
    Choice(Condition),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Symbol {
    /// An integer or a `bool`, at this position in the ABI.
    Argument {
        word: usize,
        is_signed: bool,
    },
    Position(Position),
    /// The number of iterations that the loop at this depth has finished.
    Iteration(usize),
    /// An index into the map's `derived`.
    Derived(usize),
}

/// Each is a `usize`. `None` for the axis asks for one number over all three, with x the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "only generated code meets it")]
pub enum Position {
    ThreadInGrid(Option<usize>),
    ThreadInBlock(Option<usize>),
    BlockInGrid(Option<usize>),
    ThreadsInGrid,
    ThreadsInBlock,
    BlocksInGrid,
}

impl AccessMap {
    pub fn stores_a_reduction(&self) -> bool {
        self.differs_along.contains(&true)
    }

    /// Also meets those within derived symbols.
    pub fn each_symbol(&self, meet: &mut dyn FnMut(Symbol)) {
        fn expand(symbol: Symbol, all: &[Derived], meet: &mut dyn FnMut(Symbol)) {
            meet(symbol);
            if let Symbol::Derived(number) = symbol {
                all[number].each_symbol(&mut |inner| expand(inner, all, meet));
            }
        }
        let meet = &mut |symbol| expand(symbol, &self.derived, meet);
        self.indices.iter().flatten().flat_map(Polynomial::atoms).for_each(&mut *meet);
        self.may.each_symbol(meet);
        self.must.each_symbol(meet);
    }
}

/// The positions in the ABI of the integers and `bool`s that these `maps` mention, in order.
pub(crate) fn mentioned_words<'a>(maps: impl IntoIterator<Item = &'a AccessMap>) -> Vec<usize> {
    let mut words = BTreeSet::new();
    for map in maps {
        map.each_symbol(&mut |symbol| {
            if let Symbol::Argument { word, .. } = symbol {
                words.insert(word);
            }
        });
    }
    words.into_iter().collect()
}

/// Beside the geometry, these decide what the `maps` mean for a launch: what they mention, and their buffers' shapes.
pub(crate) fn deciding_words<'a>(maps: impl Iterator<Item = &'a AccessMap> + Clone) -> Vec<usize> {
    let shapes = maps.clone().flat_map(|map| map.word + 1..=map.word + map.indices.len());
    BTreeSet::from_iter(shapes.chain(mentioned_words(maps))).into_iter().collect()
}

impl Derived {
    pub fn each_symbol(&self, meet: &mut dyn FnMut(Symbol)) {
        self.operands.iter().flat_map(Polynomial::atoms).for_each(&mut *meet);
        if let Derivation::Choice(condition) = &self.derivation {
            condition.each_symbol(meet);
        }
    }
}
