//! The order of evaluation, and what names and copies mean where calls change their arguments.

both_ways! {
    mod effects(a, b, x);
    types {
        #[derive(Clone, Copy, KernelType)]
        pub struct Cursor { at: usize, seen: [i32; 3] }

        pub mod cmp {
            #[kernweave::helper]
            pub fn max(a: i32, b: i32) -> i32 { if a.abs() > b.abs() { a } else { b } }
        }
    }
    helpers {
        impl Cursor {
            fn new(a: i32, b: i32) -> Self { Self { at: 0, seen: [a, b, 3] } }
            fn next(&mut self) -> usize { self.at += 1; self.at - 1 }
            fn peek(&self) -> usize { self.at }
            fn skip(&mut self, count: usize) { self.at += count + 2; }
            fn plus(self, count: usize) -> usize { self.at * 10 + count }
            fn filter(&self, weight: i32) -> i32 { self.seen[0] * weight }
            fn spread(&mut self) -> i32 { let mut all = 0; for v in self.seen { self.seen[2] += v; all += v; } all }
        }
        fn spread(r: &mut [i32; 3]) -> i32 { let mut all = 0; for v in *r { r[2] += v; all += v; } all }
        fn first(x: &[i32], count: usize, sum: &mut i32) { *sum += x[0] + count as i32; }
        fn both(p: &mut usize, q: &mut [i32; 3]) { *p += 1; q[0] += *p as i32; }
        fn look(it: &Cursor) -> usize { it.at }
        fn apart(p: &Cursor, q: &Cursor) -> usize { p.at - q.at }
        fn twice(it: &mut Cursor) { it.skip(look(it) + apart(&*it, it)); Cursor::skip(it, look(it)); }
    }
    cases {
        { let add = |r: &mut i32| { let mut s = 1; s += b; *r += s; }; let mut s = a; add(&mut s); s },
        { let put = |r: &mut i32| { let row = [b; 1]; *r += row[0]; }; let mut row = [a; 4]; put(&mut row[3]); row[3] },
        { let mut c = Cursor::new(a, b); let mut all = 0; for v in c.seen { c.seen[2] += v; all += v; } all },
        Cursor::new(a, b).spread() + 2 * spread(&mut [b, a, 1]),
        cmp::max(a, b),
        { let (all, mut c, mut sum) = ([a, b], Cursor::new(a, b), 0); first(&all[c.at..], c.next(), &mut sum); sum },
        { let mut c = Cursor::new(a, b); both(&mut c.at, &mut c.seen); c.seen[0] + c.at as i32 },
        { let mut c = Cursor::new(a, b); c.skip(c.peek()); twice(&mut c); c.at },
        { let mut c = Cursor::new(a, b); c.plus(c.next()) + 100 * c.at },
        { let mut all = [Cursor::new(a, b); 2]; let mut c = all[0]; all[c.peek()].at += c.peek() + 1; all[0].at },
        { let mut c = Cursor::new(a, b); c.skip(1); (0..c.next()).fold(c.next(), |sum, k| sum * 2 + k) },
        { let mut c = Cursor::new(a, b); (5..c.next()).contains(&1) as usize + c.at },
        Cursor::new(a, b).filter(b) + matches!(a, 1 | 2,) as i32,
    }
}
