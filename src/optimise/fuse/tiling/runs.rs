//! Finds the runs of consecutive tasks that lie on one grid, and of which any may share a tiled kernel.

use std::rc::Rc;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use super::Untiled;
use super::areas::Areas;
use super::placing::{Placed, Places, place};
use super::survey::{Outcome, Traced};
use crate::__kernel::stencil::AccessKind;
use crate::graph::Graph;

pub(super) struct Run {
    pub grid: usize,
    pub first_task: usize,
    pub tasks: Vec<Rc<Placed>>,
}

/// What a run does with an area. A window can hold it only if all that is done by fields.
#[derive(Clone, Default)]
struct Usage {
    is_read: bool,
    /// A load that needs the area in memory has left its reason here.
    needs_memory: Option<Untiled>,
    has_written_field: bool,
    /// Nothing orders two writers of one element, unless they are of one kind that needs no order.
    outputs: RangeMap<i64, Option<Writer>>,
}

#[derive(Clone, PartialEq)]
enum Writer {
    /// Atomics of one kind give the same in any order, or else promise nothing.
    Atomic(AccessKind),
    /// One thread runs all statements of this one cell, in their order.
    Cell([i64; 3]),
}

struct Search<'a> {
    graph: &'a Graph,
    areas: &'a Areas,
    placed: FxHashMap<(*const Traced, usize, Places), Result<Rc<Placed>, Untiled>>,
    usage: FxHashMap<usize, Usage>,
}

/// Also gives the tasks at which runs end, or which none can hold, each with the reason.
pub(super) fn find(
    graph: &Graph,
    traces: &[Outcome<Rc<Traced>>],
    areas: &Areas,
    min_cells: i64,
) -> (Vec<Run>, Vec<(u32, Untiled)>) {
    let (mut search, mut runs, mut reasons) = (
        Search { graph, areas, placed: <_>::default(), usage: <_>::default() },
        Vec::<Run>::new(),
        Vec::new(),
    );
    for (task, traced) in traces.iter().enumerate() {
        let traced = match traced {
            Ok(traced) => traced,
            Err(reason) => {
                // Long loops are common, and worth a word only beside stencils.
                let is_near = |it: &Run| {
                    it.first_task + it.tasks.len() == task
                        && it.tasks.iter().any(|it| it.is_stencil())
                };
                let reason =
                    reason.filter(|&it| it != Untiled::LongLoop || runs.last().is_none_or(is_near));
                reasons.extend(reason.map(|it| (task as u32, it)));
                continue;
            }
        };
        if let Some(run) = runs.last_mut().filter(|it| it.first_task + it.tasks.len() == task) {
            match search.admit(task, traced, run.grid) {
                Ok(placed) => {
                    run.tasks.push(placed);
                    continue;
                }
                Err(reason) => {
                    reasons.extend((reason != Untiled::OffGrid).then_some((task as u32, reason)))
                }
            }
        }
        let places = Vec::from_iter(areas.of_task(graph, task));
        let written = (0..traced.code.access_count())
            .map(|it| traced.code.access(it))
            .filter(|it| it.1 != AccessKind::Load);
        let written = Vec::from_iter(written.filter_map(|it| Some(&areas.all[places[it.0]?.0])));
        let layouts = written.iter().filter_map(|it| it.layout.as_ref());
        let Some(layout) =
            layouts.max_by_key(|it| it.cells.count()).filter(|it| it.cells.count() >= min_cells)
        else {
            let is_large = written
                .iter()
                .any(|it| it.layout.is_none() && it.range.end - it.range.start >= min_cells);
            let ends_a_run = runs.last().is_some_and(|it| it.first_task + it.tasks.len() == task);
            let is_explained = reasons.last().is_some_and(|it| it.0 == task as u32);
            reasons.extend(
                ((is_large || ends_a_run) && !is_explained)
                    .then_some((task as u32, Untiled::OffGrid)),
            );
            continue;
        };
        search.usage.clear();
        match search.admit(task, traced, layout.grid) {
            Ok(placed) => {
                runs.push(Run { grid: layout.grid, first_task: task, tasks: vec![placed] })
            }
            Err(reason) => reasons.push((task as u32, reason)),
        }
    }
    reasons.dedup();
    (runs, reasons)
}

impl Search<'_> {
    /// After an error the usage is no longer the run's.
    fn admit(
        &mut self,
        task: usize,
        traced: &Rc<Traced>,
        grid: usize,
    ) -> Result<Rc<Placed>, Untiled> {
        let places = Vec::from_iter(self.areas.of_task(self.graph, task));
        let on_grid = places.iter().map(|it| {
            it.and_then(|(area, offset)| {
                Some((self.areas.all[area].layout.clone().filter(|it| it.grid == grid)?, offset))
            })
        });
        let placed = self.placed.entry((Rc::as_ptr(traced), grid, on_grid.collect()));
        let placed = placed
            .or_insert_with_key(|key| place(traced, &key.2, self.areas.grids[grid].1).map(Rc::new))
            .clone()?;
        for piece in &placed.pieces {
            let (cells, mut outputs) = (&piece.statement.cells, Vec::<(usize, _, _)>::new());
            for used in &piece.uses {
                let Some((area, offset)) = places[used.access] else { continue };
                let usage = self.usage.entry(area).or_default();
                let elements = used
                    .elements
                    .clone()
                    .map_or(i64::MIN..i64::MAX, |it| it.start + offset..it.end + offset);
                let is_output = used.writes && used.field.is_none();
                usage.is_read |= !used.writes;
                let argument = (task as u32, used.access);
                if !used.writes && used.field.is_none() {
                    usage.needs_memory.get_or_insert(if used.is_critical {
                        Untiled::Critical(argument)
                    } else {
                        Untiled::Unbounded(argument)
                    });
                }
                usage.has_written_field |= used.writes && !is_output;
                let has_output =
                    is_output || !usage.outputs.is_empty() || outputs.iter().any(|it| it.0 == area);
                let writer = match used.kind {
                    AccessKind::Atomic(_) => Some(Writer::Atomic(used.kind)),
                    _ => (cells.count() == 1).then(|| Writer::Cell(cells.first())),
                };
                let has_rival = is_output
                    && usage
                        .outputs
                        .overlapping(&elements)
                        .any(|it| writer.is_none() || *it.1 != writer);
                if let Some(reason) = usage.needs_memory.filter(|_| usage.has_written_field) {
                    return Err(reason);
                } else if has_rival || (has_output && (usage.is_read || usage.has_written_field)) {
                    return Err(Untiled::Output(argument));
                }
                outputs.extend(is_output.then_some((area, elements, writer)));
            }
            outputs.into_iter().for_each(|(area, elements, writer)| {
                self.usage.entry(area).or_default().outputs.insert(elements, writer)
            });
        }
        Ok(placed)
    }
}
