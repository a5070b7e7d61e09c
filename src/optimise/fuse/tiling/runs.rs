//! Finds the runs of consecutive tasks that lie on one grid, and of which any may share a tiled kernel.

use std::ops::Range;
use std::rc::Rc;

use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::Untiled;
use super::areas::Areas;
use super::placing::{Placed, Places, place};
use super::survey::{Outcome, Traced};
use crate::__kernel::stencil::AccessKind;
use crate::graph::Graph;
use crate::optimise::fuse::obstacle::Argument;

pub(super) struct Run {
    pub grid: usize,
    pub first_task: usize,
    pub tasks: Vec<Rc<Placed>>,
}

/// What a run does with an area. A window can hold it only if all that is done by fields.
#[derive(Clone, Default)]
struct Usage {
    is_read: bool,
    gathered_by: Option<Argument>,
    has_written_field: bool,
    /// No two tasks may write one element, since nothing would order them.
    outputs: RangeSet<i64>,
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
        let layouts = written.filter_map(|it| areas.all[places[it.0]?.0].layout.as_ref());
        let Some(layout) =
            layouts.max_by_key(|it| it.cells.count()).filter(|it| it.cells.count() >= min_cells)
        else {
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
            let mut outputs = Vec::<(usize, Range<i64>)>::new();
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
                usage.gathered_by = usage
                    .gathered_by
                    .or((!used.writes && used.field.is_none()).then_some(argument));
                usage.has_written_field |= used.writes && !is_output;
                let has_output =
                    is_output || !usage.outputs.is_empty() || outputs.iter().any(|it| it.0 == area);
                if (usage.has_written_field && usage.gathered_by.is_some())
                    || (has_output && (usage.is_read || usage.has_written_field))
                    || (is_output && usage.outputs.overlaps(&elements))
                {
                    return Err(Untiled::Unbounded(usage.gathered_by.unwrap_or(argument)));
                }
                outputs.extend(is_output.then_some((area, elements)));
            }
            outputs.into_iter().for_each(|(area, elements)| {
                self.usage.entry(area).or_default().outputs.insert(elements)
            });
        }
        Ok(placed)
    }
}
