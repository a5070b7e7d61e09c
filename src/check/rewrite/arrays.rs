//! Follows what the shared arrays of a kernel of one block hold.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::threads::Fault;
use crate::check::arena::{Written, reads_only_own_writes};
use crate::graph::{Access, Base, Graph, Recipe, Route, Step, Task};

/// `steps` are the recorded tasks of the fused `task`, each with what the recipe says of it.
pub(super) fn check(
    graph: &Graph,
    task: &Task,
    recipe: &Recipe,
    steps: &[(u32, &Step)],
) -> Result<(), Fault> {
    let recorded = graph.recorded();
    // Each buffer has its base, the bytes that are reached from there, and a task that does so.
    let mut buffers = FxHashMap::<u32, (Base, Range<usize>, u32)>::default();
    let (mut tenants, mut last_uses, mut stage) = (FxHashMap::default(), FxHashMap::default(), 0);
    for &(member, step) in steps {
        stage += usize::from(step.opens.is_some());
        let own = &recorded.tasks[member as usize];
        for (access, base) in recorded.accesses_of(own).iter().zip(&step.bases) {
            let Some(base) = *base else { continue };
            let (first, bytes, _) =
                buffers.entry(access.buffer).or_insert((base, access.range(), member));
            *bytes = bytes.start.min(access.start)..bytes.end.max(access.end);
            if *first != base {
                return Err((member, "finds a buffer in another place than where it was left"));
            }
        }
        for (access, route) in super::threads::accesses_of_maps(recorded, own).zip(&step.routes) {
            let Some(&(Base::Array(array), ..)) = buffers.get(&access.buffer) else { continue };
            if *route == Route::Memory {
                let (tenant, since) =
                    tenants.insert(array, (access.buffer, stage)).unwrap_or((access.buffer, 0));
                let is_back = last_uses.insert(access.buffer, stage).is_some();
                if tenant != access.buffer
                    && (is_back || since == stage || recipe.arrays[array].home.is_some())
                {
                    return Err((member, "takes a shared array that holds another buffer"));
                }
            }
        }
    }
    for (buffer, (base, bytes, member)) in buffers {
        let Base::Array(array) = base else { continue };
        let (array, storage) = (recipe.arrays[array], &recorded.buffers[buffer as usize]);
        if array.len * storage.description.element_size != bytes.len() {
            return Err((member, "has a shared array of another length than its buffer's range"));
        }
        let is_written = |it: &&Access| {
            it.writes() && !it.is_empty() && graph.buffers[it.buffer as usize].id == storage.id
        };
        let mut written = Written::default();
        graph.accesses_of(task).iter().filter(is_written).for_each(|it| written.add(it.region()));
        if array.home.is_some() && !written.covers(bytes.clone().into()) {
            return Err((
                member,
                "has its shared array stored over bytes that its fused task does not write",
            ));
        }
        let is_overwritten = || {
            let members = Vec::from_iter(steps.iter().map(|it| it.0));
            reads_only_own_writes(recorded, &members, &|it| it.id == storage.id).is_ok_and(
                |mut all| all.get_mut(&buffer).is_some_and(|it| it.covers(bytes.clone().into())),
            )
        };
        if array.home.is_some() && !array.is_loaded && (recipe.flag.is_some() || !is_overwritten())
        {
            return Err((member, "needs what its shared array is never loaded with"));
        }
    }
    Ok(())
}
