//! Structs with methods and operators, and generics.

use std::ops::{Add, AddAssign, Mul, Neg, Rem};

use kernweave::{Integer, Number};

both_ways! {
    mod vectors(a, b, x);
    types {
        #[derive(Clone, Copy, KernelType)]
        #[repr(C)]
        struct Vector<T> { x: T, y: T }
        #[derive(Clone, Copy, KernelType)]
        struct Body { at: Vector<f32>, trail: [Vector<f32>; 2], steps: u8, weights: [i32; 2] }
        #[derive(Clone, Copy, KernelType)]
        struct Metres<T>(T, bool);
        #[derive(Clone, Copy, KernelType)]
        struct Counter { state: u32 }
        #[derive(Clone, Copy, KernelType)]
        struct Nothing;
        const CORNERS: [Vector<i32>; 3] = [Vector { x: 1, y: 2 }, Vector { x: -3, y: 4 }, Vector { x: 5, y: -6 }];
    }
    helpers {
        impl<T: Number> Vector<T> {
            const ZERO: Self = Self { x: T::ZERO, y: T::ZERO };

            fn new(x: T, y: T) -> Self { Self { x, y } }
            fn dot(self, other: Self) -> T { self.x * other.x + self.y * other.y }
            fn min(&self, other: &Self) -> Self { Self::new(self.x.min(other.x), self.y.min(other.y)) }
            fn turn(&mut self) -> T { (self.x, self.y) = (self.y, self.x); self.x }
            fn doubled(mut self) -> Self { self += self; self }
            fn convert<U: Number>(self) -> Vector<U> { Vector::new(U::cast(self.x), U::cast(self.y)) }
            fn pick(self, all: &[T], k: usize) -> T { if k < all.len() { all[k] } else { self.x } }
        }
        impl<T: Number> Add for Vector<T> {
            type Output = Self;
            fn add(self, other: Self) -> Self::Output { Self::new(self.x + other.x, self.y + other.y) }
        }
        impl<T: Number> AddAssign for Vector<T> {
            fn add_assign(&mut self, other: Self) { *self = *self + other; }
        }
        impl<T: Number> Mul<T> for Vector<T> {
            type Output = Self;
            fn mul(self, by: T) -> Self { Self::new(self.x * by, self.y * by) }
        }
        impl Mul<Vector<f32>> for f32 {
            type Output = Vector<f32>;
            fn mul(self, it: Vector<f32>) -> Vector<f32> { it * self }
        }
        impl Rem<usize> for Counter {
            type Output = usize;
            fn rem(self, len: usize) -> usize { self.state as usize % len }
        }
        impl<F: Float> Neg for Vector<F> {
            type Output = Self;
            fn neg(self) -> Self { self * -F::ONE }
        }
        impl From<i32> for Counter {
            fn from(seed: i32) -> Self { Self { state: seed as u32 } }
        }
        impl From<bool> for Counter {
            fn from(seed: bool) -> Self { Self { state: seed as u32 + 9 } }
        }
        impl Counter {
            const FIRST: Self = Self::new(3);

            const fn new(state: u32) -> Self { Self { state } }
            fn next(&mut self) -> u32 { self.state = self.state.wrapping_mul(1_664_525).wrapping_add(1); self.state >> 8 }
            fn pair(&mut self) -> (u32, u32) { (self.next(), self.next()) }
        }
        impl<T: Number> Metres<T> {
            fn longer(self) -> Self { Self(self.0 + T::ONE, !self.1) }
        }
        trait System<T: Number, const N: usize> {
            fn slope(&self, y: &[T; N]) -> [T; N];
            fn count(&mut self, calls: &mut u8);
            fn start() -> Self;
        }
        impl<T: Number> System<T, 2> for Vector<T> {
            fn slope(&self, y: &[T; 2]) -> [T; 2] { [self.x * y[1], self.y - y[0]] }
            fn count(&mut self, calls: &mut u8) { self.y += T::ONE; *calls += 1; }
            fn start() -> Self { Self::new(T::ONE, T::ONE) }
        }
        impl System<i32, 1> for Counter {
            fn slope(&self, y: &[i32; 1]) -> [i32; 1] { [y[0] % 7 + self.state as i32] }
            fn count(&mut self, _: &mut u8) { self.state += 2; }
            fn start() -> Self { Self::FIRST }
        }
        fn euler<T: Number, S: System<T, N>, const N: usize>(mut y: [T; N]) -> T {
            let (mut system, mut calls) = (S::start(), 0);
            for _ in 0..3 {
                y = system.slope(&y);
                system.count(&mut calls);
            }
            y[0] + T::cast(calls)
        }
        fn body(a: i32, b: i32) -> Body {
            let at = Vector::new(a, b).convert();
            Body { steps: 3, trail: [at, 2.0 * at], at, weights: [b, a] }
        }
        fn advance(body: &mut Body, by: &Vector<f32>) {
            if body.at.x < 0.0 { return; }
            body.trail[1] = body.at;
            body.at += *by;
            bump(&mut body.steps);
        }
        fn bump<T: Integer>(count: &mut T) { *count += T::ONE; }
        fn power<T: Number, const N: usize>(base: T) -> T { (0..N).fold(T::ONE, |all, _| all * base) }
        fn either<T: KernelType>(first: bool, a: T, b: T) -> T { if first { a } else { b } }
        fn mean<F: Float, const N: usize>(all: [F; N]) -> F { all.iter().copied().sum::<F>() / F::cast(N) }
    }
    cases {
        Vector::new(a, b).dot(Vector { y: a, x: 2 }),
        (Vector::new(a, b) * 3 + Vector::ZERO + CORNERS[a as usize % 3]).y,
        Vector::new(a, b).min(&CORNERS[1]).doubled().x,
        (-(0.5 * Vector::new(a as f32, b as f32))).y.to_bits(),
        Vector::new(a, b).convert::<u8>().y,
        Vector::new(a, b).pick(x, 2),
        Vector::dot(CORNERS[0], Vector::<i32>::new(a, b)),
        { let mut v = Vector::new(a, b); let first = v.turn(); first + 10 * v.y + 100 * v.dot(v) },
        { let mut all = CORNERS; all[a as usize % 3].turn(); all[b as usize % 3] += Vector::new(a, 1); all.iter().fold(0, |sum, v| sum * 9 + v.x - v.y) },
        { let mut all = [Vector::new(a, b); 3]; for v in all.iter_mut().skip(1) { v.turn(); } all.map(|v| v.x)[a as usize % 3] },
        { let mut it = body(a, b); advance(&mut it, &Vector::new(1.0, 2.0)); it.at.dot(it.trail[b as usize % 2]) as i32 + it.steps as i32 + it.weights[1] },
        { let Body { at: Vector { y, .. }, trail: [_, last], .. } = either(a < b, body(a, b), body(b, 1)); (y + last.x) as i32 },
        { let mut random = Counter::from(a); let (p, q) = random.pair(); p ^ (q << 1) ^ random.next() },
        { let mut random = Counter::from(a < b); x.iter().map(|_| random.next() as i64).sum::<i64>() },
        CORNERS[Counter::from(a) % 3].x,
        { let Metres(length, flag) = Metres(a, b > 0).longer(); length + flag as i32 },
        power::<i32, 3>(a) + power::<f32, 2>(b as f32) as i32 + power::<_, 0>(a),
        euler::<_, Vector<i32>, 2>([a, b]) + euler::<_, Counter, 1>([a]) + Counter::new(4).state as i32,
        mean([a as f32, b as f32]).to_bits(),
        either(a < b, (Nothing, Some(a)), (Nothing, None)).1.unwrap_or(b),
    }
}
