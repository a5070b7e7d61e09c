//! How a struct is taken apart, so that the IR needs only numbers and arrays of them.
//!
//! In variables it becomes its **leaves**: a value for each number or array of numbers in it, so that an array of structs
//! is a struct of arrays. In a buffer it is an array of **words**.

use super::ir::{Primitive, Type};

impl Type {
    /// Gives the type of each leaf, and the name of its innermost field if that has one.
    pub(super) fn leaves(&self) -> Vec<(Option<&'static str>, Type)> {
        match self {
            Self::Unit => Vec::new(),
            Self::Primitive(_) => vec![(None, self.clone())],
            Self::Array(element, len) => {
                let leaves = element.leaves().into_iter();
                leaves.map(|(name, ty)| (name, Self::Array(Box::new(ty), *len))).collect()
            }
            Self::Struct(fields) => Vec::from_iter(fields.iter().flat_map(|&(field, ref ty)| {
                let field = field.parse::<usize>().is_err().then_some(field);
                ty.leaves().into_iter().map(move |(name, ty)| (name.or(field), ty))
            })),
        }
    }

    /// Gives the fields before the one of this name, and that one's type.
    pub(super) fn field(&self, name: &str) -> (Type, &Type) {
        let Self::Struct(fields) = self else { unreachable!("rustc has found the field") };
        let position =
            fields.iter().position(|it| it.0 == name).expect("rustc has found the field");
        (Self::Struct(fields[..position].into()), &fields[position].1)
    }

    pub(super) fn has_struct(&self) -> bool {
        matches!(self, Self::Struct(_)) || self.as_array().is_some_and(|it| it.0.has_struct())
    }

    /// Gives the type that it has in memory. Words are no larger than any field, so that each can be stored alone.
    pub(super) fn in_memory(&self) -> Type {
        if !self.has_struct() {
            return self.clone();
        }
        let numbers = self.leaves().into_iter().map(|it| it.1.innermost());
        let common = |a: Primitive, b: Primitive| match a == b {
            true => a,
            false => std::cmp::min_by_key(a, b, |it| it.bits()).unsigned(),
        };
        let word = Type::from(numbers.reduce(common).unwrap_or(Primitive::U8));
        let len = self.bytes() / word.bytes();
        Self::Array(Box::new(word), len)
    }

    /// Gives the numbers and arrays as which an argument is passed, with their names.
    pub(super) fn parts(&self, name: &str) -> Vec<(String, Type)> {
        match self {
            Self::Struct(fields) => {
                fields.iter().flat_map(|(field, ty)| ty.parts(&format!("{name}_{field}"))).collect()
            }
            Self::Unit => Vec::new(),
            _ => vec![(name.to_owned(), self.clone())],
        }
    }

    /// Deals the `numbers` of a value, which are in the order of memory, out to its leaves.
    pub(super) fn deal<T>(&self, numbers: &mut impl Iterator<Item = T>, mut leaves: &mut [Vec<T>]) {
        match self {
            Self::Unit => {}
            Self::Primitive(_) => leaves[0].extend(numbers.next()),
            Self::Array(element, len) => (0..*len).for_each(|_| element.deal(numbers, leaves)),
            Self::Struct(fields) => {
                for (_, ty) in fields.iter() {
                    ty.deal(numbers, leaves);
                    leaves = &mut leaves[ty.leaves().len()..];
                }
            }
        }
    }
}
