//! Works out what some tasks of a run would be as one launch, short of its tiles and its twins.

use std::any::TypeId;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Context;
use super::placing::{FieldUse, Piece};
use super::runs::Run;
use crate::graph::tiling::{ArrayAccess, CellRoute, Form, Grid, Stencil};
use crate::graph::{Access, Base, Cells, ElementType, Placement, Repetition, Step};
use crate::optimise::fuse::arguments::{Arguments, element_types};
use crate::optimise::fuse::words::Words;

pub(super) struct Draft<'a> {
    pub run: &'a Run,
    pub tasks: Range<usize>,
    pub grid: Grid,
    pub interior: Cells,
    pub fields: Vec<Field>,
    pub arrays: Vec<Array>,
    /// These are the statements in their order, each with the field of each of its uses.
    pub pieces: Vec<(&'a Piece, Vec<Option<usize>>)>,
    /// No window holds these areas.
    pub direct: Vec<usize>,
    /// The kernel's first pointers are for those. Each has its buffer, and the lowest byte that the tasks declare there.
    pub pointers: Vec<(u32, usize)>,
    pub repeats: Vec<Repetition>,
    pub words: Words,
}

pub(super) struct Array {
    pub element: ElementType,
    /// Arrays of one kind can stand in for one another.
    pub kind: Kind,
}

/// It has the elements' type, if any kernel names that, and their bytes.
pub(super) type Kind = (Option<TypeId>, usize);

impl Array {
    pub fn words(&self) -> i64 {
        self.kind.1.div_ceil(size_of::<u32>()) as i64
    }
}

/// A field that the launch holds in windows.
pub(super) struct Field {
    pub area: usize,
    pub part: i64,
    pub cells: Cells,
    pub array: usize,
    /// The launch may read what these cells held before it.
    pub exposed: Vec<Cells>,
    pub written: Vec<Cells>,
    pub overwritten: Vec<Cells>,
    /// Nothing reads it after the launch.
    pub is_dead: bool,
    /// These count statements.
    lifetime: Range<usize>,
}

fn add(all: &mut Vec<Cells>, cells: &Cells) {
    if !cells.is_empty() && !all.iter().any(|it| it.contains(cells)) {
        all.retain(|it| !cells.contains(it));
        all.push(cells.clone());
    }
}

pub(super) fn hull<'a>(all: impl IntoIterator<Item = &'a Cells>) -> Cells {
    all.into_iter().fold(Cells::default(), |hull, it| hull.hull(it))
}

impl Field {
    fn note(&mut self, used: &FieldUse, writes: bool) {
        if writes {
            add(&mut self.written, &used.reached);
            add(&mut self.overwritten, &used.overwritten);
        } else if !self.exposed.iter().any(|it| it.contains(&used.reached)) {
            used.reached
                .without(&self.overwritten)
                .iter()
                .for_each(|it| add(&mut self.exposed, it));
        }
    }

    /// Whether a block could overwrite what another has yet to load.
    pub fn needs_twin(&self) -> bool {
        self.exposed.iter().any(|it| self.written.iter().any(|written| it.meets(written)))
    }

    /// Whether the launch needs nothing of what the field held, if it stores these cells.
    pub fn is_fresh(&self, stored: &Cells) -> bool {
        self.exposed.is_empty() && stored.without(&self.overwritten).is_empty()
    }

    /// Gives the largest box that is overwritten before it is read.
    pub fn unread(&self) -> Cells {
        let unread = self
            .overwritten
            .iter()
            .filter(|it| !self.exposed.iter().any(|exposed| it.meets(exposed)));
        unread.max_by_key(|it| it.count()).cloned().unwrap_or_default()
    }
}

impl<'a> Draft<'a> {
    pub fn new(context: &Context<'_>, run: &'a Run, tasks: Range<usize>) -> Self {
        let Context { graph, areas, .. } = *context;
        let (axes, size) = areas.grids[run.grid];
        let placed = |task: usize| &*run.tasks[task - run.first_task];
        let places =
            Vec::from_iter(tasks.clone().map(|it| Vec::from_iter(areas.of_task(graph, it))));
        let all = || {
            tasks
                .clone()
                .zip(&places)
                .flat_map(|(task, places)| placed(task).pieces.iter().map(move |it| (it, places)))
        };
        let written = all().flat_map(|(piece, places)| {
            piece
                .uses
                .iter()
                .filter(|it| it.writes && it.field.is_some())
                .filter_map(|it| places[it.access])
        });
        let held = rustc_hash::FxHashSet::from_iter(written.map(|it| it.0));

        let (fields, arrays, pieces, direct, pointers, repeats) = <_>::default();
        let interior =
            tasks.clone().fold(Cells::of_size(size), |all, it| all.common(&placed(it).interior));
        let (grid, words) = (Grid { axes, size, is_periodic: [false; 3] }, Words::new(true));
        let mut draft = Self {
            run,
            tasks: tasks.clone(),
            grid,
            interior,
            fields,
            arrays,
            pieces,
            direct,
            pointers,
            repeats,
            words,
        };
        let mut numbers = FxHashMap::default();
        for (time, (piece, places)) in all().enumerate() {
            let fields = piece.uses.iter().map(|used| {
                let (area, field) = places[used.access]
                    .map(|it| it.0)
                    .filter(|it| held.contains(it))
                    .zip(used.field.as_ref())?;
                let number = *numbers
                    .entry((area, field.part))
                    .or_insert_with(|| draft.add_field(context, (area, field.part), time));
                draft.fields[number].note(field, used.writes);
                draft.fields[number].lifetime.end = time + 1;
                draft.grid.is_periodic =
                    [0, 1, 2].map(|it| draft.grid.is_periodic[it] || field.wraps[it]);
                Some(number)
            });
            let fields = fields.collect();
            draft.pieces.push((piece, fields));
        }

        let arguments = Arguments {
            graph,
            types: element_types(graph, tasks.clone().map(|it| &graph.tasks[it])),
        };
        draft.assign_arrays(context, &arguments);
        let (accesses, mut pointers) =
            (|task: usize| graph.accesses_of(&graph.tasks[task]), FxHashMap::default());
        for (task, places) in tasks.clone().zip(&places) {
            for used in placed(task).pieces.iter().flat_map(|it| &it.uses) {
                let Some((area, _)) = places[used.access].filter(|it| !held.contains(&it.0)) else {
                    continue;
                };
                let Access { buffer, start, .. } = accesses(task)[used.access];
                let number = *pointers.entry(buffer).or_insert_with(|| {
                    (draft.pointers.len(), draft.pointers.push((buffer, start))).0
                });
                draft.pointers[number].1 = draft.pointers[number].1.min(start);
                draft.direct.push(area);
            }
        }
        draft.direct.sort_unstable();
        draft.direct.dedup();
        let mut pieces = draft.pieces.iter();
        let steps = Vec::from_iter(tasks.clone().zip(&places).map(|(task, places)| {
            let mut bases = vec![None; places.len()];
            let statements =
                pieces.by_ref().take(placed(task).pieces.len()).map(|(piece, fields)| {
                    let mut statement = piece.statement.clone();
                    for (used, field) in piece.uses.iter().zip(fields) {
                        statement.routes[used.number] =
                            match (field.zip(used.field.as_ref()), places[used.access]) {
                                (Some((field, it)), Some((area, offset))) => {
                                    let element = areas.all[area]
                                        .layout
                                        .as_ref()
                                        .expect("it is on the grid")
                                        .element(it.part);
                                    let (array, element) = (
                                        draft.fields[field].array,
                                        Form { start: element.start - offset, ..element },
                                    );
                                    CellRoute::Array(ArrayAccess {
                                        array,
                                        distances: it.distances.clone(),
                                        access: used.access,
                                        element,
                                    })
                                }
                                // All indices into an empty slice fail.
                                (_, None) => CellRoute::Nowhere,
                                (None, Some(_)) => {
                                    bases[used.access] = Some(Base::Pointer(
                                        pointers[&accesses(task)[used.access].buffer],
                                    ));
                                    if used.writes { CellRoute::Output } else { CellRoute::Input }
                                }
                            };
                    }
                    statement
                });
            let (assumptions, statements) =
                (placed(task).traced.code.assumptions.clone(), statements.collect());
            let offset = |access: usize| match (bases[access], accesses(task)[access]) {
                (Some(Base::Pointer(it)), own) => {
                    (own.start - draft.pointers[it].1)
                        / graph.buffers[own.buffer as usize].description.element_size
                }
                _ => 0,
            };
            let (work, data) = arguments.of(&graph.tasks[task], offset, |_, word| {
                assumptions.words.iter().any(|it| it.0 == word)
            });
            let stencil = Some(Arc::new(Stencil { assumptions, statements }));
            (
                Step {
                    opens: None,
                    stencil,
                    work,
                    placement: Placement::Same,
                    block: None,
                    bases,
                    routes: Vec::new(),
                },
                data,
            )
        }));
        draft.repeats = draft.words.fold(graph, &steps);
        draft
    }

    fn add_field(
        &mut self,
        context: &Context<'_>,
        (area, part): (usize, i64),
        time: usize,
    ) -> usize {
        let own = &context.areas.all[area];
        let cells = own.layout.as_ref().expect("it is on the grid").cells.clone();
        let is_dead = own.last_task < self.tasks.end && (context.is_temporary)(own.buffer);
        let (exposed, written, overwritten) = <_>::default();
        self.fields.push(Field {
            area,
            part,
            cells,
            array: 0,
            exposed,
            written,
            overwritten,
            is_dead,
            lifetime: time..time,
        });
        self.fields.len() - 1
    }

    /// A dead field's array serves the next, so that steps with fresh scratch are alike.
    fn assign_arrays(&mut self, context: &Context<'_>, arguments: &Arguments<'_>) {
        let mut free_from = Vec::new();
        for field in &mut self.fields {
            let area = &context.areas.all[field.area];
            let kind = (arguments.types.get(&area.buffer).map(|it| it.1), area.element_size);
            let is_fresh =
                field.is_fresh(&if field.is_dead { Cells::default() } else { field.cells.clone() });
            let free = free_from.iter().position(|&(theirs, time)| {
                is_fresh && theirs == kind && time <= field.lifetime.start
            });
            field.array = free.unwrap_or(free_from.len());
            if free.is_none() {
                self.arrays.push(Array { element: arguments.element(area.buffer), kind });
                free_from.push((kind, 0));
            }
            free_from[field.array].1 = if field.is_dead { field.lifetime.end } else { usize::MAX };
        }
    }
}
