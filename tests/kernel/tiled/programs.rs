//! Seeded random programs of stencils.

use fastrand::Rng;
use kernweave::prelude::*;
use kernweave::{Param, Result};

use super::kernels::*;

const FIELDS: usize = 4;
const KINDS: u32 = 5;
const MAX_STEPS: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub seed: u64,
    pub rows: usize,
    pub columns: usize,
    pub salt: u32,
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// An index that comes from memory is out of range, in the second step.
    OfData,
    OfPosition,
}

pub struct Memory {
    pub fields: Vec<Buffer<u32>>,
    pub coarse: Buffer<u32>,
    pub results: Buffer<u32>,
    kinds: Buffer<u32>,
    table: Buffer<u32>,
    pub param: Param<u32>,
}

impl Memory {
    pub fn new(device: &Device, program: &Program) -> Result<Self> {
        let (mut random, len) = (Rng::with_seed(program.seed), program.rows * program.columns);
        let mut noise = |len: usize, below: u32| {
            device.upload(&Vec::from_iter((0..len).map(|_| random.u32(0..below))))
        };
        Ok(Self {
            fields: (0..FIELDS).map(|_| noise(len, u32::MAX)).collect::<Result<_>>()?,
            coarse: noise(len / 4, u32::MAX)?,
            results: noise(5 + MAX_STEPS, 1)?,
            kinds: noise(len, KINDS)?,
            table: noise(KINDS as usize, u32::MAX)?,
            param: Param::new(7),
        })
    }

    pub fn contents(&self) -> Result<Vec<Vec<u32>>> {
        self.fields.iter().chain([&self.coarse, &self.results]).map(|it| it.to_vec()).collect()
    }
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let [rows, columns] = match seed % 5 {
            0 => [random.usize(5..12), random.usize(420..500)],
            1 => [random.usize(350..400), random.usize(6..14)],
            2 => [random.usize(130..170), random.usize(130..200)],
            _ => [random.usize(46..80), random.usize(46..80)],
        };
        Self { seed, rows, columns, salt: 1, failure: None }
    }

    /// It takes a few steps, each of the same few tasks. The fields may change places between them.
    pub fn record(&self, memory: &mut Memory) {
        let mut random = Rng::with_seed(!self.seed);
        let (steps, tasks, rotates) =
            (random.usize(2..=MAX_STEPS), random.usize(1..6), random.bool());
        let (Self { rows, columns, .. }, Memory { fields, coarse, results, kinds, table, param }) =
            (*self, memory);
        let (len, shape, size, half) =
            (rows * columns, [rows, columns], [columns, rows], [rows / 2, columns / 2]);
        let (coarse, kinds, mut lasting) =
            (&mut coarse[..half[0] * half[1]], &kinds[..len], scratch(len));
        let mut fields =
            Vec::from_iter(fields.iter_mut().map(|it| &mut it[..len]).chain([&mut *lasting]));
        for step in 0..steps {
            let (mut random, mut fresh) = (random.clone(), scratch(len));
            let mut all =
                Vec::from_iter(fields.iter_mut().map(|it| &mut **it).chain([&mut *fresh]));
            for _ in 0..tasks {
                let (from, count) = (random.usize(0..all.len()), all.len());
                let [u, v] =
                    all.get_disjoint_mut([from, (from + random.usize(1..count)) % count]).unwrap();
                let place = random.usize(0..len);
                let part = place.min(len / 3)..len - random.usize(0..2 * columns);
                match random.usize(0..29) {
                    0..3 => five_point(&u.view(shape), &mut v.view_mut(shape))
                        .over([columns - 2, rows - 2]),
                    3..5 => lopsided(rows, columns, random.i32(-3..3), random.i32(-1..5), u, v)
                        .over(size),
                    5 => {
                        clamped(random.i32(0..3), &u.view(shape), &mut v.view_mut(shape)).over(size)
                    }
                    6 => mirrored(&u.view(shape), &mut v.view_mut(shape)).over(size),
                    7 => periodic(columns, u, v).over(len),
                    8 => push(&u.view(shape), &mut v.view_mut(shape)).over(size),
                    9 => red_black(step % 2, &mut v.view_mut(shape)).over(size),
                    10 => ghost_rows(random.bool(), &mut v.view_mut(shape)).over(columns),
                    11 => ghost_columns(columns, v).over(rows),
                    12 => source(place, self.salt * (step * step) as u32, v).over(1),
                    13 => probe(place, 5 + step, u, results).over(1),
                    14 => blend(&*param, u, v).over(len),
                    15 => weigh(kinds, table, v).over(len),
                    16 => copy(u, v),
                    17 => copy(
                        &u.view(shape).part((1..rows, 0..columns - 2)),
                        &mut v.view_mut(shape).part_mut((0..rows - 1, 2..columns)),
                    ),
                    18 => fill(&mut v[..(1 + place / columns) * columns], self.salt),
                    19 => count_odd(&u.view(shape), &mut results[..4]).over(size),
                    20 => restrict(&u.view(shape), &mut coarse.view_mut(half))
                        .over([half[1], half[0]]),
                    21 => copy(&u[part.clone()], &mut v[part]),
                    22 => fill(&mut v[part], self.salt),
                    23 => blend(3, &u[part.clone()], &mut v[part.clone()]).over(part.len()),
                    24 => blend(5, u, v).over(1 + place),
                    25 => mark(v, &mut coarse[..256]).over(256),
                    26 => window(&u.view(shape), &mut v.view_mut(shape)).over(size),
                    27 => shifted(&u.view(shape), &mut v.view_mut(shape)),
                    _ => {
                        prolong(&coarse.view(half), &mut v.view_mut(shape)).over([half[1], half[0]])
                    }
                }
            }
            let [u, v] = all.get_disjoint_mut([0, 1]).unwrap();
            match self.failure.filter(|_| step == 1) {
                Some(Failure::OfData) => weigh(kinds, &table[1..], u).over(len),
                Some(Failure::OfPosition) => {
                    careless(&u.view(shape), &mut v.view_mut(shape)).over(size)
                }
                None => {}
            }
            five_point(&u.view(shape), &mut v.view_mut(shape)).over([columns - 2, rows - 2]);
            fields[..2 + self.seed as usize % 2].rotate_left(rotates.into());
        }
        total(fields[FIELDS], &mut results[4..5]).over(len);
    }
}
