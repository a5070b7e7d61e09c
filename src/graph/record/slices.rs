//! The slices that foreign code is given, with how it uses them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::Arc;

use super::argument::Arguments;
use super::recorder;
use super::view::Window;
use crate::error::Result;
use crate::graph::{Call, Element, LibraryTask, Mode, Slice, Span, View, ViewMut, ViewRef, Work};

/// Slices of a device with how they are used: a reference to a [`Slice`], a buffer or a [`View`], or a
/// tuple of up to eight of these, which may be tuples again. A shared one is read, and a mutable one
/// is read and written.
///
/// Foreign code gets a view as the range from its first element to its last, and needs its
/// [`pitch`](View::pitch) to find the rows. A library task may not touch what lies between them.
pub trait Slices {
    #[doc(hidden)]
    type Kinds: Kinds;

    #[doc(hidden)]
    fn declare(self, uses: &mut Uses);
}

#[derive(Debug, Default)]
pub struct Uses(pub(crate) Vec<Use>);

#[derive(Debug)]
pub(crate) struct Use {
    elements: Elements,
    element_size: usize,
    mode: Mode,
}

impl LibraryTask {
    pub fn record(self, uses: &[Use], location: &'static Location<'static>) {
        let push_all = |to: &mut Arguments<'_>| {
            uses.iter().for_each(|used| used.push(to));
            to.check_overlap();
        };
        recorder::record(Work::Call(&Call::Library(Arc::new(self))), location, push_all, |_| ());
    }
}

#[derive(Debug)]
enum Elements {
    Slice(Span),
    View(Window),
}

impl Use {
    pub fn writes(&self) -> bool {
        self.mode.contains(Mode::WRITE)
    }

    /// The span includes the gaps of a view.
    pub fn span(&self) -> Result<Span> {
        match &self.elements {
            Elements::Slice(span) => Ok(*span),
            Elements::View(window) => match window.locate(self.element_size) {
                Some((hull, _)) => Ok(hull),
                None => Err(window.error(&*window.whole.resolve()?, None)),
            },
        }
    }

    pub(in crate::graph) fn push(&self, to: &mut Arguments<'_>) {
        match &self.elements {
            Elements::Slice(span) => to.0.push_access(*span, self.mode, self.element_size),
            Elements::View(window) => to.0.push_view(window, self.mode, self.element_size),
        }
    }
}

impl Uses {
    fn add<T>(&mut self, elements: Elements, mode: Mode) {
        self.0.push(Use { elements, element_size: size_of::<T>(), mode });
    }

    pub(crate) fn of(slices: impl Slices) -> Vec<Use> {
        let mut uses = Self::default();
        slices.declare(&mut uses);
        uses.0
    }
}

/// Hands out slices one after another, in the types of some foreign API.
pub trait Lender {
    type Remaining<'a>;
    type Read<'a, T: Element>;
    type Written<'a, T: Element>;

    fn read<'a, T: Element>(remaining: &mut Self::Remaining<'a>) -> Self::Read<'a, T>;
    fn written<'a, T: Element>(remaining: &mut Self::Remaining<'a>) -> Self::Written<'a, T>;
}

/// The type of some [`Slices`] without their lifetimes, which a task outlives. No program can name
/// this, which seals that trait.
pub trait Kinds: 'static {
    type Lent<'a, L: Lender>;

    fn take<'a, L: Lender>(remaining: &mut L::Remaining<'a>) -> Self::Lent<'a, L>;
}

#[derive(Debug)]
pub struct Read<T>(PhantomData<T>);

#[derive(Debug)]
pub struct Written<T>(PhantomData<T>);

impl<T: Element> Kinds for Read<T> {
    type Lent<'a, L: Lender> = L::Read<'a, T>;

    fn take<'a, L: Lender>(remaining: &mut L::Remaining<'a>) -> Self::Lent<'a, L> {
        L::read(remaining)
    }
}

impl<T: Element> Kinds for Written<T> {
    type Lent<'a, L: Lender> = L::Written<'a, T>;

    fn take<'a, L: Lender>(remaining: &mut L::Remaining<'a>) -> Self::Lent<'a, L> {
        L::written(remaining)
    }
}

impl<T: Element> Slices for &Slice<T> {
    type Kinds = Read<T>;

    fn declare(self, uses: &mut Uses) {
        uses.add::<T>(Elements::Slice(self.span()), Mode::READ);
    }
}

impl<T: Element> Slices for &mut Slice<T> {
    type Kinds = Written<T>;

    fn declare(self, uses: &mut Uses) {
        uses.add::<T>(Elements::Slice(self.span()), Mode::all());
    }
}

impl<T: Element, B: Deref<Target = Slice<T>>> Slices for &B {
    type Kinds = Read<T>;

    fn declare(self, uses: &mut Uses) {
        <&Slice<T>>::declare(self, uses);
    }
}

impl<T: Element, B: DerefMut<Target = Slice<T>>> Slices for &mut B {
    type Kinds = Written<T>;

    fn declare(self, uses: &mut Uses) {
        <&mut Slice<T>>::declare(self, uses);
    }
}

macro_rules! implement_for_views {
    ($kind:ident, $mode:expr; $($reference:ty),*) => {$(
        impl<T: Element, const N: usize> Slices for $reference {
            type Kinds = $kind<T>;

            fn declare(self, uses: &mut Uses) {
                uses.add::<T>(Elements::View(*self.window()), $mode);
            }
        }
    )*};
}
implement_for_views!(Read, Mode::READ; &View<T, N>, &ViewRef<'_, T, N>, &ViewMut<'_, T, N>);
implement_for_views!(Written, Mode::all(); &mut View<T, N>, &mut ViewMut<'_, T, N>);

/// A view that a library task is trusted to write all of, and not to read. No program can claim that.
pub(crate) struct Overwritten<'a, T>(pub &'a mut View<T>);

impl<T: Element> Slices for Overwritten<'_, T> {
    type Kinds = Written<T>;

    fn declare(self, uses: &mut Uses) {
        uses.add::<T>(Elements::View(*self.0.window()), Mode::WRITE);
    }
}

/// Calls a macro for each size of tuple.
macro_rules! for_tuples {
    ($implement:ident) => {
        $implement!();
        $implement!(A 0);
        $implement!(A 0, B 1);
        $implement!(A 0, B 1, C 2);
        $implement!(A 0, B 1, C 2, D 3);
        $implement!(A 0, B 1, C 2, D 3, E 4);
        $implement!(A 0, B 1, C 2, D 3, E 4, F 5);
        $implement!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $implement!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}
pub(crate) use for_tuples;

macro_rules! implement_for_tuple {
    ($($member:ident $index:tt),*) => {
        impl<$($member: Slices),*> Slices for ($($member,)*) {
            type Kinds = ($($member::Kinds,)*);

            fn declare(self, _uses: &mut Uses) {
                $(self.$index.declare(_uses);)*
            }
        }

        impl<$($member: Kinds),*> Kinds for ($($member,)*) {
            type Lent<'a, L: Lender> = ($($member::Lent<'a, L>,)*);

            #[allow(clippy::unused_unit, reason = "one of the tuples is empty")]
            fn take<'a, L: Lender>(_remaining: &mut L::Remaining<'a>) -> Self::Lent<'a, L> {
                ($($member::take::<L>(_remaining),)*)
            }
        }
    };
}
for_tuples!(implement_for_tuple);
