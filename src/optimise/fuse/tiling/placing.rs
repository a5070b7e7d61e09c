//! Lays a task's threads over the cells of a grid, so that each runs where the cell that it stores is held.

use std::ops::Range;
use std::rc::Rc;

use super::Untiled;
use super::areas::{Layout, around, image, span};
use super::survey::Traced;
use crate::__kernel::stencil::{AccessKind, Case, Slice, Trace, Walk};
use crate::graph::Cells;
use crate::graph::tiling::{CellRoute, Distances, Form, MAX_DISTANCE, Statement};

const MAX_STATEMENTS: usize = 64;
/// A thread may stand for so many cells along an axis.
const MAX_STEP: i64 = 4;

/// A task on one grid. It serves all tasks that differ only in their buffers.
pub(super) struct Placed {
    pub traced: Rc<Traced>,
    pub pieces: Vec<Piece>,
    /// It knows of no edge of the grid within these cells.
    pub interior: Cells,
}

pub(super) struct Piece {
    /// Its routes are left to the launch.
    pub statement: Statement,
    pub slice: Slice,
    pub uses: Vec<Use>,
}

pub(super) struct Use {
    pub number: usize,
    /// This is the buffer's position among the task's accesses.
    pub access: usize,
    pub writes: bool,
    pub kind: AccessKind,
    /// A check or a loop depends on what it loads.
    pub is_critical: bool,
    /// It is missing where the area is on another grid, or must not be held in a window for this access.
    pub field: Option<FieldUse>,
    /// It stays within these elements of the task's access, if that is known.
    pub elements: Option<Range<i64>>,
}

pub(super) struct FieldUse {
    pub part: i64,
    pub distances: [Distances; 3],
    /// It goes round the grid's end along these axes.
    pub wraps: [bool; 3],
    pub reached: Cells,
    pub overwritten: Cells,
}

/// Each of a task's accesses has its layout here if it is on the grid, and the element of its area at which it begins.
pub(super) type Places = Vec<Option<(Layout, i64)>>;

/// The stores of one statement, each with the cases in which it is the statement's.
struct Anchor {
    walk: usize,
    cell: [Form; 3],
    threads: Cells,
    stores: Vec<(usize, usize)>,
}

struct Placing<'a> {
    traced: &'a Traced,
    trace: &'a Trace,
    places: &'a Places,
    size: [i64; 3],
}

pub(super) fn place(
    traced: &Rc<Traced>,
    places: &Places,
    size: [i64; 3],
) -> Result<Placed, Untiled> {
    let retraced = walks_of_flat(traced, places)
        .map(|it| traced.retrace(it))
        .transpose()
        .map_err(Untiled::Untraced)?;
    let placing =
        Placing { traced, trace: retraced.as_ref().unwrap_or(&traced.trace), places, size };
    let anchors = placing.anchors().ok_or(Untiled::OffGrid)?;
    let interior = placing.interior(&anchors);
    let pieces = anchors
        .iter()
        .map(|it| placing.piece(it, &interior))
        .collect::<Option<Vec<_>>>()
        .ok_or(Untiled::OffGrid)?;
    // Statements run one after another, and each repeats the loads that it needs.
    for (place, first) in pieces.iter().enumerate() {
        for (a, b) in first
            .uses
            .iter()
            .flat_map(|a| pieces[place + 1..].iter().flat_map(|it| &it.uses).map(move |b| (a, b)))
        {
            if a.number > b.number && (a.writes || b.writes) && a.meets(b) {
                return Err(Untiled::OutOfOrder);
            }
        }
    }
    Ok(Placed { traced: traced.clone(), pieces, interior })
}

/// Counts the threads of a flat launch by the cells that they reach, if they go through rows or components.
fn walks_of_flat(traced: &Traced, places: &Places) -> Option<Vec<Walk>> {
    (traced.trace.walks[0].size[1..] == [1, 1]).then_some(())?;
    let mut accesses = Vec::from_iter(0..traced.code.access_count());
    accesses.sort_by_key(|&it| traced.code.access(it).1 == AccessKind::Load);
    accesses.into_iter().find_map(|access| {
        let (layout, offset) = places[traced.code.access(access).0].as_ref()?;
        let case = traced
            .trace
            .cases
            .iter()
            .filter(|it| it.reaches[access].is_some())
            .max_by_key(|it| it.threads.count())?;
        let element = case.reaches[access]?.element.filter(|it| it.factors[0] == 1)?;
        (case.threads.count() > layout.row_len() || layout.components() > 1).then_some(())?;
        let walk = |part: i64| {
            let cells = layout.element(part);
            let number =
                Form { start: cells.at(layout.cells.first()) - offset - element.start, ..cells };
            Walk { size: layout.cells.size(), thread: [number, Form::default(), Form::default()] }
        };
        let walks = Vec::from_iter((0..layout.parts()).map(walk));
        // Threads that no walk counts must have nothing to do.
        let numbers =
            walks.iter().map(|it| span(&it.thread[0], &Cells::of_size(it.size))).reduce(around)?;
        let is_counted = |case: &Case| {
            !is_active(traced, case)
                || (numbers.start <= case.threads.0[0].start
                    && case.threads.0[0].end <= numbers.end)
        };
        (numbers.end - numbers.start == layout.parts() * layout.cells.count()
            && traced.trace.cases.iter().all(is_counted))
        .then_some(walks)
    })
}

fn is_active(traced: &Traced, case: &Case) -> bool {
    case.may_fail
        || (0..case.reaches.len())
            .any(|it| case.reaches[it].is_some() && traced.code.access(it).1 != AccessKind::Load)
}

impl Placed {
    /// Whether any of its threads reads another cell than its own.
    pub fn is_stencil(&self) -> bool {
        let fields = self.pieces.iter().flat_map(|it| &it.uses).flat_map(|it| &it.field);
        fields.flat_map(|it| it.distances.iter().flatten()).any(|it| it.1 != 0)
    }
}

impl Use {
    fn meets(&self, other: &Self) -> bool {
        let fields = self.field.as_ref().zip(other.field.as_ref());
        self.access == other.access
            && fields.is_none_or(|(a, b)| a.part == b.part && a.reached.meets(&b.reached))
    }
}

impl Anchor {
    fn agrees(&self, case: &Case, cell: &[Form; 3]) -> bool {
        self.walk == case.walk
            && (0..3)
                .all(|it| span(&difference(&cell[it], &self.cell[it]), &case.threads) == (0..1))
    }
}

fn difference(a: &Form, b: &Form) -> Form {
    Form { start: a.start - b.start, factors: [0, 1, 2].map(|it| a.factors[it] - b.factors[it]) }
}

impl Placing<'_> {
    /// Gives the cases that make an access, from the largest on.
    fn cases_of(&self, access: usize) -> Vec<(usize, &Case)> {
        let mut cases = Vec::from_iter(
            self.trace.cases.iter().enumerate().filter(|it| it.1.reaches[access].is_some()),
        );
        cases.sort_by_key(|it| -it.1.threads.count());
        cases
    }

    fn locate(&self, access: usize, case: &Case, threads: &Cells) -> Option<(i64, [Form; 3])> {
        let (layout, offset) = self.places[self.traced.code.access(access).0].as_ref()?;
        let element = case.reaches[access]?.element?;
        layout.locate(Form { start: element.start + offset, ..element }, threads)
    }

    /// A flat launch may begin or end within a row, and then a box around its threads has others too.
    fn is_launched(&self, walk: usize, threads: &Cells) -> bool {
        Cells::of_size(self.traced.extent).contains(&image(&self.trace.walks[walk].thread, threads))
    }

    fn anchors(&self) -> Option<Vec<Anchor>> {
        let (code, mut anchors, mut outputs) =
            (&self.traced.code, Vec::<Anchor>::new(), Vec::new());
        for store in (0..code.access_count()).filter(|&it| code.access(it).1 != AccessKind::Load) {
            let cases = self.cases_of(store);
            let cells = cases.iter().map(|it| {
                self.locate(store, it.1, &it.1.threads)
                    .filter(|_| code.access(store).1 == AccessKind::Store)
            });
            let Some(cells) = cells.collect::<Option<Vec<_>>>() else {
                outputs.extend(cases.into_iter().map(|it| (store, it.0)));
                continue;
            };
            for ((number, case), (_, cell)) in cases.into_iter().zip(cells) {
                let place = anchors
                    .iter()
                    .position(|it| {
                        it.agrees(case, &cell)
                            && self.is_launched(it.walk, &it.threads.hull(&case.threads))
                    })
                    .unwrap_or(anchors.len());
                anchors.extend((place == anchors.len()).then(|| Anchor {
                    walk: case.walk,
                    cell,
                    threads: Cells::default(),
                    stores: Vec::new(),
                }));
                anchors[place].threads = anchors[place].threads.hull(&case.threads);
                anchors[place].stores.push((store, number));
                (anchors.len() <= MAX_STATEMENTS).then_some(())?;
            }
        }
        let holds = |anchor: &Anchor, case: &Case| {
            anchor.walk == case.walk && anchor.threads.contains(&case.threads)
        };
        if let Some(anchor) = anchors
            .iter_mut()
            .find(|anchor| outputs.iter().all(|it| holds(anchor, &self.trace.cases[it.1])))
        {
            anchor.stores.extend(outputs);
        } else {
            anchors.push(self.anchor_of_outputs(outputs)?);
        }
        let mut failing = self.trace.cases.iter().filter(|it| it.may_fail);
        failing.all(|case| anchors.iter().any(|it| holds(it, case))).then_some(anchors)
    }

    /// Threads that store nothing on the grid run where they load something.
    fn anchor_of_outputs(&self, stores: Vec<(usize, usize)>) -> Option<Anchor> {
        let cases = || stores.iter().map(|it| &self.trace.cases[it.1]);
        let (largest, threads) = (
            cases().max_by_key(|it| it.threads.count())?,
            cases().fold(Cells::default(), |all, it| all.hull(&it.threads)),
        );
        (cases().all(|it| it.walk == largest.walk) && self.is_launched(largest.walk, &threads))
            .then_some(())?;
        let cells = (0..largest.reaches.len())
            .filter_map(|it| Some(self.locate(it, largest, &largest.threads)?.1));
        let cells = Vec::from_iter(
            cells.filter(|it| Cells::of_size(self.size).contains(&image(it, &threads))),
        );
        Some(Anchor { walk: largest.walk, cell: *cells.get(cells.len() / 2)?, threads, stores })
    }

    /// Gives each case that the statement runs, and those of its threads.
    fn cases_within<'a>(
        &'a self,
        anchor: &'a Anchor,
    ) -> impl Iterator<Item = (usize, &'a Case, Cells)> {
        let cases = self.trace.cases.iter().enumerate().filter(|it| it.1.walk == anchor.walk);
        cases
            .map(|(number, case)| (number, case, case.threads.common(&anchor.threads)))
            .filter(|it| !it.2.is_empty())
    }

    fn interior(&self, anchors: &[Anchor]) -> Cells {
        let mut interior = Cells::of_size(self.size);
        for cells in anchors
            .iter()
            .flat_map(|anchor| self.cases_within(anchor).map(|it| image(&anchor.cell, &it.2)))
        {
            for ((range, own), size) in interior.0.iter_mut().zip(cells.0).zip(self.size) {
                let margin = (size / 4).min(2 * MAX_DISTANCE);
                for edge in [own.start, own.end] {
                    range.start = range.start.max(if edge <= margin { edge } else { 0 });
                    range.end = range.end.min(if edge >= size - margin { edge } else { size });
                }
            }
        }
        interior
    }

    fn piece(&self, anchor: &Anchor, interior: &Cells) -> Option<Piece> {
        let (code, cells) = (&self.traced.code, image(&anchor.cell, &anchor.threads));
        let (walk, mut steps) = (&self.trace.walks[anchor.walk], [1; 3]);
        let mut thread =
            walk.thread.map(|it| Form { start: it.at(anchor.threads.first()), factors: [0; 3] });
        for along in (0..3).filter(|&it| anchor.threads.size()[it] > 1) {
            let axis =
                (0..3).find(|&it| (1..=MAX_STEP).contains(&anchor.cell[it].factors[along]))?;
            steps[axis] = anchor.cell[axis].factors[along];
            (0..3).for_each(|it| thread[it].factors[axis] = walk.thread[it].factors[along]);
        }
        Cells::of_size(self.size).contains(&cells).then_some(())?;
        let stores = Vec::from_iter(anchor.stores.iter().map(|it| it.0));
        // A store cannot be switched off for some of the statement's threads.
        for (number, case, _) in self.cases_within(anchor) {
            stores
                .iter()
                .all(|&it| case.reaches[it].is_none() || anchor.stores.contains(&(it, number)))
                .then_some(())?;
        }
        let decisions = [&cells, interior].map(|within| {
            let cases =
                self.cases_within(anchor).filter(|it| image(&anchor.cell, &it.2).meets(within));
            let cases = Vec::from_iter(cases.map(|it| &it.1.decisions));
            let decide = |number: usize| {
                cases.iter().filter_map(|it| it[number]).reduce(|a, b| a.filter(|_| a == b))?
            };
            (0..self.trace.cases[0].decisions.len()).map(decide).collect()
        });
        let slice = code.slice(&stores);
        let uses =
            Vec::from_iter(slice.accesses.iter().filter_map(|&it| self.use_of(anchor, it, steps)));
        // A load that may be of the thread's own cell would miss what it has just stored.
        let is_stale = |load: &Use| {
            let varies = load
                .field
                .iter()
                .flat_map(|it| &it.distances)
                .any(|it| it.iter().any(|piece| piece.1 != it[0].1));
            varies && uses.iter().any(|it| it.writes && it.number < load.number && it.meets(load))
        };
        let routes = vec![CellRoute::Nowhere; code.access_count()];
        (!uses.iter().any(is_stale)).then_some(Piece {
            statement: Statement { cells, steps, thread, routes, decisions },
            slice,
            uses,
        })
    }

    /// `None` if no thread of the statement makes the access.
    fn use_of(&self, anchor: &Anchor, number: usize, steps: [i64; 3]) -> Option<Use> {
        let cases = Vec::from_iter(
            self.cases_within(anchor)
                .filter(|it| it.1.reaches[number].is_some())
                .map(|it| (it.1, it.2)),
        );
        let spans = cases
            .iter()
            .map(|(case, threads)| Some(span(&case.reaches[number]?.element?, threads)));
        let elements = spans.reduce(|a, b| Some(around(a?, b?)))?;
        let (access, kind) = self.traced.code.access(number);
        let is_critical = self.trace.critical >> access.min(63) & 1 == 1;
        let may_be_held = kind == AccessKind::Store || (kind == AccessKind::Load && !is_critical);
        let field = may_be_held.then(|| self.field_use(anchor, number, &cases)).flatten().and_then(
            |mut it| {
                if kind == AccessKind::Store {
                    it.distances.iter().flatten().all(|it| it.1 == 0).then_some(())?;
                    it.distances = <_>::default();
                }
                it.overwritten = if kind == AccessKind::Store && steps == [1; 3] {
                    it.overwritten
                } else {
                    Cells::default()
                };
                Some(it)
            },
        );
        Some(Use {
            number,
            access,
            writes: kind != AccessKind::Load,
            kind,
            is_critical,
            field,
            elements,
        })
    }

    fn field_use(
        &self,
        anchor: &Anchor,
        number: usize,
        cases: &[(&Case, Cells)],
    ) -> Option<FieldUse> {
        let (distances, wraps, reached, overwritten) = <_>::default();
        let (mut found, mut certain) = (
            FieldUse {
                part: self.locate(number, cases[0].0, &cases[0].1)?.0,
                distances,
                wraps,
                reached,
                overwritten,
            },
            Vec::new(),
        );
        for (case, threads) in cases {
            let cell = self.locate(number, case, threads).filter(|it| it.0 == found.part)?.1;
            found.reached = found.reached.hull(&image(&cell, threads));
            certain.extend(case.reaches[number]?.is_certain.then(|| image(&cell, threads)));
            for (axis, (own, reached)) in anchor.cell.iter().zip(&cell).enumerate() {
                let distance = difference(reached, own);
                // A mirror's distance changes from one cell to the next.
                let along = (0..3).find(|&it| {
                    distance.factors[it] != 0
                        && own.factors[it] != 0
                        && threads.size()[it] <= MAX_DISTANCE
                });
                let mut layers =
                    vec![threads.clone(); along.map_or(1, |it| threads.size()[it] as usize)];
                for (layer, (along, first)) in layers.iter_mut().zip(
                    along
                        .into_iter()
                        .flat_map(|it| threads.0[it].clone().map(move |first| (it, first))),
                ) {
                    layer.0[along] = first..first + 1;
                }
                for layer in layers {
                    let direct =
                        Some(span(&distance, &layer)).filter(|it| it.end - it.start == 1)?.start;
                    let near = [direct, direct - direct.signum() * self.size[axis]]
                        .into_iter()
                        .find(|it| it.abs() <= MAX_DISTANCE)?;
                    found.wraps[axis] |= near != direct;
                    found.distances[axis].push((span(own, &layer), near));
                }
            }
        }
        for pieces in &mut found.distances {
            pieces.sort_by_key(|it| it.0.start);
            pieces.dedup_by(|next, last| {
                (next.1 == last.1).then(|| last.0.end = last.0.end.max(next.0.end)).is_some()
            });
            pieces.windows(2).all(|it| it[0].0.end <= it[1].0.start).then_some(())?;
        }
        let is_whole = found.reached.without(&certain).is_empty();
        found.overwritten = if is_whole {
            found.reached.clone()
        } else {
            certain.into_iter().max_by_key(Cells::count).unwrap_or_default()
        };
        Some(found)
    }
}
