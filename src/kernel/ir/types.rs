//! The types of values.

#![expect(missing_docs, reason = "only generated code meets them, and the names are Rust's own")]

use std::fmt;
use std::sync::Arc;

use Primitive::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Bool,
    U8,
    U16,
    U32,
    U64,
    Usize,
    I8,
    I16,
    I32,
    I64,
    Isize,
    /// The IR only moves and converts these two.
    F16,
    Bf16,
    F32,
    F64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// This is also the type of an expression that never has a value, such as `break`.
    Unit,
    Primitive(Primitive),
    Array(Box<Type>, usize),
    /// A struct, a tuple or an `Option`, with no padding. Only syntax trees have it, since lowering takes it apart.
    Struct(Arc<[(&'static str, Type)]>),
}

pub(crate) const PRIMITIVES: [Primitive; 15] =
    [Bool, U8, U16, U32, U64, Usize, I8, I16, I32, I64, Isize, F16, Bf16, F32, F64];

impl Primitive {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Bool => "bool",
            U8 => "u8",
            U16 => "u16",
            U32 => "u32",
            U64 => "u64",
            Usize => "usize",
            I8 => "i8",
            I16 => "i16",
            I32 => "i32",
            I64 => "i64",
            Isize => "isize",
            F16 => "f16",
            Bf16 => "bf16",
            F32 => "f32",
            F64 => "f64",
        }
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            Bool | U8 | I8 => 8,
            U16 | I16 | F16 | Bf16 => 16,
            U32 | I32 | F32 => 32,
            U64 | Usize | I64 | Isize | F64 => 64,
        }
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, U8 | U16 | U32 | U64 | Usize)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | Isize)
    }

    pub(crate) fn is_integer(self) -> bool {
        self.is_unsigned() || self.is_signed()
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, F32 | F64)
    }

    pub(crate) fn is_half(self) -> bool {
        matches!(self, F16 | Bf16)
    }

    /// The unsigned type of the same size.
    pub(crate) fn unsigned(self) -> Self {
        match self.bits() {
            8 => U8,
            16 => U16,
            32 => U32,
            _ => U64,
        }
    }

    pub(crate) fn lowest(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    pub(crate) fn highest(self) -> i128 {
        if self == Bool { 1 } else { (1 << (self.bits() - u32::from(self.is_signed()))) - 1 }
    }

    /// The integer that has these low bits.
    pub(crate) fn integer(self, bits: u64) -> i128 {
        (i128::from(bits) - self.lowest()).rem_euclid(1 << self.bits()) + self.lowest()
    }
}

impl Type {
    pub(crate) fn as_primitive(&self) -> Option<Primitive> {
        match self {
            Self::Primitive(primitive) => Some(*primitive),
            _ => None,
        }
    }

    /// The type, if it is an integer or `bool`.
    pub(crate) fn as_discrete(&self) -> Option<Primitive> {
        self.as_primitive().filter(|ty| ty.is_integer() || *ty == Bool)
    }

    /// The type of an array's elements, and their number.
    pub(crate) fn as_array(&self) -> Option<(&Self, usize)> {
        match self {
            Self::Array(element, len) => Some((element, *len)),
            _ => None,
        }
    }

    /// The type that is left without any arrays.
    pub(crate) fn innermost(&self) -> Primitive {
        match self {
            Self::Unit => U32,
            Self::Primitive(primitive) => *primitive,
            Self::Array(element, _) => element.innermost(),
            Self::Struct(_) => unreachable!("lowering has taken it apart"),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Unit => 0,
            Self::Primitive(primitive) => primitive.bits() as usize / 8,
            Self::Array(element, len) => element.bytes().saturating_mul(*len),
            Self::Struct(fields) => {
                fields.iter().map(|it| it.1.bytes()).fold(0, usize::saturating_add)
            }
        }
    }
}

impl From<Primitive> for Type {
    fn from(primitive: Primitive) -> Self {
        Self::Primitive(primitive)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("()"),
            Self::Primitive(primitive) => f.write_str(primitive.name()),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, ty)| format!("{name}: {ty}"));
                write!(f, "{{ {} }}", Vec::from_iter(fields).join(", "))
            }
        }
    }
}
