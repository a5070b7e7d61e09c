//! Rust closures as tasks.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;

use super::call::Call;
use super::host_closure::{Function, HostResult, HostTask, Loans, Precondition};
use crate::graph::record::argument::Arguments;
use crate::graph::record::recorder;
use crate::graph::{Arg, Element, HostArg, Param, Scalar, Slice, Work};

impl HostTask {
    /// Records a [`host_task`] that takes no thread until its `precondition` holds.
    #[track_caller]
    pub fn record_after<A: HostArguments>(
        precondition: Option<Precondition>,
        name: &str,
        arguments: A,
        body: impl for<'a> FnMut(<A::Kind as Lend>::Lent<'a>) -> HostResult + Send + 'static,
    ) {
        let function = Mutex::new(boxed::<A::Kind>(body));
        let call = Call::Host(Arc::new(HostTask { name: name.into(), function, precondition }));
        let push_all = |to: &mut Arguments<'_>| {
            arguments.push(to);
            to.check_overlap();
        };
        recorder::record(Work::Call(&call), Location::caller(), push_all, |_| ());
    }
}

/// Records a task that calls `body` on a thread of the device, once in each run.
///
/// It is ordered like any task by its [`arguments`](HostArguments), which `body` gets as ordinary
/// slices. Work that does not depend on it goes on meanwhile. A [`HostBuffer`](crate::HostBuffer)
/// is lent in place; a GPU's own memory is copied to the host first, and back if it is written.
///
/// An error or a panic fails the run and names the task. `body` cannot use the device that runs
/// it: that gives [`Error::CalledFromHostTask`](crate::Error::CalledFromHostTask).
///
/// ```
/// use kernweave::prelude::*;
///
/// let device = Device::best()?;
/// let (mut x, mut sum) = (device.zeros::<u32>(4)?, device.zeros::<u32>(1)?);
/// let mut exe = device.compile(|| {
///     fill(&mut x, 3);
///     host_task("add up", (&x, &mut sum), |(x, sum)| {
///         sum[0] = x.iter().sum();
///         Ok(())
///     });
/// })?;
/// exe.run()?;
/// assert_eq!(sum.to_vec()?, [12]);
/// # Ok::<(), kernweave::Error>(())
/// ```
#[track_caller]
pub fn host_task<A: HostArguments>(
    name: &str,
    arguments: A,
    body: impl for<'a> FnMut(<A::Kind as Lend>::Lent<'a>) -> HostResult + Send + 'static,
) {
    HostTask::record_after(None, name, arguments, body);
}

/// In `host_task` itself, the closure would mention the lifetimes of the arguments.
fn boxed<K: Lend>(
    mut body: impl for<'a> FnMut(K::Lent<'a>) -> HostResult + Send + 'static,
) -> Box<Function> {
    Box::new(move |loans| body(K::take(loans)))
}

/// What a [`host_task`] uses, and so what its closure gets.
///
/// | The task is given | The closure gets |
/// |---|---|
/// | `&Slice<T>`, or a reference to a buffer | `&[T]` |
/// | `&mut Slice<T>`, or a mutable reference to a buffer | `&mut [T]` |
/// | A reference to a [`View`](crate::View) | A [`HostView`](crate::HostView), or for a mutable one a [`HostViewMut`](crate::HostViewMut) |
/// | `&Param<T>` | The `T` that it had when the run was queued |
/// | A tuple of up to eight of these, or of such tuples | The same tuple |
pub trait HostArguments {
    #[doc(hidden)]
    type Kind: Lend;

    #[doc(hidden)]
    fn push(&self, to: &mut Arguments<'_>);
}

/// An argument without its lifetime. No program can name this, which seals [`HostArguments`].
#[doc(hidden)]
pub trait Lend: 'static {
    type Lent<'a>;

    fn take<'a>(loans: &mut Loans<'a>) -> Self::Lent<'a>;
}

#[doc(hidden)]
#[derive(Debug)]
pub struct Read<T>(PhantomData<T>);

#[doc(hidden)]
#[derive(Debug)]
pub struct Written<T>(PhantomData<T>);

impl<T: Element> Lend for Read<T> {
    type Lent<'a> = &'a [T];

    fn take<'a>(loans: &mut Loans<'a>) -> &'a [T] {
        let Some(HostArg::Read(bytes)) = loans.slices.next() else { unreachable!("it was pushed") };
        bytemuck::cast_slice(bytes)
    }
}

impl<T: Element> Lend for Written<T> {
    type Lent<'a> = &'a mut [T];

    fn take<'a>(loans: &mut Loans<'a>) -> &'a mut [T] {
        let Some(HostArg::Write(bytes)) = loans.slices.next() else {
            unreachable!("it was pushed")
        };
        bytemuck::cast_slice_mut(bytes)
    }
}

impl<T: Scalar> Lend for Param<T> {
    type Lent<'a> = T;

    fn take(loans: &mut Loans<'_>) -> T {
        let own;
        (own, loans.scalars) = loans.scalars.split_at(T::__SIZE);
        T::__read(own)
    }
}

impl<T: Element> HostArguments for &Slice<T> {
    type Kind = Read<T>;

    fn push(&self, to: &mut Arguments<'_>) {
        to.push(Arg::read(self));
    }
}

impl<T: Element> HostArguments for &mut Slice<T> {
    type Kind = Written<T>;

    fn push(&self, to: &mut Arguments<'_>) {
        to.push(Arg::read_write::<T>(self.span().as_slice()));
    }
}

impl<T: Element, B: Deref<Target = Slice<T>>> HostArguments for &B {
    type Kind = Read<T>;

    fn push(&self, to: &mut Arguments<'_>) {
        to.push(Arg::read::<T>(self));
    }
}

impl<T: Element, B: DerefMut<Target = Slice<T>>> HostArguments for &mut B {
    type Kind = Written<T>;

    fn push(&self, to: &mut Arguments<'_>) {
        to.push(Arg::read_write::<T>(self.span().as_slice()));
    }
}

impl<T: Scalar> HostArguments for &Param<T> {
    type Kind = Param<T>;

    fn push(&self, to: &mut Arguments<'_>) {
        to.push(Arg::param(self));
    }
}

macro_rules! tuples {
    () => {
        tuples!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($part:ident)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no parts")]
        impl<$($part: Lend),*> Lend for ($($part,)*) {
            type Lent<'a> = ($($part::Lent<'a>,)*);

            fn take<'a>(loans: &mut Loans<'a>) -> Self::Lent<'a> {
                ($($part::take(loans),)*)
            }
        }

        #[allow(non_snake_case, unused_variables, reason = "each part is named for its type")]
        impl<$($part: HostArguments),*> HostArguments for ($($part,)*) {
            type Kind = ($($part::Kind,)*);

            fn push(&self, to: &mut Arguments<'_>) {
                let ($($part,)*) = self;
                $($part.push(to);)*
            }
        }
    };
}
tuples!(A B C D E F G H);
