//! Folds repeated steps into loops, and packs the numbers of all steps into a fused kernel's words.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::graph::{Graph, Operand, ParamUse, Repetition, Step};

/// A loop's body has at most so many steps.
const MAX_PERIOD: usize = 48;
const MIN_TIMES: usize = 4;
/// A tiled step has a copy of its code for each cell of a strip, so a loop pays sooner.
const MIN_TILED_TIMES: usize = 2;

/// The value of one of a step's operands.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Datum {
    Count(u64),
    Scalar(Scalar),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scalar {
    /// These are among the graph's scalars. A fill's pattern is repeated up to the `size`.
    pub bytes: Range<usize>,
    pub size: usize,
    /// Its offset and task are zero, so that equal uses compare equal.
    pub param: Option<ParamUse>,
    pub kind: ScalarKind,
    /// The group is known to be legal, or to gain, only for this value.
    pub is_assumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ScalarKind {
    Integer,
    Primitive,
    /// No table can hold it.
    Aggregate,
}

/// Scalars that may change from one recording to the next, and the place of their copy.
#[derive(Clone, Debug)]
pub(super) struct Carried {
    pub from: Range<usize>,
    pub to: usize,
}

#[derive(Default)]
pub(super) struct Words {
    /// Counts and assumed scalars become constants.
    is_exact: bool,
    pub count: usize,
    pub bytes: Vec<u8>,
    pub carried: Vec<Carried>,
    /// Each is the offset of a word and the `Param` that stands in for it.
    pub params: Vec<(usize, ParamUse)>,
    by_count: FxHashMap<u64, usize>,
    by_param: FxHashMap<ParamUse, (usize, usize)>,
}

/// Cuts the steps into stretches, each with the length of what it repeats.
fn find_repeats(graph: &Graph, steps: &[(Step, Vec<Datum>)]) -> Vec<(Range<usize>, usize)> {
    let mut numbers = FxHashMap::default();
    let keys = Vec::from_iter(steps.iter().map(|(step, data)| {
        let fixed = Vec::from_iter(data.iter().map(|datum| match datum {
            Datum::Scalar(it) if it.param.is_none() && it.kind == ScalarKind::Aggregate => {
                (None, &graph.scalars[it.bytes.clone()])
            }
            Datum::Scalar(it) => (it.param, &[][..]),
            Datum::Count(_) => (None, &[][..]),
        }));
        let next = numbers.len();
        *numbers.entry((step, fixed)).or_insert(next)
    }));
    let min_times = if steps[0].0.stencil.is_some() { MIN_TILED_TIMES } else { MIN_TIMES };
    // A loop holds whole stages.
    let may_cut = |at: usize| {
        steps.get(at).is_none_or(|it| it.0.opens.is_some() == steps[0].0.opens.is_some())
    };
    let (mut stretches, mut start, mut plain_start) = (Vec::new(), 0, 0);
    while start < keys.len() {
        let rest = if may_cut(start) { &keys[start..] } else { &[] };
        let repeats = (1..=MAX_PERIOD.min(rest.len() / min_times)).rev().filter_map(|period| {
            let times = rest.chunks_exact(period).take_while(|it| *it == &rest[..period]).count();
            let times = times - usize::from(!may_cut(start + times * period));
            (times >= min_times).then_some((start..start + times * period, period))
        });
        let Some(longest) = repeats.max_by_key(|(steps, _)| steps.len()) else {
            start += 1;
            continue;
        };
        stretches.push((plain_start..start, start - plain_start));
        (start, plain_start) = (longest.0.end, longest.0.end);
        stretches.push(longest);
    }
    stretches.push((plain_start..start, start - plain_start));
    stretches.retain(|(steps, _)| !steps.is_empty());
    stretches
}

impl Words {
    pub fn new(is_exact: bool) -> Self {
        Self { is_exact, ..Self::default() }
    }

    pub fn fold(&mut self, graph: &Graph, steps: &[(Step, Vec<Datum>)]) -> Vec<Repetition> {
        let fold = |(stretch, period): (Range<usize>, usize)| {
            let (steps, mut folded) = (&steps[stretch], Vec::new());
            for (place, (step, data)) in steps[..period].iter().enumerate() {
                let column = |operand: usize| {
                    steps[place..].iter().step_by(period).map(move |it| &it.1[operand])
                };
                let operands = (0..data.len()).map(|it| {
                    self.operand(graph, &Vec::from_iter(column(it)), step.stencil.is_some())
                });
                folded.push((step.clone(), operands.collect()));
            }
            Repetition { steps: folded, times: steps.len() / period }
        };
        find_repeats(graph, steps).into_iter().map(fold).collect()
    }

    /// Equal counts share a word, by which the compiler sees that an index which fits one slice fits the other.
    pub fn of_count(&mut self, count: u64) -> Operand {
        if count == 0 || self.is_exact {
            Operand::Constant(count)
        } else {
            Operand::Count(self.count_word(count))
        }
    }

    fn count_word(&mut self, count: u64) -> usize {
        self.by_count.get(&count).copied().unwrap_or_else(|| {
            self.bytes.extend(count.to_le_bytes());
            self.by_count.insert(count, self.count);
            self.next()
        })
    }

    fn next(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }

    /// `column` has the operand's value in each iteration.
    fn operand(&mut self, graph: &Graph, column: &[&Datum], is_tiled: bool) -> Operand {
        let bytes = |it: &Scalar| &graph.scalars[it.bytes.clone()];
        let bits = |it: &Scalar| bytes(it).iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        let number = |datum: &&Datum| match datum {
            Datum::Count(count) => Some(*count),
            // An update may well change it, and a table of a few steps is cheap.
            Datum::Scalar(_) if is_tiled => None,
            Datum::Scalar(it) if it.kind == ScalarKind::Integer && it.param.is_none() => {
                Some(bits(it))
            }
            Datum::Scalar(_) => None,
        };
        if let Some(numbers) = column.iter().map(number).collect::<Option<Vec<_>>>()
            && let [first, second, .., last] = numbers[..]
            && first < second
            && last < 1 << 62
            && numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(second - first))
        {
            return Operand::Stepping([first, second - first].map(|it| self.count_word(it)));
        }
        let start = self.bytes.len();
        let (operand, start, stride) = match column[0] {
            &Datum::Count(count) if column.iter().all(|it| *it == column[0]) => {
                return self.of_count(count);
            }
            Datum::Count(_) => {
                self.bytes.extend(column.iter().filter_map(number).flat_map(u64::to_le_bytes));
                return Operand::Table(self.next());
            }
            &Datum::Scalar(Scalar { param: Some(param), .. }) => {
                if !self.by_param.contains_key(&param) {
                    self.params.push((start, param));
                    let word = self.next();
                    self.by_param.insert(param, (word, start));
                }
                (Operand::Value(self.by_param[&param].0), self.by_param[&param].1, 0)
            }
            Datum::Scalar(first) => {
                let is_same =
                    |it: &&Datum| matches!(it, Datum::Scalar(it) if bytes(it) == bytes(first));
                match column.iter().all(is_same) {
                    true if self.is_exact && first.is_assumed => {
                        return Operand::Constant(bits(first));
                    }
                    true => (Operand::Value(self.next()), start, 0),
                    false => (Operand::Table(self.next()), start, first.size),
                }
            }
        };
        for (iteration, datum) in column.iter().enumerate() {
            let Datum::Scalar(scalar) = datum else { continue };
            let place = start + iteration * stride;
            self.bytes.resize(self.bytes.len().max(place + scalar.size), 0);
            for to in (place..place + scalar.size).step_by(scalar.bytes.len()) {
                self.bytes[to..][..scalar.bytes.len()].copy_from_slice(bytes(scalar));
                let is_free = !scalar.is_assumed || scalar.param.is_some();
                self.carried.extend(is_free.then(|| Carried { from: scalar.bytes.clone(), to }));
            }
        }
        operand
    }
}
