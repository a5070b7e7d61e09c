//! Prints as Rust's own macros do.

use std::fmt::{self, Arguments, Debug, Display};

use super::{Cast, Mode, Wide};
use crate::__kernel::syntax::Primitive;

#[diagnostic::on_unimplemented(
    message = "a kernel cannot print a `{Self}`",
    note = "print numbers and `bool`s: a struct's fields, an array's elements, or an enum `as i32`"
)]
pub trait Showable {
    fn shown(self) -> Shown;
}

#[diagnostic::do_not_recommend]
impl<T: Cast> Showable for T {
    fn shown(self) -> Shown {
        match self.to_wide() {
            Wide::Unsigned(bit) if T::ty() == Primitive::Bool.into() => Shown::Flag(bit != 0),
            number => Shown::Number(number),
        }
    }
}

/// It is not generic, so that a value which cannot be printed gets only one error.
pub enum Shown {
    Flag(bool),
    Number(Wide),
}

macro_rules! formats {
    ($($format:ident),*) => {$(
        impl $format for Shown {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    Self::Flag(it) => $format::fmt(it, f),
                    Self::Number(Wide::Signed(it)) => $format::fmt(it, f),
                    Self::Number(Wide::Unsigned(it)) => $format::fmt(it, f),
                    Self::Number(Wide::Single(it)) => $format::fmt(it, f),
                    Self::Number(Wide::Double(it)) => $format::fmt(it, f),
                }
            }
        }
    )*};
}

formats!(Debug, Display);

/// A probe prints nothing, since its thread runs again afterwards.
#[inline(always)]
pub fn print(mode: Mode, is_error: bool, text: Arguments<'_>) {
    match is_error {
        _ if mode.is_probe() => {}
        true => eprint!("{text}"),
        false => print!("{text}"),
    }
}
