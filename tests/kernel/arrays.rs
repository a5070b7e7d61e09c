//! Arrays are values, which C's are not.

use crate::expressions::combinations;

const LEN: usize = 3;
const PRIMES: [u16; 4] = [2, 3, 5, 65_521];
const GRID: [[i8; 3]; 2] = [[1, -2, 3], [-128, 5, 127]];
const WEIGHTS: [f32; 3] = [0.25, -0.0, f32::INFINITY];
const FLAGS: [bool; 3] = [true, false, true];

expressions! {
    fn are_built_indexed_and_copied(i: usize, j: usize) -> i64, on combinations(&[0, 1, 2]);
    [10, 20, 30][i], [i, j, 7][j], [i; 4][3], [[i; 2]; LEN][j][1], [[1, 2, 3], [4, 5, 6]][i % 2][j],
    PRIMES[i + 1], PRIMES[3], GRID[i % 2][j], WEIGHTS[i].to_bits(), FLAGS[i],
    PRIMES.len(), GRID.len(), GRID[i % 2].len(), [i; LEN * 2].len(), PRIMES.is_empty(),
    { let v: [u8; 3] = [255, 1, 2]; v[i] + v[j] } => [255u8, 1, 2][i].wrapping_add([255, 1, 2][j]),

    { let mut v = [0; LEN]; v[i] = 5; v[j] += 2; v[0] * 100 + v[1] * 10 + v[2] },
    { let mut v = [[0; 3]; 3]; v[i][j] = 1; v[j][i] += 2; v[i][j] * 10 + v[0][1] },
    { let mut v = [false; 3]; v[i] = true; v[j] },
    { let v = [2, 0, 1]; v[v[v[i]]] },
    { let mut v = PRIMES; v[i] = 0; v[j] + PRIMES[i] },
    { let mut v = [1, 2, 3]; let w = v; v[i] = 9; w[j] * 10 + v[j] },
    { let mut v = [1, 2, 3]; let mut w = [0; 3]; w = v; w[i] = 9; w[j] * 10 + v[j] },
    { let mut v = [1, 2, 3]; v = [v[2], v[0], v[1]]; v[i] },
    { let mut v = [[1, 2], [3, 4]]; v = [v[1], v[0]]; v[i % 2][j % 2] },
    { let mut v = GRID; v[0] = v[1]; v[1][i] = 0; v[0][j] },
    { let row = GRID[i % 2]; row[j] },
    { let v = if i < j { [1, 2, 3] } else { [4, 5, 6] }; v[i] },
    (if i < j { GRID[0] } else { GRID[1] })[j],
    { let v; if i == 0 { v = [7; 3]; } else { v = [i, j, 9]; } v[j] },
    { let mut v = [[[0u8; 2]; 3]; 4]; v[i + 1][j][1] = 8; v[2][1][1] + v[i + 1][j][0] },
    { let mut x = 0; for k in 0..3 { let mut v = [1; 3]; v[k] += k; x += v[i]; } x },
    { let mut v = [0; 40]; for k in 0..v.len() { v[k] = k * k; } v[i * 13 + j] },
}
