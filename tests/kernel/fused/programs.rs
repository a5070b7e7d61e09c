//! Random programs of those kernels, on ranges and views that alias in many ways.

use kernweave::prelude::*;
use kernweave::{Result, Scratch};

use super::kernels::*;

const BUFFERS: usize = 3;
const SCRATCH: usize = 2;
const KINDS: usize = 41;
/// Each buffer has room for two ranges of the largest size, and a little more.
const LEN: usize = 2 * 15 * 21 + 80;

/// SplitMix64.
#[derive(Clone)]
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % limit
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())]
    }
}

/// The seed gives the program's tasks, and the rest is what an update may change.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub seed: u64,
    pub rows: usize,
    pub columns: usize,
    /// All ranges of the first buffer lie so much further on.
    pub offset: usize,
    pub factor: u32,
    /// So many `fragile` tasks come before the one that fails.
    pub failing: Option<usize>,
}

pub struct Memory {
    pub buffers: Vec<Buffer<u32>>,
    pub param: Param<u32>,
    pub recipe: Param<Recipe>,
}

struct Recorder<'a> {
    program: Program,
    random: Random,
    memories: Vec<&'a mut Slice<u32>>,
    param: &'a Param<u32>,
    recipe: &'a Param<Recipe>,
    /// Most tasks read what the one before has written: a memory, and an offset in it.
    latest: (usize, usize),
    fragile_tasks: usize,
}

impl Memory {
    pub fn new(device: &Device) -> Result<Self> {
        let mut random = Random(1);
        let mut values = || Vec::from_iter((0..LEN).map(|_| random.below(1 << 32) as u32));
        let buffers = (0..BUFFERS).map(|_| device.upload(&values())).collect::<Result<_>>()?;
        let recipe = Param::new(Recipe { mixing: Mixing::Add, factor: 1, reach: None });
        Ok(Self { buffers, param: Param::new(3), recipe })
    }
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut random = Random(!seed);
        let (rows, columns) = (random.pick(&[3, 8, 15]), random.pick(&[4, 16, 21]));
        Self { seed, rows, columns, offset: 0, factor: 5, failing: None }
    }

    /// Returns the number of `fragile` tasks outside loops.
    pub fn record(self, memory: &mut Memory) -> usize {
        let mut scratches: [Scratch<u32>; SCRATCH] = [(); SCRATCH].map(|()| scratch(LEN));
        let buffers = memory.buffers.iter_mut().zip([self.offset, 0, 0]);
        let mut memories = Vec::from_iter(buffers.map(|(it, offset)| &mut it[offset..]));
        memories.extend(scratches.iter_mut().map(|it| &mut **it));
        let (random, param, recipe) = (Random(self.seed), &memory.param, &memory.recipe);
        let mut recorder = Recorder {
            program: self,
            random,
            memories,
            param,
            recipe,
            latest: (0, 0),
            fragile_tasks: 0,
        };
        for _ in 0..2 + recorder.random.below(3) {
            recorder.stretch();
        }
        recorder.fragile_tasks
    }
}

impl Recorder<'_> {
    fn stretch(&mut self) {
        let (form, tasks) = (self.random.below(6), 2 + self.random.below(4));
        let start = (self.random.clone(), self.latest);
        let tasks = |it: &mut Self, step: usize, is_in_loop| {
            (it.random, it.latest) = start.clone();
            (0..tasks).for_each(|_| it.task(step, is_in_loop));
        };
        match form {
            0 | 1 => (0..5).for_each(|step| tasks(self, step, false)),
            2 => {
                let mut flag = scratch(1);
                fill(&mut flag, 1_u32);
                repeat(3).while_set(&mut flag, |_| tasks(self, 0, true));
            }
            _ => tasks(self, 0, false),
        }
    }

    fn task(&mut self, step: usize, is_in_loop: bool) {
        let (Program { rows, columns, factor, failing, .. }, random) =
            (self.program, &mut self.random);
        let whole = rows * columns;
        let n = if random.below(8) == 0 { whole - 3 } else { whole };
        let place = |random: &mut Random| {
            (random.below(BUFFERS + SCRATCH), random.pick(&[0, 0, 0, 0, 0, 1, step, whole + 8]))
        };
        let from = if random.below(4) == 0 { place(random) } else { self.latest };
        let mut to = place(random);
        let (x, y): (&Slice<u32>, &mut Slice<u32>) = if from.0 == to.0 {
            to.1 = if from.1 > whole { 0 } else { whole + 8 };
            let (low, high) = self.memories[to.0].split_at_mut(whole + 8);
            if to.1 == 0 { (high, low) } else { (&low[from.1..], high) }
        } else {
            let [x, y] = self.memories.get_disjoint_mut([from.0, to.0]).unwrap();
            (&x[from.1..], &mut y[to.1..])
        };
        self.latest = to;
        let (grid, shape, blocks) = ([columns, rows], [rows, columns], n.div_ceil(BLOCK));
        let (table, x, block) = (&x[..whole], &x[..n], random.pick(&[256, 256, 64, BLOCK]));
        match random.below(KINDS) {
            0 | 1 => affine(factor, x, &mut y[..n]).block(block).over(n),
            2 => affine(self.param, x, &mut y[..n]).over(n),
            3 => affine(random.pick(&[step, step * step]) as u32, x, &mut y[..n]).over(n),
            4 | 5 => accumulate(x, &mut y[..n]).block(block).over(n),
            6 => shift(random.pick(&[0, 1, self.program.offset % 2]), x, &mut y[..n]).over(n),
            7 => reverse(x, &mut y[..n]).over(n),
            8 => where_even(x, &mut y[..n]).over(n),
            9 => pairs(x, &mut y[..n]).over(n / 2),
            10 => thirds(x, &mut y[..n]).over(n / 3),
            11 => gather(x, &mut y[..n]).over(n),
            12 => histogram(x, &mut y[..5]).over(n),
            13 if n == whole => positions(&mut y[..n]).block([8, 4]).over(grid),
            13 => positions(&mut y[..n]).block(block).over(n),
            14 => bias(columns, x, &mut y[..n]).over(n),
            15 => row_sums(&table.view(shape), &mut y[..rows]).over(rows),
            16 | 17 => {
                cells(random.below(4) == 0, &table.view(shape), &mut y[..whole].view_mut(shape))
                    .over(grid)
            }
            18 => interior(&table.view(shape), &mut y[..whole].view_mut(shape))
                .over([columns - 2, rows - 2]),
            19 => derive(x, &mut y[..1]).over(1),
            20 => bump(y).over(1),
            21 => scale(x, &mut y[..n]).over(n),
            22 => block_sums(x, &mut y[..blocks]).grid(blocks),
            23 => mirror(x, &mut y[..n]).grid(blocks),
            24 if random.below(2) == 0 => {
                let width = random.pick(&[1, 2, columns - 1]);
                fill(&mut y[..whole].view_mut(shape).part_mut((.., ..width)), factor);
            }
            25 if random.below(2) == 0 => {
                let (width, first) = (random.pick(&[1, 2, columns - 1]), random.below(2));
                let from = table.view(shape);
                copy(
                    &from.part((.., first..first + width)),
                    &mut y[..whole].view_mut(shape).part_mut((.., ..width)),
                );
            }
            24 => fill(&mut y[..n], factor),
            25 => copy(x, &mut y[..n]),
            26 => {
                let mut between = scratch(n);
                affine(factor, x, &mut between).over(n);
                accumulate(&between, &mut y[..n]).over(n);
            }
            27 => {
                let mut number = scratch(1);
                derive(x, &mut number).over(1);
                scale(&number, &mut y[..n]).over(n);
            }
            28 => total(x, &mut y[..1]).over(n),
            29 | 30 => {
                let (mut sum, mut number) = (scratch(1), scratch(1));
                total(x, &mut sum).over(n);
                let factor = if random.below(2) == 0 {
                    &sum
                } else {
                    derive(&sum, &mut number).over(1);
                    &number
                };
                scale(factor, &mut y[..n]).over(n);
            }
            31 => {
                let mut sum = scratch(1);
                tile_sum(x, &mut sum).grid(1);
                scale(&sum, &mut y[..n]).over(n);
            }
            33..=35 => {
                let (mut between, reach) = (scratch(n), random.pick(&[None, None, Some(step)]));
                let mixing = random.pick(&[Mixing::Add, Mixing::Rotate]);
                match random.below(3) {
                    0 => split(self.recipe, x, &mut between).over(n),
                    _ => split(Recipe { mixing, factor, reach }, x, &mut between).over(n),
                }
                join::<3>(&mut between, &mut y[..n]).over(n);
            }
            36 => claim(x, &mut y[..n]).over(n),
            37 | 38 => across_lanes(columns, x, &mut y[..n]).grid(blocks),
            32 => block_scale(x, &mut y[..n]).grid(blocks),
            _ => {
                let fails = !is_in_loop && failing == Some(self.fragile_tasks);
                self.fragile_tasks += usize::from(!is_in_loop);
                fragile(if fails { 2 } else { u32::MAX }, &mut y[..n]).over(n);
            }
        }
    }
}
