//! `match`, `if let`, `Option`, tuples, enums, closures and jumps with values.

both_ways! {
    mod matching(a, b, x);
    types {
        #[derive(Clone, Copy, PartialEq, KernelType)]
        enum Wall { None, Open = 5, Closed = -3 }
        #[derive(Clone, Copy, KernelType)]
        struct Cell { wall: Wall, depth: Option<u8>, corner: (i32, bool) }
        const SEVEN: i32 = 7;
    }
    helpers {
        fn wall(a: i32) -> Wall {
            match a { ..0 => Wall::Closed, 0 | 1 => Wall::None, _ => Wall::Open }
        }
        fn cell(a: i32, b: i32) -> Cell {
            Cell { wall: wall(a), depth: (b > 0).then(|| b as u8), corner: (a - b, a < b) }
        }
        fn quotient(a: i32, b: i32) -> Option<i32> {
            let half = a.checked_div(b)?.checked_rem(b - 1)?;
            let Some(root @ 0..=5) = half.checked_add(1) else { return None };
            Some(root)
        }
        fn sorted((a, b): (i32, i32)) -> (i32, i32) {
            if a < b { (a, b) } else { (b, a) }
        }
    }
    cases {
        match a { 0 => 10, 1..=3 => 20, -7 | SEVEN => 30, n if n > b => n, n @ ..-2 => -n, _ => 5 },
        match (a, b) { (0, 0) => 1, (0, _) | (_, 0) => 2, (p, q) if p == q => 3, (p, ..) => p },
        match [a, b, 3] { [0, ..] => 1, [.., 1, _] => 2, [p, _, r] => p * r },
        match a as f32 { 0.0 => 1, ..0.0 => 2, _ => 3 },
        match a < b { true => 1, false => 2 },
        match wall(a) { Wall::None => 1, Wall::Open if b > 0 => 2, Wall::Open => 3, Wall::Closed => 4 },
        wall(a) as i32 + (wall(a) == wall(b)) as i32 + 2 * (wall(a) != Wall::Open) as i32,
        match cell(a, b) {
            Cell { wall: Wall::Open, depth: Some(depth @ 1..10), .. } => depth as i32,
            Cell { depth: None, corner: (offset, true), .. } => offset,
            Cell { corner, .. } => -corner.0,
        },
        Cell { wall: Wall::Open, ..cell(a, b) }.corner.0,
        matches!(a, 1 | 2 | 100) as i32 + matches!(quotient(a, b), Some(n) if n > 1) as i32,
        quotient(a, b).unwrap_or(-1),
        quotient(a, b).or(quotient(b, a)).map_or(-1, |it| it + b),
        quotient(a, b).map(|it| [it, b]).unwrap_or([8, 9])[1],
        quotient(a, b).filter(|it| it % 2 == 0).and_then(|it| quotient(b, it)).unwrap_or_else(|| a),
        (quotient(a, b) == quotient(b, a)) as i32 + 2 * (quotient(a, b) != None) as i32 + 4 * ((a, 1) == (b, 1)) as i32,
        quotient(a, b).is_some_and(|it| it > 1) as i32 + 2 * quotient(a, b).is_none_or(|it| it > 1) as i32,
        if let Some(n) = quotient(a, b) { n } else if let (0, n) = (a, b) { n } else { -5 },
        if a > 0 && let Some(n) = quotient(a, b) && let Some(m) = x.get(n as usize) && *m > 0 { n + *m } else { 77 },
        { let (mut left, mut steps) = (a, 0); while let Some(next @ 1..) = left.checked_sub(3) { left = next; steps += 1; } steps },
        { let mut total = 0; for k in 0..6 { match (k + a) % 4 { 0 => continue, n if n == b => break, n => total += n } } total },
        { let (low, high) = sorted((a, b)); let pair = sorted((high, 3)); low * pair.1 },
        { let (mut p, mut q) = (a, [b, 1]); (p, q[1]) = (q[0], p); [q[0], _] = [p + 1, 0]; p + 10 * q[0] + 100 * q[1] },
        { let (mut p, mut q) = (a, b); std::mem::swap(&mut p, &mut q); p - q },
        { let mut n = a; let found = loop { n += 1; if n % 5 == 0 { break (n, b); } }; found.0 - found.1 },
        { let mut c = a; 'skip: { if a < b { break 'skip; } c = b; } assert! { c <= a } c },
        'search: { for k in 0..4 { if k == a { break 'search k * b; } }; -1_i32 },
        (1..7).contains(&a) as i32 + 2 * (..=b).contains(&(a + 1)) as i32 + 4 * (0.5..).contains(&(a as f32)) as i32,
        { const STEPS: [i32; 3] = [4, 5, 6]; const LEN: usize = STEPS.len(); let zeros = [0; LEN]; STEPS[a as usize % LEN] + zeros[2] },
        i32::max(a, b) + i64::from(a) as i32 + f32::from(a as i16) as i32 + u32::from(a < b) as i32 + std::cmp::min(a, b),
        { let wide: i64 = a.into(); wide << 33 },
    }
}

both_ways! {
    mod closures(a, b, x);
    types {}
    helpers {}
    cases {
        { let scale = |v: i32| v * a; let a = b; scale(a) + scale(2) },
        { let v = a; let add = |p: i32, v: i32| p - v; add(b, v) + add(v, b) * 3 },
        { let mut calls = 0; let mut count = |by| { calls += by; calls }; count(a) * count(b) },
        { let sign = |v: i32| -> i32 { if v < 0 { return -1; } for k in 0..3 { if k == v { return 0; } } 1 }; sign(a) + 3 * sign(b) },
        { let inner = |v: i32| v + a; let outer = |a: i32| inner(a * 2); outer(b) },
        { let swapped = |(p, q): (i32, i32)| (q, p); swapped(swapped((a, b))).0 },
        { let half = |v| v * 0.5; (half(a as f32) + half(16777217.0)) as i64 },
        { let at = |k: usize| Some(*x.get(k)? + *x.get(k + 1)?); at(a as usize % 8).unwrap_or(b) },
        { let (first, less) = (a, |v: i32| v - b); less(first) },
        (|| a - b)(),
        { let squares: [i32; 4] = std::array::from_fn(|k| k as i32 * a); squares.map(|v| v + b).map(i32::abs)[3] },
        { let mut grid = [[a; 2]; 2]; let cell = &mut grid[1][(b & 1) as usize]; *cell += 1; *cell *= 2; grid[1][0] - grid[1][1] },
        { let mut v = a; let r = &mut v; let v = 5; *r += v; *r },
    }
}
