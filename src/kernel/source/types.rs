//! Facts about types, and their literals. Generated code calls each type by its name in Rust.

use super::dialect::Dialect;
use crate::__kernel::ir::{Primitive, Type};
use Primitive::*;

pub(super) const PRIMITIVES: [Primitive; 15] =
    [Bool, U8, U16, U32, U64, Usize, I8, I16, I32, I64, Isize, F16, Bf16, F32, F64];

impl Primitive {
    pub(super) fn name(self) -> &'static str {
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

    /// In memory, where OpenCL does not fix the size of a `bool`.
    pub(super) fn stored(self) -> Self {
        if self == Bool { U8 } else { self }
    }

    /// `None` if C knows the name already.
    pub(super) fn definition(self, dialect: &Dialect) -> Option<String> {
        let (long, _) = dialect.long;
        Some(match self {
            Bool => return None,
            U8 => "unsigned char".into(),
            U16 | F16 | Bf16 => "unsigned short".into(),
            U32 => "unsigned int".into(),
            U64 | Usize => format!("unsigned {long}"),
            I8 => "signed char".into(),
            I16 => "short".into(),
            I32 => "int".into(),
            I64 | Isize => long.into(),
            F32 => "float".into(),
            F64 => "double".into(),
        })
    }

    pub(super) fn bits(self) -> u32 {
        match self {
            Bool | U8 | I8 => 8,
            U16 | I16 | F16 | Bf16 => 16,
            U32 | I32 | F32 => 32,
            U64 | Usize | I64 | Isize | F64 => 64,
        }
    }

    pub(super) fn is_unsigned(self) -> bool {
        matches!(self, U8 | U16 | U32 | U64 | Usize)
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | Isize)
    }

    pub(super) fn is_integer(self) -> bool {
        self.is_unsigned() || self.is_signed()
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, F32 | F64)
    }

    /// C's arithmetic on it wraps, and is not done in another type.
    pub(super) fn wraps_in_c(self) -> bool {
        matches!(self, U32 | U64 | Usize)
    }

    /// Of the same size.
    pub(super) fn unsigned(self) -> Self {
        match self.bits() {
            8 => U8,
            16 => U16,
            32 => U32,
            _ => U64,
        }
    }

    /// The smallest type that holds its bits and wraps in C.
    pub(super) fn wrapping(self) -> Self {
        if self.bits() == 64 { U64 } else { U32 }
    }

    pub(super) fn lowest(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    pub(super) fn highest(self) -> i128 {
        (1 << (self.bits() - u32::from(self.is_signed()))) - 1
    }

    /// The integer that has these low bits.
    pub(super) fn integer(self, bits: u64) -> i128 {
        (i128::from(bits) - self.lowest()).rem_euclid(1 << self.bits()) + self.lowest()
    }

    pub(super) fn integer_literal(self, value: i128, dialect: &Dialect) -> String {
        let unsigned = if self.wraps_in_c() { "u" } else { "" };
        let long = if self.bits() == 64 { dialect.long.1 } else { "" };
        if self.is_signed() && self.bits() >= 32 && value == self.lowest() {
            // The digits alone would not fit the type.
            format!("({}{long} - 1)", value + 1)
        } else if self.is_unsigned() && value > 0xff_ffff {
            format!("{value:#x}{unsigned}{long}")
        } else {
            format!("{value}{unsigned}{long}")
        }
    }

    /// `None` for an infinity or a NaN, which C cannot spell.
    pub(super) fn literal(self, bits: u64, dialect: &Dialect) -> Option<String> {
        match self {
            Bool => Some((bits != 0).to_string()),
            F16 | Bf16 => Some(format!("{:#06x}", bits as u16)),
            F32 => {
                let value = f32::from_bits(bits as u32);
                value.is_finite().then(|| format!("{value:?}f"))
            }
            F64 => {
                let value = f64::from_bits(bits);
                value.is_finite().then(|| format!("{value:?}"))
            }
            _ => Some(self.integer_literal(self.integer(bits), dialect)),
        }
    }
}

impl Type {
    pub(super) fn as_primitive(&self) -> Option<Primitive> {
        match self {
            Self::Primitive(primitive) => Some(*primitive),
            _ => None,
        }
    }

    /// What is left without any arrays.
    pub(super) fn innermost(&self) -> Primitive {
        match self {
            // Only dead code asks.
            Self::Unit => U32,
            Self::Primitive(primitive) => *primitive,
            Self::Array(element, _) => element.innermost(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Unit => 0,
            Self::Primitive(primitive) => primitive.bits() as usize / 8,
            Self::Array(element, len) => element.bytes().saturating_mul(*len),
        }
    }
}
