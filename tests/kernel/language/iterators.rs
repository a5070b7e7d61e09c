//! Iterators over ranges, slices and arrays, and parts of slices.

both_ways! {
    mod chains(a, b, x);
    types {
        const WEIGHTS: [i32; 3] = [1, -2, 5];
    }
    helpers {
        fn twice(v: i32) -> i32 { 2 * v }
        fn total(x: &[i32]) -> i32 { x.iter().sum() }
        fn digits<const N: usize>(all: &[i32; N]) -> i32 { all.iter().fold(0, |sum, v| sum * 3 + v) }
    }
    cases {
        x.iter().sum::<i32>(),
        x.iter().map(|&v| v as i64).product::<i64>(),
        x.iter().map(|&v| v as f32 * 0.5).sum::<f32>().to_bits(),
        x.iter().copied().map(twice).rev().fold(a, |sum, v| sum * 2 + v),
        x.iter().zip(WEIGHTS).map(|(v, w)| v * w).sum::<i32>(),
        x.iter().zip(x.iter().skip(1)).enumerate().map(|(k, (p, q))| k as i32 * (p - q)).sum::<i32>(),
        x.iter().rev().enumerate().fold(0, |sum, (k, v)| sum * 2 + k as i32 * v),
        x.iter().enumerate().rev().fold(0, |sum, (k, v)| sum * 2 + k as i32 * v),
        x.iter().filter(|&&v| v > a).enumerate().map(|(k, v)| k as i32 * v).sum::<i32>(),
        x.iter().filter(|v| **v != b).rev().fold(0, |sum, v| sum * 2 + v),
        x.iter().filter_map(|v| v.checked_div(a)).take_while(|&v| v != 0).count(),
        x.iter().skip(a as usize % 9).step_by(2).take(b as usize % 5).fold(1, |sum, v| sum * 3 + v),
        x.iter().any(|&v| v == a) as i32 + 2 * x.iter().all(|&v| v > b) as i32 + 4 * x.contains(&b) as i32,
        x.iter().position(|&v| v == a).map_or(-1, |k| k as i32),
        x.iter().copied().find(|&v| v < a).unwrap_or(99),
        x.iter().copied().min().unwrap_or(a) - x.iter().map(|v| v * b).max().unwrap_or(1),
        x.first().copied().unwrap_or(a) + 10 * x.last().copied().unwrap_or(b),
        WEIGHTS.get(a as usize).copied().unwrap_or(b) + [a, b].last().unwrap() + WEIGHTS.contains(&a) as i32,
        match x { [] => a, [only] => *only, [first, .., last] => first - last },
        x.iter().copied().reduce(|all, v| all * 2 - v).unwrap_or_default(),
        { let mut all = [0; 3]; all.copy_from_slice(&WEIGHTS); if let Some(v) = all.get_mut(a as usize) { *v += b; } digits(&all) },
        x.windows(2).map(|w| (w[1] - w[0]).abs()).sum::<i32>(),
        x.chunks(3).fold(0, |sum, part| sum * 7 + total(part) + part.len() as i32),
        x.chunks_exact(2).rev().fold(0, |sum, pair| sum * 7 + pair[0] - pair[1]),
        total(&x[x.len() / 2..]) + 3 * total(&x[..x.len() / 2]) + total(&WEIGHTS) + total(&[a, b]),
        { let local = [a, b, 4, 5]; let middle = &local[1..=2]; middle[0] * middle[1] + total(&local[2..]) },
        (a..b).map(|k| k * k).sum::<i32>(),
        (a..=b).rev().step_by(3).filter(|k| k % 2 == 0).fold(0_i64, |sum, k| sum / 2 + k as i64),
        (a..b).step_by(4).rev().fold(0_i64, |sum, k| sum / 2 + k as i64),
        (a as i8..=b as i8).enumerate().skip(2).map(|(n, k)| n as i64 * k as i64).sum::<i64>(),
        (a..).zip(x).map(|(k, v)| k * v).sum::<i32>(),
        (250..=255_u8).rev().zip(1..).map(|(p, q)| p as i32 * q).sum::<i32>(),
        (0..4).map(|i| (0..i).map(|j| i * j + a).sum::<i32>()).sum::<i32>(),
        { let mut sum = 0; for (dx, dy) in [(0, 1), (a, 2), (3, b)] { sum = sum * 2 + dx * dy; } sum },
        { let mut sum = 0; 'rows: for &v in x { for (k, w) in WEIGHTS.iter().enumerate() { if v == a { continue 'rows; } if *w == b { break 'rows; } sum += v * k as i32; } } sum },
        { let mut all = [a, b, 1]; for v in all { all[2] += v; } all[2] },
        { let mut all = [a, b, 1]; for (k, v) in all.iter_mut().enumerate() { *v += k as i32; } for v in &mut all { *v *= 2; } digits(&all) },
        { let mut all = [a, b, 1]; all.iter_mut().zip(x).for_each(|(to, from)| *to -= from); all.swap(0, 2); digits(&all) },
        { let mut all = [a; 2]; all.fill(b); digits(&all) },
        { let mut seen = 0; let found = x.iter().map(|v| { seen += 1; v }).any(|&v| v == 7); seen + 10 * found as i32 },
    }
}
