//! A task, and the checksum. A kernel's integers wrap, so the order of these sums does not matter.

use kernweave::prelude::*;

/// Computes one task's value, in one block.
///
/// `parents` is a table: it takes any number of slices, and the task depends on each.
#[kernel(block = 32)]
pub fn evaluate(block: Block, position: u32, parents: &[&[u32]], value: Out<u32>) {
    let of_parents = block.sum(|t| {
        (t.local()..parents.len()).step_by(block.size()).map(|k| parents[k][0]).sum::<u32>()
    });
    value[0] = position + 31 * of_parents;
}

/// Adds the values to `total`.
#[kernel]
pub fn add_up(at: Thread, values: &[u32], total: &mut [u32]) {
    let i = at.index();
    if i < values.len() {
        total.atomic_add(0, values[i]);
    }
}
