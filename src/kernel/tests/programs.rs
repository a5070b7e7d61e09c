//! Random kernels of integers, whose indices and guards are near enough to real ones that many checks can go.

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::__kernel::build;
use crate::__kernel::syntax::Primitive::{Bool, I32, I64, U8, U32, Usize};
use crate::__kernel::syntax::{
    Expr, Form, Function, Kind, Operator, Place, Position, Primitive, Range, Root, Site, Step,
    Storage, Type, Variable,
};

const INTEGERS: [Primitive; 8] = [Usize, Usize, Usize, I32, I32, U32, I64, U8];
pub const EDGES: [i128; 9] =
    [-1, -2, 255, 3000, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, 1 << 63];
/// The parameters are `n`, `k`, `flag`, and then these buffers.
const READ: [usize; 4] = [3, 4, 5, 6];
const WRITTEN: [usize; 2] = [5, 6];

pub struct Generator<'a> {
    pub rng: &'a mut TestRng,
    variables: Vec<Variable>,
    in_scope: Vec<usize>,
    /// Guards and accesses take their indices from these, so that they often agree.
    indices: Vec<Expr>,
    loops: usize,
    sites: u32,
}

fn whole(variable: usize) -> Place {
    Place { root: Root::Variable(variable), path: Vec::new() }
}

fn typed(ty: Primitive, kind: Kind) -> Expr {
    Expr { ty: ty.into(), kind }
}

fn constant(ty: Primitive, value: i128) -> Expr {
    typed(ty, Kind::Constant(vec![value as u64 & (u64::MAX >> (64 - ty.bits()))], None))
}

fn cast(value: Expr, ty: Primitive) -> Expr {
    typed(ty, Kind::Cast(value.into()))
}

pub fn kernel(rng: &mut TestRng) -> Function {
    let value = Storage::Value { is_mutable: false };
    let parameters = [
        ("n", Usize, value, 0),
        ("k", I32, value, 0),
        ("flag", Bool, value, 0),
        ("x", U32, Storage::Slice, 0),
        ("u", U32, Storage::Slice, 2),
        ("y", U32, Storage::SliceMut, 0),
        ("v", U32, Storage::SliceMut, 2),
    ];
    let variables =
        parameters.map(|(name, ty, storage, axes)| Variable { name, ty: ty.into(), storage, axes });
    use Position::{BlockInGrid, ThreadInBlock, ThreadInGrid};
    let mut positions = Vec::from([None, Some(0), Some(1)].map(ThreadInGrid));
    if rng.random_ratio(1, 3) {
        let axis = [None, Some(0), Some(1)][rng.random_range(0..3)];
        positions.extend([BlockInGrid(axis), ThreadInBlock(axis)]);
    }
    let indices = positions.into_iter().map(build::position).collect();
    let mut it = Generator {
        rng,
        variables: variables.into(),
        in_scope: vec![0, 1, 2],
        indices,
        loops: 0,
        sites: 0,
    };
    let body = it.block(3);
    build::function("random", Form::Thread(None), it.variables, parameters.len(), body)
}

impl Generator<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.rng.random_range(0..count)
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    fn site(&mut self) -> Site {
        self.sites += 1;
        Site { problem: "it failed", file: file!(), line: self.sites }
    }

    fn variable(&mut self, ty: Primitive, is_mutable: bool) -> usize {
        let storage = Storage::Value { is_mutable };
        self.variables.push(Variable { name: "a", ty: ty.into(), storage, axes: 0 });
        self.in_scope.push(self.variables.len() - 1);
        if ty != Bool {
            let read = typed(ty, Kind::Read(whole(self.variables.len() - 1)));
            self.indices.push(cast(read, Usize));
        }
        self.variables.len() - 1
    }

    fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let (variables, indices) = (self.in_scope.len(), self.indices.len());
        let result = inner(self);
        self.in_scope.truncate(variables);
        self.indices.truncate(indices);
        result
    }

    fn length(&mut self, buffer: usize, axis: usize) -> Expr {
        if self.variables[buffer].axes == 0 {
            build::len(whole(buffer))
        } else {
            build::extent(buffer, axis)
        }
    }

    fn limit(&mut self) -> Expr {
        let (buffer, axis) = (self.pick(&READ), self.below(2));
        if self.below(4) == 0 {
            typed(Usize, Kind::Read(whole(0)))
        } else {
            self.length(buffer, axis)
        }
    }

    fn index(&mut self) -> Expr {
        let [first, second] = [(); 2].map(|()| self.pick(&self.indices.clone()));
        match self.below(14) {
            4 => build::binary(Operator::Divide(self.site()), first, self.limit()),
            5 => build::binary(Operator::Remainder(self.site()), first, self.limit()),
            6 => {
                let ty = self.pick(&[U8, I32, U32]);
                cast(build::binary(Operator::Subtract, cast(first, ty), cast(second, ty)), Usize)
            }
            7 | 8 => self.indices.last().unwrap().clone(),
            0 => build::binary(Operator::Add, first, constant(Usize, 1)),
            1 => build::binary(Operator::Subtract, first, constant(Usize, 1)),
            2 => build::binary(
                Operator::Add,
                build::binary(Operator::Multiply, first, self.limit()),
                second,
            ),
            3 => constant(Usize, self.below(3) as i128),
            _ => first,
        }
    }

    fn integer(&mut self, ty: Primitive, depth: usize) -> Expr {
        let inner = |it: &mut Self| it.integer(ty, depth - 1);
        match self.below(if depth == 0 { 6 } else { 16 }) {
            0 if self.below(3) == 0 => constant(ty, self.pick(&EDGES)),
            0 | 1 => constant(ty, self.below(5) as i128),
            2 => cast(self.limit(), ty),
            3 => cast(self.index(), ty),
            4 | 5 => {
                let variable = self.pick(&self.in_scope.clone());
                cast(build::read(&self.variables, whole(variable)), ty)
            }
            6 => {
                let from = self.pick(&INTEGERS);
                cast(self.integer(from, depth - 1), ty)
            }
            7 => build::branch(self.condition(depth - 1), inner(self), Some(inner(self))),
            8 | 9 => {
                let own = if ty.is_signed() { ("abs", 1) } else { ("div_ceil", 2) };
                let shared =
                    [("min", 2), ("max", 2), ("clamp", 3), ("rem_euclid", 2), ("wrapping_neg", 1)];
                let (name, count) = self.pick(
                    &[&shared[..], &[own, ("saturating_add", 2), ("saturating_sub", 2)]].concat(),
                );
                typed(
                    ty,
                    Kind::Method(name, (0..count).map(|_| inner(self)).collect(), self.site()),
                )
            }
            10 | 11 => {
                use Operator::{BitAnd, BitOr, BitXor, Divide, Remainder, ShiftLeft, ShiftRight};
                let site = self.site();
                let operator = self.pick(&[
                    BitAnd,
                    BitOr,
                    BitXor,
                    ShiftLeft,
                    ShiftRight,
                    Divide(site),
                    Remainder(site),
                ]);
                build::binary(operator, inner(self), inner(self))
            }
            _ => {
                let operator = self.pick(&[Operator::Add, Operator::Subtract, Operator::Multiply]);
                build::binary(operator, inner(self), inner(self))
            }
        }
    }

    fn condition(&mut self, depth: usize) -> Expr {
        use Operator::{And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Or};
        let comparison =
            self.pick(&[Less, Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual]);
        match self.below(if depth == 0 { 6 } else { 10 }) {
            0 => typed(Bool, Kind::Read(whole(2))),
            1 | 2 => {
                let ty = self.pick(&INTEGERS);
                build::binary(comparison, self.integer(ty, depth), self.integer(ty, depth))
            }
            3 => build::binary(comparison, self.index(), constant(Usize, self.below(3) as i128)),
            4 | 5 => build::binary(comparison, self.index(), self.limit()),
            6 => build::not(self.condition(depth - 1)),
            _ => build::binary(
                self.pick(&[And, And, Or]),
                self.condition(depth - 1),
                self.condition(depth - 1),
            ),
        }
    }

    /// Mostly there is a guard, which is now and then wrong by one.
    fn access(
        &mut self,
        buffers: &[usize],
        statement: impl FnOnce(&mut Self, Place) -> Expr,
    ) -> Expr {
        let (buffer, mut guard) = (self.pick(buffers), constant(Bool, 1));
        let mut place = whole(buffer);
        for axis in 0..self.variables[buffer].axes.max(1) {
            let value = if self.below(5) == 0 { self.integer(Usize, 2) } else { self.index() };
            let fits = match self.below(12) {
                0 => constant(Bool, 1),
                1 => build::binary(Operator::LessOrEqual, value.clone(), self.length(buffer, axis)),
                2 => build::binary(Operator::Less, value.clone(), self.limit()),
                _ => build::binary(Operator::Less, value.clone(), self.length(buffer, axis)),
            };
            guard = build::binary(Operator::And, guard, fits);
            place.path.push(Step::Index(value, Some(self.site())));
        }
        let statement = statement(self, place);
        if self.below(8) == 0 { statement } else { build::branch(guard, statement, None) }
    }

    fn block(&mut self, depth: usize) -> Expr {
        self.scoped(|it| {
            build::sequence((0..1 + it.below(4)).map(|_| it.statement(depth)).collect(), None)
        })
    }

    fn statement(&mut self, depth: usize) -> Expr {
        let ty = self.pick(&INTEGERS);
        let mutable = self
            .in_scope
            .iter()
            .filter(|&&it| self.variables[it].storage == Storage::Value { is_mutable: true });
        let mutable = Vec::from_iter(mutable.copied());
        build::unit(match self.below(if depth == 0 { 9 } else { 14 }) {
            0 | 1 => {
                let (value, is_mutable) = (self.integer(ty, 2), self.below(2) == 0);
                Kind::Let(self.variable(ty, is_mutable), Some(value.into()))
            }
            choice @ (2..=4) if !mutable.is_empty() => {
                let (target, operator) =
                    (self.pick(&mutable), self.pick(&[None, Some(Operator::Add)]));
                let ty = self.variables[target].ty.innermost();
                let assign = |value: Expr| Kind::Assign(whole(target), operator, value.into());
                if choice == 2 {
                    return self.access(&READ, |_, place| {
                        build::unit(assign(cast(typed(U32, Kind::Read(place)), ty)))
                    });
                }
                assign(self.integer(ty, 1))
            }
            5 => {
                let jump = match self.below(3) {
                    0 if self.loops > 0 => Kind::Break(self.below(self.loops), None),
                    1 if self.loops > 0 => Kind::Continue(self.below(self.loops)),
                    _ => Kind::Return(None),
                };
                Kind::If(self.condition(1).into(), build::unit(jump).into(), None)
            }
            0..=8 => {
                let operator = self.pick(&[None, None, Some(Operator::Add)]);
                let store = |it: &mut Self, place| {
                    build::unit(Kind::Assign(place, operator, cast(it.integer(ty, 2), U32).into()))
                };
                return self.access(&WRITTEN, store);
            }
            9 | 10 => {
                let otherwise = (self.below(2) == 0).then(|| self.block(depth - 1).into());
                Kind::If(self.condition(2).into(), self.block(depth - 1).into(), otherwise)
            }
            11 if let Some(&counter) = mutable.last() => {
                let Type::Primitive(ty) = self.variables[counter].ty else { unreachable!() };
                let goes_on = build::binary(
                    Operator::Less,
                    typed(ty, Kind::Read(whole(counter))),
                    cast(self.limit(), ty),
                );
                let step = build::unit(Kind::Assign(
                    whole(counter),
                    Some(Operator::Add),
                    constant(ty, 1).into(),
                ));
                let mut body = vec![self.body(depth)];
                body.insert(self.below(2), step);
                Kind::While(Some(goes_on.into()), build::sequence(body, None).into())
            }
            _ => self.for_loop(ty, depth),
        })
    }

    fn for_loop(&mut self, ty: Primitive, depth: usize) -> Kind {
        let start = if self.below(2) == 0 { constant(ty, 0) } else { self.integer(ty, 1) };
        let end = match self.below(4) {
            0 => build::binary(Operator::Add, start.clone(), self.integer(ty, 0)),
            1 => self.integer(ty, 1),
            _ => cast(self.limit(), ty),
        };
        let step = (self.below(3) == 0).then(|| (self.integer(Usize, 0), self.site()));
        let (is_inclusive, is_reversed) = (self.below(5) == 0, self.below(5) == 0);
        self.scoped(|it| {
            let variable = it.variable(ty, false);
            Kind::For(
                Range { variable, start, end, is_inclusive, is_reversed, step }.into(),
                it.body(depth).into(),
            )
        })
    }

    fn body(&mut self, depth: usize) -> Expr {
        self.loops += 1;
        let body = self.block(depth - 1);
        self.loops -= 1;
        body
    }
}
