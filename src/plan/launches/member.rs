//! What a task is within a fused kernel. Fills and copies are launches of one built-in kernel there.

use super::{Fusibility, Warps};
use crate::graph::{Access, Effort, Geometry, Graph, Operation, Task};

/// The built-in kernel has this block, and each thread moves so many bytes.
const TRANSFER_BLOCK: [u32; 3] = [256, 1, 1];
const TRANSFER_BYTES: usize = 16;
/// It repeats a fill's pattern in a word of this size.
const PATTERN_BYTES: usize = 8;

/// A kernel as a fused kernel contains it. Its dynamic shared memory is the launch's affair, so that
/// changing that compiles nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Member {
    /// This indexes the graph's kernels. It is `None` for fills and copies.
    pub kernel: Option<u32>,
    pub block: [u32; 3],
}

impl Member {
    #[inline]
    pub fn of(graph: &Graph, task: &Task) -> Option<Self> {
        let is_plain = |access: &Access| !access.is_empty() && !access.region().has_gaps();
        match task.operation {
            Operation::Kernel(kernel) => {
                Some(Self { kernel: Some(kernel), block: task.geometry.block })
            }
            Operation::Copy | Operation::Fill => {
                let suits = PATTERN_BYTES.is_multiple_of(task.scalars.len().max(1))
                    && graph.accesses_of(task).iter().all(is_plain);
                suits.then_some(Self { kernel: None, block: TRANSFER_BLOCK })
            }
            Operation::Call(_) => None,
        }
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }
}

/// Returns the size that a task has as a member.
#[inline]
pub(crate) fn size_of_launch(graph: &Graph, task: &Task) -> Geometry {
    let (Operation::Copy | Operation::Fill) = task.operation else { return task.geometry };
    let blocks = graph.accesses_of(task)[0]
        .region()
        .bytes()
        .div_ceil(TRANSFER_BYTES * TRANSFER_BLOCK[0] as usize);
    Geometry {
        grid: [blocks.try_into().unwrap_or(u32::MAX), 1, 1],
        block: TRANSFER_BLOCK,
        shared_bytes: 0,
    }
}

impl Fusibility {
    /// Describes the built-in kernel.
    pub(crate) fn of_transfers() -> Self {
        Self {
            can_wait: None,
            is_understood: true,
            horizontal: Ok(()),
            persistent: Ok(Warps::Any),
            cooperates: false,
            argument_bytes: 32,
            static_shared_bytes: 0,
            registers: 20,
            instructions: 60,
            effort: Effort::UNKNOWN,
        }
    }
}
