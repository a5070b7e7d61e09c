//! Turns a launch into a recipe, and the arguments of the task that runs it.

use super::Context;
use super::depth::Launch;
use super::twins::{Place, Transfers};
use crate::graph::tiling::Port;
use crate::graph::{Access, Geometry, Mode, Recipe, ThreadMap};
use crate::optimise::fuse::lowering::{Lowered, summarise};

/// `twin` gives the number of the buffer that is a twin of an area.
pub(super) fn lower(
    context: &Context<'_>,
    Launch { draft, mut tiling }: Launch<'_>,
    transfers: &[Transfers],
    mut twin: impl FnMut(usize, usize) -> u32,
) -> Lowered {
    let Context { graph, areas, .. } = *context;
    let mut whole = |(area, place): (usize, Place), mode| {
        let own = &areas.all[area];
        let [start, end] =
            [own.range.start, own.range.end].map(|it| it as usize * own.element_size);
        match place {
            Place::Home => Access::of_range(own.buffer, mode, start..end),
            Place::Twin(number) => Access::of_range(twin(area, number), mode, 0..end - start),
        }
    };
    let (mut pointers, mut declared) = (Vec::new(), Vec::new());
    for task in draft.tasks.clone() {
        let accesses = graph.accesses_of(&graph.tasks[task]).iter().zip(areas.of_task(graph, task));
        declared.extend(
            accesses
                .filter(|it| {
                    it.1.is_some_and(|it| draft.fields.iter().all(|field| field.area != it.0))
                })
                .map(|it| *it.0),
        );
    }
    for (side, ports) in [&mut tiling.loads, &mut tiling.stores].into_iter().enumerate() {
        for (field, transfer) in draft
            .fields
            .iter()
            .zip(transfers)
            .filter_map(|(field, it)| Some((field, it[side].clone()?)))
        {
            let (area, key) = (&areas.all[field.area], (field.area, transfer.place));
            let layout = area.layout.as_ref().expect("a field has one");
            let pointer = draft.pointers.len()
                + pointers
                    .iter()
                    .position(|it| *it == key)
                    .unwrap_or_else(|| (pointers.len(), pointers.push(key)).0);
            let at_home = |cells, mode| area.region(field.part, cells).access(area.buffer, mode);
            match (transfer.place, side) {
                // What a failure has left in cells that are overwritten first is no reason to refuse the launch.
                (Place::Home, 0) => declared.extend(
                    transfer
                        .cells
                        .without([&transfer.except])
                        .iter()
                        .map(|it| at_home(it, Mode::READ)),
                ),
                (Place::Home, _) => {
                    let is_sibling =
                        |part: i64| part / layout.components() == field.part / layout.components();
                    let stored = draft
                        .fields
                        .iter()
                        .zip(transfers)
                        .filter(|it| it.0.area == field.area && is_sibling(it.0.part));
                    let count = stored
                        .filter(|it| {
                            it.1[1].as_ref().is_some_and(|it| {
                                it.place == Place::Home && it.cells == transfer.cells
                            })
                        })
                        .count();
                    declared.push(at_home(
                        &transfer.cells,
                        if count as i64 == layout.components() { Mode::WRITE } else { Mode::all() },
                    ));
                }
                _ => declared.push(whole(key, [Mode::READ, Mode::all()][side])),
            }
            ports.push(Port {
                array: field.array,
                pointer,
                element: layout.element(field.part),
                cells: transfer.cells,
                except: transfer.except,
            });
        }
    }
    let direct = draft
        .pointers
        .iter()
        .map(|&(buffer, start)| Access::of_range(buffer, Mode::READ, start..start));
    let pointers =
        Vec::from_iter(direct.chain(pointers.into_iter().map(|it| whole(it, Mode::READ))));
    let block = [tiling.shape.thread_count() as u32, 1, 1];
    let geometry = Geometry { grid: tiling.blocks().map(|it| it as u32), block, shared_bytes: 0 };
    let recipe = Recipe {
        thread_map: ThreadMap { block, axes: 1, ..ThreadMap::default() },
        pointer_count: pointers.len(),
        word_count: draft.words.count,
        repeats: draft.repeats,
        tiling: Some(Box::new(tiling)),
        ..Recipe::default()
    };
    Lowered { recipe, geometry, accesses: summarise(&pointers, declared), words: draft.words }
}
