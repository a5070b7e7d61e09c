//! Finds the grids in a graph's memory.
//!
//! An **area** is a range of a buffer that the tasks' slices and views span between them. The strides with which threads
//! go through it give its layout. Each of its planes and components is a **field**, and areas of about one size lie
//! on one grid.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::survey::{Outcome, Traced};
use crate::graph::tiling::Form;
use crate::graph::{Access, Cells, Graph, Region, uncovered};

/// Shifted parts of a grid leave out its corners, which may have so many cells.
const MAX_UNDECLARED: usize = 64;
const MAX_PARTS: i64 = 32;
/// Ghost cells and staggering make the fields of one grid differ by at most so many cells along an axis.
const MAX_MISMATCH: i64 = 8;
/// Coordinates have 32 bits, and a window on a periodic axis counts up to two laps and its own length.
const MAX_SIDE: i64 = (1 << 30) - (1 << 16);

pub(super) struct Area {
    pub buffer: u32,
    pub element_size: usize,
    /// These count elements.
    pub range: Range<i64>,
    pub layout: Option<Layout>,
    pub last_task: usize,
}

/// Offsets count elements from the area's start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub axes: usize,
    /// The first is also the number of components. An axis that it lacks has zero.
    strides: [i64; 3],
    planes: i64,
    pub grid: usize,
    /// The area's first element is that of the first of these.
    pub cells: Cells,
}

pub(super) struct Areas {
    pub all: Vec<Area>,
    /// Each has its number of axes, and its size.
    pub grids: Vec<(usize, [i64; 3])>,
    /// Each of the graph's accesses has its area here, unless it is empty.
    of_access: Vec<Option<usize>>,
}

/// What the tasks tell of an area's layout.
#[derive(Clone, Default)]
struct Clues {
    strides: Vec<i64>,
    /// Of the accesses that go along the most axes, this has their number and the most elements that one spans.
    longest: (usize, i64),
    reached: Option<Range<i64>>,
    regions: FxHashSet<Region>,
}

impl Layout {
    fn plane_stride(&self) -> i64 {
        self.strides[self.axes - 1] * self.cells.size()[self.axes - 1]
    }

    pub fn components(&self) -> i64 {
        self.strides[0]
    }

    pub fn parts(&self) -> i64 {
        self.planes * self.components()
    }

    pub fn row_len(&self) -> i64 {
        self.cells.size()[0] * self.components()
    }

    /// Gives the element of each cell of the grid, in one field.
    pub fn element(&self, part: i64) -> Form {
        let form = Form {
            start: part / self.components() * self.plane_stride() + part % self.components(),
            factors: self.strides,
        };
        Form { start: 2 * form.start - form.at(self.cells.first()), ..form }
    }

    /// Gives the field in which these `threads` reach the `element`, and their cells along each axis.
    pub fn locate(&self, element: Form, threads: &Cells) -> Option<(i64, [Form; 3])> {
        let (first, counts) = (threads.first(), threads.size());
        let (plane, mut rest) = (
            element.at(first).div_euclid(self.plane_stride()),
            element.at(first).rem_euclid(self.plane_stride()),
        );
        let mut cell = self.cells.first().map(|start| Form { start, ..Form::default() });
        for axis in (0..self.axes).rev() {
            (cell[axis].start, rest) =
                (cell[axis].start + rest / self.strides[axis], rest % self.strides[axis]);
        }
        let mut thread_axes = [0, 1, 2];
        thread_axes.sort_by_key(|&it| counts[it] == 1);
        for along in thread_axes.into_iter().filter(|&it| element.factors[it] != 0) {
            let factor = element.factors[along];
            match (0..self.axes)
                .rfind(|&it| factor % self.strides[it] == 0)
                .filter(|&it| cell[it].factors == [0; 3])
            {
                Some(axis) => {
                    cell[axis].factors[along] = factor / self.strides[axis];
                    cell[axis].start -= cell[axis].factors[along] * first[along];
                }
                None => (counts[along] == 1).then_some(())?,
            }
        }
        ((0..self.planes).contains(&plane) && self.cells.contains(&image(&cell, threads)))
            .then_some((plane * self.components() + rest, cell))
    }
}

/// Gives the smallest box that holds the cells of these `threads`.
pub(super) fn image(cell: &[Form; 3], threads: &Cells) -> Cells {
    Cells::by_axis(|axis| span(&cell[axis], threads))
}

/// Gives the smallest range that holds both.
pub(super) fn around(a: Range<i64>, b: Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

pub(super) fn extend(all: &mut Option<Range<i64>>, new: Range<i64>) {
    *all = all.take().into_iter().chain([new]).reduce(around);
}

pub(super) fn span(form: &Form, threads: &Cells) -> Range<i64> {
    let end = |is_last: bool| {
        form.at([0, 1, 2].map(|it| {
            if is_last == (form.factors[it] > 0) {
                threads.0[it].end - 1
            } else {
                threads.0[it].start
            }
        }))
    };
    end(false)..end(true) + 1
}

impl Area {
    /// Gives the bytes of these cells of a field, with those of the other components.
    pub fn region(&self, part: i64, cells: &Cells) -> Region {
        let layout = self.layout.as_ref().expect("a field has one");
        let bytes = |elements: i64| elements as usize * self.element_size;
        let (start, [width, rows, planes]) =
            (layout.element(part - part % layout.components()).at(cells.first()), cells.size());
        let [cell, row_pitch, plane_pitch] = layout.strides.map(bytes);
        Region {
            start: bytes(self.range.start + start),
            width: width as usize * cell,
            rows: rows as usize,
            row_pitch,
            planes: planes as usize,
            plane_pitch,
        }
        .simplified()
    }

    fn lay_out(&mut self, clues: &Clues) -> Option<()> {
        let (axes, len) = (clues.strides.len(), self.range.end - self.range.start);
        let mut strides = [0; 3];
        strides[..axes].copy_from_slice(&clues.strides);
        let (mut size, mut rest) = ([1; 3], len - 1);
        for axis in (0..axes).rev() {
            (size[axis], rest) = (rest / strides[axis] + 1, rest % strides[axis]);
        }
        // Accesses that each keep to a share of the area are taken to be in planes of their own.
        let (last, reached) = (axes.checked_sub(1)?, clues.reached.clone()?);
        let most = if 2 * (reached.end - reached.start) > 3 * clues.longest.1 {
            (len + strides[last]) / clues.longest.1
        } else {
            1
        };
        let planes = (1..=most.min(MAX_PARTS)).rfind(|it| size[last] % it == 0)?;
        size[last] /= planes;
        (planes * strides[0] <= MAX_PARTS
            && rest + 1 == strides[0]
            && size.iter().all(|&it| it <= MAX_SIDE))
        .then_some(())?;
        (strides[1] * self.element_size as i64 <= MAX_SIDE).then_some(())?;
        let layout = self
            .layout
            .insert(Layout { axes, strides, planes, grid: 0, cells: Cells::of_size(size) })
            .clone();
        // Other work may use what no task declares, and would have to wait for the launches that move it.
        let fields =
            Vec::from_iter((0..planes).map(|it| self.region(it * strides[0], &layout.cells)));
        let declared = Vec::from_iter(clues.regions.iter().copied());
        let spare = fields
            .iter()
            .map(|&it| Some(uncovered(it, &declared)?.iter().map(Region::bytes).sum::<usize>()))
            .sum::<Option<usize>>();
        self.layout
            .take_if(|_| spare.is_none_or(|it| it > MAX_UNDECLARED * self.element_size))
            .is_none()
            .then_some(())
    }
}

impl Areas {
    pub fn find(graph: &Graph, traces: &[Outcome<Rc<Traced>>]) -> Self {
        let mut areas = Self::of_accesses(graph);
        let (mut clues, mut flat_tasks) = (vec![Clues::default(); areas.all.len()], Vec::new());
        let mut seen = FxHashSet::default();
        for (number, traced) in traces.iter().enumerate() {
            let Ok(traced) = traced else { continue };
            let places = Vec::from_iter(areas.of_task(graph, number));
            if !seen.insert((Rc::as_ptr(traced), places.clone())) {
                continue;
            }
            for (access, place) in graph.accesses_of(&graph.tasks[number]).iter().zip(&places) {
                place
                    .iter()
                    .for_each(|it| _ = clues[it.0].regions.insert(access.region().simplified()));
            }
            let mut flat = Vec::new();
            for access in 0..traced.code.access_count() {
                let Some((area, offset)) = places[traced.code.access(access).0] else { continue };
                flat.extend(clues[area].note(traced, access, offset).map(|len| (area, len)));
            }
            flat_tasks.push(flat);
        }
        // What only flat tasks use has the rows of the other areas of those.
        for flat in flat_tasks.iter().chain(flat_tasks.iter().rev()) {
            let is_model = |&&(area, len): &&(usize, i64)| {
                clues[area].strides.get(1).is_some_and(|&row| len > 2 * row)
            };
            let Some(&(model, _)) = flat.iter().find(is_model) else { continue };
            for &(area, _) in flat {
                if clues[area].strides.len() < 2 {
                    clues[area].strides = clues[model].strides.clone();
                }
            }
        }
        areas.all.iter_mut().zip(&clues).for_each(|(area, clues)| _ = area.lay_out(clues));
        areas.find_grids();
        areas
    }

    fn of_accesses(graph: &Graph) -> Self {
        let (mut all, mut of_access) = (Vec::<Area>::new(), vec![None; graph.accesses.len()]);
        let of_tasks = graph
            .tasks
            .iter()
            .enumerate()
            .flat_map(|(task, it)| it.accesses.clone().map(move |it| (it as usize, task)));
        let mut sorted = Vec::from_iter(of_tasks.filter(|it| !graph.accesses[it.0].is_empty()));
        sorted.sort_by_key(|it| (graph.accesses[it.0].buffer, graph.accesses[it.0].start));
        for (number, task) in sorted {
            let Access { buffer, start, end, .. } = graph.accesses[number];
            let element_size = graph.buffers[buffer as usize].description.element_size;
            let range = (start / element_size) as i64..end.div_ceil(element_size) as i64;
            match all.last_mut().filter(|it| it.buffer == buffer && range.start < it.range.end) {
                Some(area) => {
                    (area.range.end, area.last_task) =
                        (area.range.end.max(range.end), area.last_task.max(task))
                }
                None => {
                    all.push(Area { buffer, element_size, range, layout: None, last_task: task })
                }
            }
            of_access[number] = Some(all.len() - 1);
        }
        let mut areas = Self { all, grids: Vec::new(), of_access };
        areas.add_corners(graph);
        areas
    }

    /// Makes the area of some views begin in the first of their columns and end in the last.
    fn add_corners(&mut self, graph: &Graph) {
        let mut columns = vec![(0, None); self.all.len()];
        for (access, area) in
            graph.accesses.iter().zip(&self.of_access).filter_map(|(it, area)| Some((it, (*area)?)))
        {
            let (region, size) = (access.region(), self.all[area].element_size);
            if region.has_gaps()
                && region.planes == 1
                && region.start % region.row_pitch + region.width <= region.row_pitch
            {
                let [pitch, first, width] =
                    [region.row_pitch, region.start % region.row_pitch, region.width]
                        .map(|it| (it / size) as i64);
                columns[area].0 = pitch;
                extend(&mut columns[area].1, first..first + width);
            }
        }
        for (number, (pitch, columns)) in columns.into_iter().enumerate() {
            let (Some(columns), area) = (columns, &self.all[number]) else { continue };
            let rows = [area.range.start, area.range.end - 1].map(|it| it - it % pitch);
            let range = around(area.range.clone(), rows[0] + columns.start..rows[1] + columns.end);
            let mut neighbours = self.all[number.saturating_sub(1)..]
                .iter()
                .take(3)
                .filter(|it| it.buffer == area.buffer && it.range != area.range);
            if range.end <= graph.buffers[area.buffer as usize].description.len as i64
                && neighbours.all(|it| it.range.end <= range.start || range.end <= it.range.start)
            {
                self.all[number].range = range;
            }
        }
    }

    /// Gives the area of each of a task's accesses, and the element of that at which it begins.
    pub fn of_task(
        &self,
        graph: &Graph,
        task: usize,
    ) -> impl Iterator<Item = Option<(usize, i64)>> {
        graph.tasks[task].accesses.clone().map(|number| {
            let area = self.of_access[number as usize]?;
            let Area { element_size, ref range, .. } = self.all[area];
            Some((
                area,
                (graph.accesses[number as usize].start / element_size) as i64 - range.start,
            ))
        })
    }

    fn find_grids(&mut self) {
        let mut layouts = Vec::from_iter(self.all.iter_mut().filter_map(|it| it.layout.as_mut()));
        layouts.sort_by_key(|it| -it.cells.count());
        for layout in &mut layouts {
            let size = layout.cells.size();
            let suits = |(axes, theirs): &(usize, [i64; 3])| {
                *axes == layout.axes
                    && (0..3).all(|it| (theirs[it] - size[it]).abs() <= MAX_MISMATCH)
            };
            layout.grid = self.grids.iter().position(suits).unwrap_or(self.grids.len());
            self.grids.extend((layout.grid == self.grids.len()).then_some((layout.axes, size)));
            self.grids[layout.grid].1 =
                [0, 1, 2].map(|it| self.grids[layout.grid].1[it].max(size[it]));
        }
        for layout in layouts {
            let (size, whole) = (layout.cells.size(), self.grids[layout.grid].1);
            layout.cells = Cells::by_axis(|it| {
                (whole[it] - size[it]) / 2..(whole[it] - size[it]) / 2 + size[it]
            });
        }
    }
}

impl Clues {
    /// Returns how many elements the access spans, if it goes through them one by one.
    fn note(&mut self, traced: &Traced, access: usize, offset: i64) -> Option<i64> {
        let (mut reached, mut is_flat, mut axes) = (None, true, 0);
        for case in &traced.trace.cases {
            let Some(element) = case.reaches[access].and_then(|it| it.element) else { continue };
            extend(
                &mut reached,
                span(&Form { start: element.start + offset, ..element }, &case.threads),
            );
            let varying =
                (0..3).filter(|&it| case.threads.size()[it] > 1 && element.factors[it] != 0);
            let mut strides = Vec::from_iter(varying.map(|it| element.factors[it].abs()));
            strides.sort_unstable();
            axes = axes.max(strides.len());
            is_flat &= strides.len() < 2 && strides.iter().all(|&it| it == 1);
            let is_nested = strides.windows(2).all(|it| it[1] % it[0] == 0 && it[1] > it[0])
                && strides.first().is_some_and(|&it| it <= MAX_PARTS);
            if is_nested && (self.strides.len(), &strides) < (strides.len(), &self.strides) {
                self.strides = strides;
            }
        }
        let reached = reached?;
        self.longest = self.longest.max((axes, reached.end - reached.start));
        extend(&mut self.reached, reached.clone());
        is_flat.then_some(reached.end - reached.start)
    }
}
