//! Runs the access maps of a fused kernel's tasks thread by thread, and watches who touches what.
//!
//! The optimiser solves equations over boxes of threads, and this only computes with numbers. Where there are
//! too many threads it takes those at both ends of the launch, and the first iterations of each loop.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{
    Access, AccessMap, Condition, Derivation, Graph, Kernel, Launched, Operand, Placement,
    Polynomial, Position, Recipe, Route, Source, Step, Symbol, Task, ThreadMap,
};

const MAX_THREADS: usize = 1 << 14;
const ITERATIONS: i128 = 4;

/// A recorded task's number, and what is wrong with it.
pub(super) type Fault = (u32, &'static str);
/// A buffer's number, and the offset of an element in it.
type Address = (u32, i128);

fn maps(kernel: &Kernel) -> &[AccessMap] {
    kernel.0.translation.as_ref().map_or(&[], |it| &it.maps)
}

/// A fill or a copy has a map for each access.
pub(super) fn accesses_of_maps<'a>(
    graph: &'a Graph,
    task: &'a Task,
) -> impl Iterator<Item = &'a Access> {
    let (accesses, kernel) = (graph.accesses_of(task), graph.kernel_of(task));
    (0..kernel.map_or(accesses.len(), |it| maps(it).len())).map(move |map| {
        match kernel.map(|it| it.0.abi.words[maps(it)[map].word].source) {
            Some(Source::Address { access }) => &accesses[access],
            _ => &accesses[map],
        }
    })
}

/// One thread of a recorded task.
struct Thread<'a> {
    graph: &'a Graph,
    task: &'a Task,
    position: [i128; 3],
    iterations: [i128; 2],
    /// It also makes the accesses of its block's first thread.
    is_replicated: bool,
}

/// What a thread does through one map.
struct Event {
    /// `None` if nothing says which element it is.
    element: Option<i128>,
    reads: bool,
    writes: bool,
    is_certain: bool,
}

impl Thread<'_> {
    fn word(&self, word: usize, is_signed: bool) -> Option<i128> {
        let abi = &self.graph.kernel_of(self.task)?.0.abi;
        let bits = self.graph.device_arguments(self.task).fixed(abi.words[word].source)?;
        Some(abi.parameters[word].integer(bits, is_signed))
    }

    fn value(&self, map: &AccessMap, polynomial: &Polynomial<Symbol>) -> Option<i128> {
        polynomial.terms().try_fold(polynomial.constant(), |sum, (symbols, factor)| {
            sum.checked_add(
                symbols
                    .iter()
                    .try_fold(factor, |all, &it| all.checked_mul(self.symbol(map, it)?))?,
            )
        })
    }

    fn values(
        &self,
        map: &AccessMap,
        both: &[Polynomial<Symbol>; 2],
        [low, high]: [i128; 2],
    ) -> [Option<i128>; 2] {
        both.each_ref().map(|it| self.value(map, it).filter(|it| (low..=high).contains(it)))
    }

    fn symbol(&self, map: &AccessMap, symbol: Symbol) -> Option<i128> {
        let geometry = self.task.geometry;
        let [threads, block, grid] = [geometry.threads(), geometry.block(), geometry.grid()]
            .map(|it| it.map(|it| it as i128));
        let along = |axis: Option<usize>, [x, y, z]: [i128; 3], [width, height, _]: [i128; 3]| {
            axis.map_or((z * height + y) * width + x, |axis| [x, y, z][axis])
        };
        Some(match symbol {
            Symbol::Argument { word, is_signed } => self.word(word, is_signed)?,
            Symbol::Iteration(depth) => self.iterations[depth],
            Symbol::Position(Position::ThreadInGrid(axis)) => along(axis, self.position, threads),
            Symbol::Position(Position::ThreadInBlock(axis)) => {
                along(axis, [0, 1, 2].map(|it| self.position[it] % block[it]), block)
            }
            Symbol::Position(Position::BlockInGrid(axis)) => {
                along(axis, [0, 1, 2].map(|it| self.position[it] / block[it]), grid)
            }
            Symbol::Position(Position::ThreadsInGrid) => threads.iter().product(),
            Symbol::Position(Position::ThreadsInBlock) => block.iter().product(),
            Symbol::Position(Position::BlocksInGrid) => grid.iter().product(),
            Symbol::Derived(number) => {
                let derived = &map.derived[number];
                let [a, b] = self.values(map, &derived.operands, derived.within);
                match &derived.derivation {
                    Derivation::Quotient => a?.checked_div(b?)?,
                    Derivation::Remainder => a?.checked_rem(b?)?,
                    Derivation::Choice(condition) => {
                        if self.holds(map, condition)? {
                            a?
                        } else {
                            b?
                        }
                    }
                }
            }
        })
    }

    fn holds(&self, map: &AccessMap, condition: &Condition) -> Option<bool> {
        let (both, decisive) = match condition {
            Condition::Always => return Some(true),
            Condition::Never => return Some(false),
            Condition::Unknown => return None,
            Condition::Compare(it) => {
                let [left, right] = self.values(map, &it.sides, it.within);
                return Some(left? + it.margin <= right?);
            }
            Condition::And(both, _) => (both, false),
            Condition::Or(both, _) => (both, true),
        };
        let truths = both.each_ref().map(|it| self.holds(map, it));
        if truths.contains(&Some(decisive)) { Some(decisive) } else { truths[0].and(truths[1]) }
    }

    fn event(&self, number: usize, access: &Access) -> Option<Event> {
        let size = self.graph.buffers.get(access.buffer as usize)?.description.element_size;
        let start = (access.start / size) as i128;
        let Some(kernel) = self.graph.kernel_of(self.task) else {
            let [width, ..] = transfer_threads(self.graph, self.task);
            let (region, number) =
                (access.region(), self.position[1] * width as i128 + self.position[0]);
            let [row, pitch] = [region.width, region.row_pitch].map(|it| (it / size) as i128);
            let (writes, element) =
                (access.writes(), Some(start + number / row * pitch + number % row));
            return Some(Event { element, reads: !writes, writes, is_certain: true });
        };
        let map = &maps(kernel)[number];
        let is_first = self
            .position
            .iter()
            .zip(self.task.geometry.block)
            .all(|(it, size)| it % i128::from(size) == 0);
        let holds = self.holds(map, &map.may);
        (holds != Some(false) && (is_first || self.is_replicated || !map.is_per_block))
            .then_some(())?;
        let (axes, mut element) = (map.indices.len(), Some(start));
        for (axis, index) in map.indices.iter().enumerate() {
            let index = index
                .as_ref()
                .and_then(|it| self.value(map, it))
                .filter(|&it| i64::try_from(it).is_ok());
            let len = self.word(map.word + 1 + axis, false)?;
            index.is_none_or(|it| (0..len).contains(&it)).then_some(())?;
            let pitch =
                if axis + 1 < axes { self.word(map.word + 1 + axes + axis, false)? } else { 1 };
            element = element.zip(index).map(|(sum, index)| sum + index * pitch);
        }
        Some(Event { element, reads: map.reads, writes: map.writes, is_certain: holds.is_some() })
    }
}

/// Gives the elements that one thread reads through one of its task's accesses, or else writes. `None` unless the
/// maps settle that, and it makes all the accesses of that kind.
pub(super) fn elements(
    graph: &Graph,
    task: &Task,
    position: [i128; 3],
    (access, writes): (usize, bool),
) -> Option<Vec<i128>> {
    let (kernel, wanted) = (graph.kernel_of(task)?, &graph.accesses_of(task)[access]);
    let thread = Thread { graph, task, position, iterations: [0; 2], is_replicated: false };
    let own = accesses_of_maps(graph, task)
        .enumerate()
        .filter(|it| std::ptr::eq(it.1, wanted) && maps(kernel)[it.0].writes == writes);
    own.map(|(map, _)| {
        thread
            .event(map, wanted)
            .filter(|it| it.is_certain && iterations(graph, task, map).count() == 1)?
            .element
    })
    .collect()
}

/// Who has touched an element in memory. Each is a thread of the fused launch, and a task.
#[derive(Default)]
struct History {
    writers: Vec<(usize, u32)>,
    users: Vec<(usize, u32)>,
}

/// `steps` are the recorded tasks of the fused `task`, or of one of its stages with that `thread_map`. Each comes with what the recipe says of it.
pub(super) fn check(
    graph: &Graph,
    (task, recipe): (&Task, &Recipe),
    (thread_map, [width, height, depth]): (&ThreadMap, [usize; 3]),
    steps: &[(u32, &Step)],
    effort: usize,
) -> Result<(), Fault> {
    let recorded = graph.recorded();
    if [width, height, depth][thread_map.axes..].iter().any(|&it| it > 1) {
        return Err((steps[0].0, "is launched along an axis that its fused kernel does not count"));
    }
    let count = |operand| {
        let word = match operand {
            Operand::Count(word) => word,
            Operand::Constant(count) => return Some(count.into()),
            _ => return None,
        };
        let source = graph.kernel_of(task)?.0.abi.words[2 * recipe.pointer_count + word].source;
        graph.device_arguments(task).fixed(source).map(i128::from)
    };
    let rows = thread_map.rows.map(|it| it.map(|it| count(it).unwrap_or(0)));
    let (threads, map_count) =
        (width * height * depth, steps.iter().map(|it| it.1.routes.len()).sum::<usize>());
    let half = (effort / 256 / map_count.max(1)).clamp(2, MAX_THREADS / 2);
    let mut histories = FxHashMap::<Address, History>::default();
    // Some maps do not say which element is reached. Such a map is safe among tasks that have only the first thread.
    let (mut unknown, mut of_later_threads) = (Vec::new(), FxHashSet::default());
    for number in (0..half.min(threads)).chain(threads.saturating_sub(half).max(half)..threads) {
        let own =
            [number % width, number / width % height, number / width / height].map(|it| it as i128);
        let in_launch = own;
        let own = match rows.filter(|_| thread_map.is_flat) {
            Some([w, 0]) => [own[0] % w, own[0] / w, 0],
            Some([w, h]) => [own[0] % w, own[0] / w % h, own[0] / w / h],
            None => own,
        };
        let (mut routes, mut held) =
            (FxHashMap::<Address, (Route, u32)>::default(), FxHashMap::default());
        for &(member, step) in steps {
            let task = &recorded.tasks[member as usize];
            let position = match (step.placement, rows) {
                (Placement::Replicated, _) if is_block_form(recorded, task) => {
                    [0, 1, 2].map(|axis| in_launch[axis] % i128::from(task.geometry.block[axis]))
                }
                (Placement::Replicated, _) => [0; 3],
                (Placement::Flat, Some([w, h])) if own[0] >= w || (h > 0 && own[1] >= h) => {
                    continue;
                }
                (Placement::Flat, Some([w, h])) => [(own[2] * h + own[1]) * w + own[0], 0, 0],
                _ => own,
            };
            let launched = match recorded.kernel_of(task) {
                // The optimiser keeps one of the threads that all do the same.
                Some(kernel) if is_idempotent(kernel) && position != [0; 3] => continue,
                _ => launched_threads(recorded, task),
            };
            if position.iter().zip(launched).any(|(&it, limit)| it >= limit as i128) {
                continue;
            }
            for (map, (access, &route)) in
                accesses_of_maps(recorded, task).zip(&step.routes).enumerate()
            {
                for iterations in iterations(recorded, task, map) {
                    let event = Thread {
                        graph: recorded,
                        task,
                        position,
                        iterations,
                        is_replicated: step.placement == Placement::Replicated,
                    }
                    .event(map, access);
                    let size = || {
                        recorded.buffers[access.buffer as usize].description.element_size as i128
                    };
                    let Some(event) = event
                        .filter(|it| it.element.is_none_or(|it| it * size() < access.end as i128))
                    else {
                        continue;
                    };
                    of_later_threads.extend((number > 0).then_some((member, access.buffer)));
                    let fault = |problem| Err((member, problem));
                    let Some(address) = event.element.map(|it| (access.buffer, it)) else {
                        if matches!(route, Route::Register(_)) && event.is_certain {
                            return fault(
                                "keeps an element in a register, though nothing says which it is",
                            );
                        }
                        unknown.extend((number == 0 && route != Route::Nowhere).then_some((
                            member,
                            map,
                            access.buffer,
                        )));
                        continue;
                    };
                    let register = match route {
                        Route::Nowhere if event.is_certain => {
                            return fault("makes an access that its fused kernel leaves out");
                        }
                        Route::Nowhere => continue,
                        Route::Register(it) => Some((it, thread_map.registers[it])),
                        Route::Memory => None,
                    };
                    if routes.insert(address, (route, member)).is_some_and(|it| it.0 != route) {
                        return fault("finds an element in another place than where it was left");
                    }
                    if let Some((it, claim)) = register {
                        let before = held.insert(it, address);
                        let may_load = claim.home.is_some() && !claim.is_replicated;
                        if before.is_some_and(|it| it != address && claim.home.is_some())
                            || (event.reads
                                && event.is_certain
                                && before != Some(address)
                                && !may_load)
                        {
                            return fault("takes a register that holds another element");
                        } else if claim.is_replicated
                            && (step.placement == Placement::Replicated || !event.writes)
                        {
                            continue;
                        }
                    }
                    let history = histories.entry(address).or_default();
                    // Within one task a race is the kernel's own, unless a register delays its store.
                    let is_rival = |&(thread, task): &(usize, u32)| {
                        thread != number && (task != member || register.is_some())
                    };
                    if if event.writes { &history.users } else { &history.writers }
                        .iter()
                        .any(is_rival)
                    {
                        return fault("shares an element with another thread of its fused kernel");
                    }
                    for (all, belongs) in
                        [(&mut history.users, true), (&mut history.writers, event.writes)]
                    {
                        // Two threads of a task are enough to differ from any other.
                        let is_new = !all.contains(&(number, member))
                            && all.iter().filter(|it| it.1 == member).count() < 2;
                        all.extend((belongs && is_new).then_some((number, member)));
                    }
                }
            }
        }
    }
    unknown.dedup();
    for (member, map, buffer) in unknown {
        let is_wide = |task: u32| of_later_threads.contains(&(task, buffer));
        let others = steps
            .iter()
            .map(|it| it.0)
            .filter(|&it| it != member && (is_wide(it) || is_wide(member)));
        if meets_another(recorded, others, member, map) {
            return Err((
                member,
                "may reach any element of memory that another task of its kernel uses",
            ));
        }
    }
    Ok(())
}

pub(super) fn launched_threads(graph: &Graph, task: &Task) -> [usize; 3] {
    if graph.kernel_of(task).is_some() {
        task.geometry.threads()
    } else {
        transfer_threads(graph, task)
    }
}

/// A fill or a copy has a thread for each element, in the rows of a view that has gaps and several columns.
fn transfer_threads(graph: &Graph, task: &Task) -> [usize; 3] {
    let accesses = graph.accesses_of(task);
    let size = graph.buffers[accesses[0].buffer as usize].description.element_size;
    let rows = accesses.iter().map(Access::region).find(|it| it.has_gaps() && it.width > size);
    rows.map_or([accesses[0].region().bytes() / size, 1, 1], |it| [it.width / size, it.rows, 1])
}

fn is_block_form(graph: &Graph, task: &Task) -> bool {
    graph
        .kernel_of(task)
        .and_then(|it| it.0.prepared()?.needs.as_ref())
        .is_some_and(|it| it.is_block_form)
}

fn is_idempotent(kernel: &Kernel) -> bool {
    let is_updated = |read: &AccessMap| {
        read.reads && maps(kernel).iter().any(|it| it.writes && it.word == read.word)
    };
    let needs = kernel.0.prepared().and_then(|it| it.needs.as_ref());
    needs.is_some_and(|it| it.positions.is_empty() && !it.is_block_form)
        && !maps(kernel).iter().any(is_updated)
}

fn iterations(graph: &Graph, task: &Task, map: usize) -> impl Iterator<Item = [i128; 2]> {
    let mut counts = [1; 2];
    if let Some(kernel) = graph.kernel_of(task) {
        maps(kernel)[map].each_symbol(&mut |symbol| {
            if let Symbol::Iteration(depth) = symbol {
                counts[depth] = ITERATIONS;
            }
        });
    }
    (0..counts[0] * counts[1]).map(move |it| [it % counts[0], it / counts[0]])
}

/// Whether what a task may reach through a map's buffer conflicts with what one of the `others` may.
fn meets_another(
    graph: &Graph,
    mut others: impl Iterator<Item = u32>,
    member: u32,
    map: usize,
) -> bool {
    let reach = |task: u32, position: usize| {
        let task = &graph.tasks[task as usize];
        let (access, kernel) = (&graph.accesses_of(task)[position], graph.kernel_of(task));
        let launch =
            kernel.and_then(|it| Launched::new(it, graph.device_arguments(task), task.geometry));
        let mapped = launch.and_then(|it| {
            it.word_of(position).map(|word| [it.may_read(word), it.may_write(word)])
        });
        mapped.unwrap_or(
            [!access.writes(), access.writes()]
                .map(|it| it.then(|| access.region()).into_iter().collect()),
        )
    };
    let task = &graph.tasks[member as usize];
    let (Some(kernel), Some(ours)) =
        (graph.kernel_of(task), accesses_of_maps(graph, task).nth(map))
    else {
        return false;
    };
    let writes = maps(kernel)[map].writes;
    let position = graph.accesses_of(task).iter().position(|it| std::ptr::eq(it, ours));
    let own = position.map(|it| reach(member, it)[usize::from(writes)].clone()).unwrap_or_default();
    others.any(|other| {
        let accesses = graph.accesses_of(&graph.tasks[other as usize]).iter().enumerate();
        accesses.filter(|(_, it)| it.buffer == ours.buffer).any(|(position, _)| {
            let [read, written] = reach(other, position);
            let theirs = written.iter().chain(read.iter().filter(|_| writes));
            theirs.into_iter().any(|a| own.iter().any(|b| a.meets(b)))
        })
    })
}
