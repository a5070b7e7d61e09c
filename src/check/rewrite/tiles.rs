//! Follows the fields of tiled kernels: through their windows, and from one launch to the next.
//!
//! The optimiser follows intervals back from a tile, and traces kernels on boxes of threads. This marks stale cells
//! forward from a window's rim, and holds single threads against their access maps.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::threads::{Fault, elements, launched_threads};
use crate::graph::tiling::{ArrayAccess, CellRoute, Form, Port, Statement, Tiling};
use crate::graph::{Graph, Recipe, Step};

/// A recorded buffer's number, and where in that each cell lies.
type Field = (u32, Form);

/// A statement, with its task.
type Placed<'a> = (u32, &'a Statement);

/// So many tiles at each end of an axis are looked at, and one in the middle.
const TILES_AT_AN_END: i64 = 3;

/// The fields that are not at home, each with the id of its twin, a task that has left it there, and its first element.
#[derive(Default)]
pub(super) struct Twins(FxHashMap<Field, (u64, u32, i64)>);

fn accesses(statement: &Statement) -> impl Iterator<Item = &ArrayAccess> + Clone {
    statement
        .routes
        .iter()
        .filter_map(|it| if let CellRoute::Array(it) = it { Some(it) } else { None })
}

fn is_store(access: &ArrayAccess) -> bool {
    access.distances[0].is_empty()
}

fn distance(access: &ArrayAccess, axis: usize, cell: i64) -> Option<i64> {
    access.distances[axis].iter().find(|it| it.0.contains(&cell)).map(|it| it.1)
}

fn field(recorded: &Graph, member: u32, access: &ArrayAccess) -> Field {
    let own = recorded.accesses_of(&recorded.tasks[member as usize])[access.access];
    let start = own.start / recorded.buffers[own.buffer as usize].description.element_size;
    (own.buffer, Form { start: access.element.start + start as i64, ..access.element })
}

fn statements<'a>(steps: &[(u32, &'a Step)]) -> Vec<Placed<'a>> {
    steps
        .iter()
        .flat_map(|&(member, step)| {
            step.stencil.iter().flat_map(|it| &it.statements).map(move |it| (member, it))
        })
        .collect()
}

/// Checks what holds for all tasks with this recipe alike.
pub(super) fn check(
    recorded: &Graph,
    tiling: &Tiling,
    steps: &[(u32, &Step)],
) -> Result<(), Fault> {
    let statements = statements(steps);
    for axis in 0..tiling.grid.axes {
        let count = tiling.blocks()[axis];
        let tiles = (0..TILES_AT_AN_END).chain([count / 2]).chain(count - TILES_AT_AN_END..count);
        BTreeSet::from_iter(tiles).range(0..count).try_for_each(|&tile| {
            keeps_its_tile_fresh(recorded, tiling, &statements, axis, tile)
        })?;
    }
    statements.iter().try_for_each(|&it| follows_its_maps(recorded, tiling, it))
}

fn keeps_its_tile_fresh(
    recorded: &Graph,
    tiling: &Tiling,
    statements: &[Placed<'_>],
    axis: usize,
    tile: i64,
) -> Result<(), Fault> {
    let (size, len, before) = (tiling.grid.size[axis], tiling.window()[axis], tiling.halo[axis][0]);
    let origin = tile * tiling.tile()[axis] - before;
    let own = before..(before + tiling.tile()[axis]).min(size - origin);
    // Each field has the places in the window that are stale, and a task that has made one of the tile's so.
    let mut stale = FxHashMap::<Field, (Vec<bool>, Option<u32>)>::default();
    for &(member, statement) in statements {
        let loads = Vec::from_iter(
            accesses(statement).map(|it| (it, stale.get(&field(recorded, member, it)))),
        );
        let spoilt = Vec::from_iter((0..len).filter(|place| {
            let cell = if tiling.grid.is_periodic[axis] {
                (origin + place).rem_euclid(size)
            } else {
                origin + place
            };
            let mut sources = loads
                .iter()
                .filter_map(|&(load, stale)| Some((place + distance(load, axis, cell)?, stale)));
            sources.any(|(from, stale)| {
                !(0..len).contains(&from) || stale.is_some_and(|it| it.0[from as usize])
            })
        }));
        let spoils_tile = spoilt.iter().any(|it| own.contains(it));
        if spoils_tile && statement.routes.contains(&CellRoute::Output) {
            return Err((member, "stores a result that its halo is too narrow for"));
        }
        for store in accesses(statement).filter(|it| is_store(it)) {
            let (places, culprit) = stale
                .entry(field(recorded, member, store))
                .or_insert_with(|| (vec![false; len as usize], None));
            spoilt.iter().for_each(|&it| places[it as usize] = true);
            *culprit = culprit.or(spoils_tile.then_some(member));
        }
    }
    let tenants = tenants(recorded, statements)?;
    let culprit = tiling.stores.iter().find_map(|it| stale.get(&tenants[&it.array][1])?.1);
    culprit.map_or(Ok(()), |it| Err((it, "needs cells from beyond its halo")))
}

/// Gives the first and the last field of each array.
fn tenants(
    recorded: &Graph,
    statements: &[Placed<'_>],
) -> Result<FxHashMap<usize, [Field; 2]>, Fault> {
    let (mut tenants, mut arrays) =
        (FxHashMap::<usize, [Field; 2]>::default(), FxHashMap::default());
    for (member, access) in
        statements.iter().flat_map(|&(member, it)| accesses(it).map(move |it| (member, it)))
    {
        let field = field(recorded, member, access);
        let last =
            std::mem::replace(&mut tenants.entry(access.array).or_insert([field; 2])[1], field);
        let before = arrays.insert(field, access.array);
        if before.is_some_and(|it| it != access.array)
            || (last != field && (before.is_some() || !is_store(access)))
        {
            return Err((member, "finds a field in another array than where it was left"));
        }
    }
    Ok(tenants)
}

/// Looks at the threads of the statement's corners and of its centre.
fn follows_its_maps(
    recorded: &Graph,
    tiling: &Tiling,
    (member, statement): Placed<'_>,
) -> Result<(), Fault> {
    let last = [0, 1, 2].map(|it| (statement.cells.size()[it] - 1) / statement.steps[it]);
    let corners = (0..8).map(|corner| [0, 1, 2].map(|it| last[it] * (corner >> it & 1)));
    for place in BTreeSet::from_iter(corners.chain([last.map(|it| it / 2)])) {
        let (position, cell) = (
            statement.thread.map(|it| i128::from(it.at(place))),
            [0, 1, 2].map(|it| statement.cells.0[it].start + place[it] * statement.steps[it]),
        );
        let launched = launched_threads(recorded, &recorded.tasks[member as usize]);
        if !(0..3).all(|it| (0..launched[it] as i128).contains(&position[it])) {
            return Err((member, "runs a thread that it does not launch"));
        }
        for access in accesses(statement).filter(|it| {
            is_store(it) || (0..3).all(|axis| distance(it, axis, cell[axis]).is_some())
        }) {
            let reached = [0, 1, 2].map(|it| {
                (cell[it] + distance(access, it, cell[it]).unwrap_or(0))
                    .rem_euclid(tiling.grid.size[it])
            });
            let claimed = field(recorded, member, access).1.at(reached).into();
            let mapped = elements(
                recorded,
                &recorded.tasks[member as usize],
                position,
                (access.access, is_store(access)),
            );
            if mapped.is_some_and(|it| !it.contains(&claimed)) {
                return Err((member, "reaches another element than the cell that stands for it"));
            }
        }
    }
    Ok(())
}

impl Twins {
    /// Follows the `number`th task of the fused graph. Those before it have been followed.
    pub fn follow(
        &mut self,
        graph: &Graph,
        number: usize,
        recipe: Option<&Recipe>,
    ) -> Result<(), Fault> {
        let (recorded, task, members) =
            (graph.recorded(), &graph.tasks[number], graph.members(number));
        let steps =
            Vec::from_iter(members.iter().copied().zip(recipe.iter().flat_map(|it| it.unrolled())));
        let statements = statements(&steps);
        for &member in members.iter().filter(|_| !self.0.is_empty()) {
            let held = statements
                .iter()
                .filter(|it| it.0 == member)
                .flat_map(|it| accesses(it.1))
                .map(|it| it.access);
            let (held, own) = (BTreeSet::from_iter(held), &recorded.tasks[member as usize]);
            let is_direct = |position: usize| {
                statements.is_empty()
                    || (!held.contains(&position)
                        && steps.iter().any(|it| it.0 == member && it.1.bases[position].is_some()))
            };
            for (_, access) in recorded
                .accesses_of(own)
                .iter()
                .enumerate()
                .filter(|it| !it.1.is_empty() && is_direct(it.0))
            {
                let size = recorded.buffers[access.buffer as usize].description.element_size as i64;
                if self.0.iter().any(|(field, it)| {
                    field.0 == access.buffer
                        && (access.start as i64..access.end as i64).contains(&(it.2 * size))
                }) {
                    return Err((member, "uses a field that has not come back from its twin"));
                }
            }
        }
        let Some(tiling) = recipe.and_then(|it| it.tiling.as_ref()) else { return Ok(()) };
        let tenants = tenants(recorded, &statements)?;
        let twin = |port: &Port, field: Field| {
            Some(graph.buffers[graph.accesses_of(task)[port.pointer].buffer as usize].id)
                .filter(|&it| it != recorded.buffers[field.0 as usize].id)
        };
        for port in &tiling.loads {
            let field = tenants[&port.array][0];
            if twin(port, field) != self.0.get(&field).map(|it| it.0) {
                return Err((
                    members[0],
                    "loads a field from another place than where it was left",
                ));
            }
        }
        for port in &tiling.stores {
            let field = tenants[&port.array][1];
            self.0.remove(&field);
            self.0.extend(
                twin(port, field)
                    .map(|it| (field, (it, members[0], field.1.at(port.cells.first())))),
            );
        }
        Ok(())
    }

    /// Only scratch may end the graph in a twin.
    pub fn finish(self, recorded: &Graph) -> Result<(), Fault> {
        let away = self.0.into_iter().find(|it| !recorded.buffers[it.0.0 as usize].is_scratch());
        away.map_or(Ok(()), |(_, (_, member, _))| Err((member, "leaves a field in its twin")))
    }
}
