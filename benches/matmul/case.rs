//! The shapes that are measured.

use std::fmt;

const SQUARES: [usize; 12] = [32, 48, 64, 96, 128, 160, 192, 256, 512, 1024, 2048, 4096];
const SKINNY: [[usize; 3]; 9] = [
    [16, 16, 128],
    [16, 16, 256],
    [16, 16, 512],
    [16, 16, 16384],
    [512, 512, 8],
    [512, 512, 32],
    [4096, 1, 128],
    [4096, 1, 4096],
    [16, 4096, 4096],
];
const TRANSPOSED_SQUARES: [usize; 4] = [64, 96, 128, 1024];
const DOUBLE_SQUARES: [usize; 6] = [64, 96, 128, 160, 256, 2048];

#[derive(Clone, Copy)]
pub struct Case {
    pub is_double: bool,
    /// These are m, n and k.
    pub sizes: [usize; 3],
    pub transposes: [bool; 2],
}

impl Case {
    pub fn all() -> impl Iterator<Item = Self> {
        let plain = |sizes| Self { is_double: false, sizes, transposes: [false; 2] };
        let square = move |size| plain([size; 3]);
        let transposed = TRANSPOSED_SQUARES.into_iter().flat_map(move |size| {
            [[false, true], [true, false], [true, true]]
                .map(|transposes| Self { transposes, ..square(size) })
        });
        let doubles = DOUBLE_SQUARES.map(|size| Self { is_double: true, ..square(size) });
        SQUARES.map(square).into_iter().chain(SKINNY.map(plain)).chain(transposed).chain(doubles)
    }

    /// The shapes in which the two factors are stored.
    pub fn shapes(self) -> [[usize; 2]; 2] {
        let ([m, n, k], [a, b]) = (self.sizes, self.transposes);
        [if a { [k, m] } else { [m, k] }, if b { [n, k] } else { [k, n] }]
    }

    pub fn work(self) -> usize {
        self.sizes.iter().product()
    }

    /// A graph has so many products. Large ones hide its launch by themselves.
    pub fn products(self) -> usize {
        if self.work() > 1 << 30 { 2 } else { 32 }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([m, n, k], float) = (self.sizes, if self.is_double { "f64" } else { "f32" });
        let [a, b] = self.transposes.map(|it| if it { 't' } else { 'n' });
        f.pad(&format!("{float}/{a}{b}/{m}x{n}x{k}"))
    }
}
