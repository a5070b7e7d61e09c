//! Puts constants in the place of arguments and launch sizes.

use rustc_hash::FxHashMap;

use super::flatten;
use crate::__kernel::analysis::dependence::steering;
use crate::__kernel::ir::{self, Binary, Function, Op, Statement};
use crate::graph::Assumptions;

/// Below this weight a kernel is as fast without knowing its arguments.
const MIN_WEIGHT: usize = 4;
/// A launch of so many threads competes for a GPU's registers.
const FULL_GPU: usize = 1 << 15;

/// What is worth assuming of a kernel.
#[derive(Debug)]
pub(crate) struct Levers {
    /// The words that decide an index, a branch, a divisor or a trip count. None is a float.
    pub words: Vec<usize>,
}

impl Levers {
    /// `None` if the prepared function has too few checks, loops and products to gain from any.
    pub fn of(function: &Function) -> Option<Self> {
        let function = &mut function.clone();
        flatten::run(function);
        let (steers, mut weight) = (steering(function), 0);
        ir::visit(&function.body, &mut |statement| {
            let Some(id) = statement.node() else {
                return weight += MIN_WEIGHT * usize::from(matches!(statement, Statement::Loop(_)));
            };
            let varies = |&operand: &_| function.constant(operand).is_none();
            weight += match function[id].op {
                Op::Check(_) => 1,
                Op::Counter { .. } | Op::Binary(Binary::Divide | Binary::Remainder)
                    if steers[id] =>
                {
                    MIN_WEIGHT
                }
                Op::Binary(Binary::Multiply)
                    if steers[id] && function[id].operands.iter().all(varies) =>
                {
                    2
                }
                _ => 0,
            };
        });
        let words = function.leaves().filter_map(|id| match function[id].op {
            Op::Argument(word) | Op::Length(word) if steers[id] => {
                function[id].ty.as_discrete().and(Some(word))
            }
            _ => None,
        });
        // A kernel of one block has its sizes as constants already.
        (weight >= MIN_WEIGHT && function.grid.is_none()).then(|| Self { words: words.collect() })
    }
}

pub(super) fn run(function: &mut Function, assumptions: &Assumptions) {
    let sizes = |sizes: Option<[u32; 3]>| sizes.map(|sizes| sizes.map(|size| size as usize));
    function.block = function.block.or(sizes(assumptions.block));
    function.grid = function.grid.or(sizes(assumptions.grid));
    // With constant trip counts the C compiler would take a hundred registers, which a full GPU cannot spare.
    let threads = [function.grid, function.block]
        .into_iter()
        .flatten()
        .flatten()
        .fold(1, usize::saturating_mul);
    function.resident_blocks.take_if(|blocks| *blocks == 1 && threads >= FULL_GPU);
    let mut constants = FxHashMap::default();
    for leaf in Vec::from_iter(function.leaves()) {
        if let Op::Argument(word) | Op::Length(word) = function[leaf].op
            && let Some(&(_, bits)) = assumptions.words.iter().find(|(known, _)| *known == word)
        {
            constants.insert(leaf, function.integer(function[leaf].ty.innermost(), bits.into()));
        }
    }
    function.substitute(&constants);
}
