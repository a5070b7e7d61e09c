//! Proves that a graph whose kernels are fused means what the recorded one does.

mod arrays;
mod threads;
mod tiles;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Violation;
use super::arena::reads_only_own_writes;
use crate::graph::{Access, Base, Graph, Origin, Recipe, Route, Step, Storage, Task};

/// It looks at about so many pairs of accesses, or accesses of a thread, as `effort` says.
pub(super) fn check(graph: &Graph, effort: usize) -> Result<(), Violation> {
    let Some(Origin { recorded, members, .. }) = &graph.origin else { return Ok(()) };
    let wrong = |index: u32, problem| {
        let (task, index) = (recorded.name_of(&recorded.tasks[index as usize]), index as usize);
        Violation::WrongFusion { task, index, problem }
    };
    let mut places = vec![Vec::new(); recorded.len()];
    for (task, members) in members.iter().enumerate() {
        members.iter().enumerate().for_each(|(place, &it)| places[it as usize].push((task, place)));
    }
    if let Some(index) = places.iter().position(|it| it.len() != 1) {
        return Err(Violation::NotScheduledOnce { index, times: places[index].len() });
    }
    if let Some(task) = first_out_of_order(recorded, &places, effort) {
        return Err(wrong(task, "has moved ahead of a task that it conflicts with"));
    }
    let groups = members.iter().filter(|it| it.len() > 1).count();
    let (mut twins, mut tiled) = (tiles::Twins::default(), FxHashSet::default());
    for (number, (task, members)) in graph.tasks.iter().zip(members.iter()).enumerate() {
        twins
            .follow(graph, number, recipe_of(graph, task))
            .map_err(|(it, problem)| wrong(it, problem))?;
        if let Some(body) = graph.inlined_body(number) {
            check(body, effort)?;
            keeps_its_loop(graph, task, body).then_some(()).ok_or_else(|| {
                wrong(members[0], "has its flag or its memory elsewhere than its kernel finds them")
            })?;
            continue;
        }
        let Some(recipe) = recipe_of(graph, task) else { continue };
        let steps = Vec::from_iter(members.iter().copied().zip(recipe.unrolled()));
        if let Some(&(member, _)) = steps.iter().find(|it| !is_declared(graph, task, recipe, it)) {
            return Err(wrong(member, "uses memory that its fused task does not declare"));
        }
        if let Some(tiling) = &recipe.tiling {
            if tiled.insert(std::ptr::from_ref(recipe)) {
                tiles::check(recorded, tiling, &steps)
                    .map_err(|(it, problem)| wrong(it, problem))?;
            }
            continue;
        }
        let stages = Vec::from_iter(steps.chunk_by(|_, next| next.1.opens.is_none()));
        let effort = effort / groups / stages.len();
        let mut checks = stages.iter().map(|steps| {
            let launch = match &steps[0].1.opens {
                Some(stage) => (&stage.thread_map, stage.threads),
                None => (&recipe.thread_map, task.geometry.threads()),
            };
            threads::check(graph, (task, recipe), launch, steps, effort)
        });
        let result =
            checks.try_for_each(|it| it).and_then(|()| arrays::check(graph, task, recipe, &steps));
        result.map_err(|(it, problem)| wrong(it, problem))?;
    }
    twins.finish(recorded).map_err(|(it, problem)| wrong(it, problem))?;
    let mut dead = FxHashSet::default();
    find_dead(graph, &mut dead);
    match first_reader(graph, &dead) {
        Some((task, index)) => Err(Violation::WrongFusion {
            task,
            index,
            problem: "reads scratch that a fused kernel never stores",
        }),
        None => Ok(()),
    }
}

/// Whether the kernel of a loop reaches what its `body` does, and reads the flag where the body leaves it.
fn keeps_its_loop(graph: &Graph, task: &Task, body: &Graph) -> bool {
    let Some(recipe @ &Recipe { flag: Some((base, element)), .. }) = recipe_of(graph, task) else {
        return false;
    };
    let place = |graph: &Graph, it: &Access| (graph.buffers[it.buffer as usize].id, it.start);
    let (accesses, inner) = (graph.accesses_of(task), body.accesses_of(&body.tasks[0]));
    let mut pointers = accesses[2..recipe.pointer_count].iter().zip(inner);
    let pointer = match base {
        Base::Pointer(number) => Some(number),
        Base::Array(number) => recipe.arrays[number].home,
    };
    let (id, start) = place(graph, &accesses[0]);
    let is_rewritten = inner
        .iter()
        .any(|it| it.writes() && place(body, it).0 == id && it.range().contains(&start));
    pointers.all(|(ours, theirs)| place(graph, ours) == place(body, theirs))
        && pointer.is_some_and(|it| {
            (it > 0 || !is_rewritten)
                && place(graph, &accesses[it]) == (id, start - element * size_of::<u32>())
        })
}

fn recipe_of<'a>(graph: &'a Graph, task: &Task) -> Option<&'a Recipe> {
    graph.kernel_of(task)?.recipe()
}

fn first_out_of_order(
    recorded: &Graph,
    places: &[Vec<(usize, usize)>],
    mut effort: usize,
) -> Option<u32> {
    // Each buffer has its earlier accesses here, and the last place of any.
    let mut earlier = FxHashMap::<u32, (Vec<(&Access, _)>, _)>::default();
    for ((number, task), place) in (0..).zip(&recorded.tasks).zip(places.iter().map(|it| it[0])) {
        for access in recorded.accesses_of(task).iter().filter(|it| !it.is_empty()) {
            let (others, last) = earlier.entry(access.buffer).or_default();
            if *last > place {
                effort = effort.checked_sub(others.len())?;
                let conflicts =
                    |other: &Access| (other.writes() || access.writes()) && other.meets(access);
                if others.iter().any(|&(other, later)| later > place && conflicts(other)) {
                    return Some(number);
                }
            }
            others.push((access, place));
            *last = place.max(*last);
        }
    }
    None
}

/// Whether the fused `task` spans each range that a member reaches through a pointer, and writes if that does.
fn is_declared(
    graph: &Graph,
    task: &Task,
    recipe: &Recipe,
    &(member, step): &(u32, &Step),
) -> bool {
    let recorded = graph.recorded();
    let accesses = recorded.accesses_of(&recorded.tasks[member as usize]).iter().zip(&step.bases);
    accesses
        .filter(|(access, base)| {
            base.is_some_and(|it| !is_dead_array(recipe, it)) && !access.is_empty()
        })
        .all(|(access, _)| {
            let id = recorded.buffers[access.buffer as usize].id;
            let declared = graph.accesses_of(task).iter();
            let declared = declared.filter(|it| {
                graph.buffers[it.buffer as usize].id == id && (it.writes() || !access.writes())
            });
            let spans = rangemap::RangeSet::from_iter(
                declared.filter(|it| !it.is_empty()).map(Access::range),
            );
            spans.contains(&access.start) && spans.contains(&(access.end - 1))
        })
}

fn is_dead_array(recipe: &Recipe, base: Base) -> bool {
    matches!(base, Base::Array(it) if recipe.arrays[it].home.is_none())
}

/// Collects the ids of the buffers whose elements some kernel keeps in a register or a shared array, and does not store.
fn find_dead(graph: &Graph, dead: &mut FxHashSet<u64>) {
    let recorded = graph.recorded();
    for (number, task) in graph.tasks.iter().enumerate() {
        if let Some(body) = graph.body_of(number) {
            find_dead(body, dead);
            continue;
        }
        let Some(recipe) = recipe_of(graph, task) else { continue };
        let mut thread_map = &recipe.thread_map;
        for (member, step) in graph.members(number).into_iter().zip(recipe.unrolled()) {
            let member = &recorded.tasks[member as usize];
            thread_map = step.opens.as_ref().map_or(thread_map, |it| &it.thread_map);
            let bases = recorded.accesses_of(member).iter().zip(&step.bases);
            let staged = bases.filter(|it| it.1.is_some_and(|it| is_dead_array(recipe, it)));
            dead.extend(staged.map(|(it, _)| recorded.buffers[it.buffer as usize].id));
            let is_dead = |route: &Route| matches!(*route, Route::Register(it) if thread_map.registers[it].home.is_none());
            let accesses = threads::accesses_of_maps(recorded, member).zip(&step.routes);
            dead.extend(
                accesses
                    .filter(|it| is_dead(it.1))
                    .map(|(it, _)| recorded.buffers[it.buffer as usize].id),
            );
        }
    }
}

/// Finds a task that needs one of the `dead` buffers from memory. The program itself can read all but scratch.
fn first_reader(graph: &Graph, dead: &FxHashSet<u64>) -> Option<(crate::error::TaskName, usize)> {
    let recorded = graph.recorded();
    (0..graph.len()).find_map(|number| {
        let (members, is_dead) = (graph.members(number), |it: &Storage| dead.contains(&it.id));
        let keeps_a_buffer = |&member: &u32| {
            let accesses = recorded
                .accesses_of(&recorded.tasks[member as usize])
                .iter()
                .filter(|it| !it.is_empty());
            accesses
                .map(|it| &recorded.buffers[it.buffer as usize])
                .any(|it| is_dead(it) && !it.is_scratch())
        };
        let index = members.iter().copied().find(keeps_a_buffer).map(|it| it as usize);
        let index = index.or_else(|| reads_only_own_writes(recorded, &members, &is_dead).err());
        let within = || first_reader(graph.body_of(number)?, dead);
        index.map(|it| (recorded.name_of(&recorded.tasks[it]), it)).or_else(within)
    })
}
