//! Rust's methods and wrapping operators, as C functions that are defined on first use.
//!
//! In a template, `$T` is the type, `$U` the unsigned type of its size, `$W` the type that it wraps
//! in, and `$f` ends the name of a mathematical function. `@name(` calls another template.

use super::code::Code;
use super::dialect::Language::{self, Cuda, OpenCl};
use super::program::Program;
use crate::__kernel::ir::Primitive::{self, Bf16, F16, F32, F64, I16};

/// Methods of floats, and the functions of both dialects that mean the same.
pub(super) const BUILT_INS: [(&str, &str); 35] = [
    ("abs", "fabs"),
    ("acos", "acos"),
    ("acosh", "acosh"),
    ("asin", "asin"),
    ("asinh", "asinh"),
    ("atan", "atan"),
    ("atan2", "atan2"),
    ("atanh", "atanh"),
    ("cbrt", "cbrt"),
    ("ceil", "ceil"),
    ("copysign", "copysign"),
    ("cos", "cos"),
    ("cosh", "cosh"),
    ("exp", "exp"),
    ("exp2", "exp2"),
    ("exp_m1", "expm1"),
    ("floor", "floor"),
    ("hypot", "hypot"),
    ("ln", "log"),
    ("ln_1p", "log1p"),
    ("log10", "log10"),
    ("log2", "log2"),
    ("max", "fmax"),
    ("min", "fmin"),
    ("mul_add", "fma"),
    ("powf", "pow"),
    ("rem", "fmod"),
    ("round", "round"),
    ("round_ties_even", "rint"),
    ("sin", "sin"),
    ("sinh", "sinh"),
    ("sqrt", "sqrt"),
    ("tan", "tan"),
    ("tanh", "tanh"),
    ("trunc", "trunc"),
];

const CLAMP: &str =
    "$T $NAME($T a, $T low, $T high) { return a < low ? low : a > high ? high : a; }";

fn integer_template(name: &str, ty: Primitive) -> Option<&'static str> {
    Some(match name {
        "add" => "$T $NAME($T a, $T b) { return ($T)(($W)a + ($W)b); }",
        "sub" => "$T $NAME($T a, $T b) { return ($T)(($W)a - ($W)b); }",
        "mul" => "$T $NAME($T a, $T b) { return ($T)(($W)a * ($W)b); }",
        "neg" => "$T $NAME($T a) { return ($T)(0 - ($W)a); }",
        "abs" => "$T $NAME($T a) { return a < 0 ? @neg(a) : a; }",
        "min" => "$T $NAME($T a, $T b) { return a < b ? a : b; }",
        "max" => "$T $NAME($T a, $T b) { return a > b ? a : b; }",
        "clamp" => CLAMP,
        "abs_diff" => {
            "$U $NAME($T a, $T b) { return ($U)(a < b ? ($W)b - ($W)a : ($W)a - ($W)b); }"
        }
        "saturating_add" if ty.is_unsigned() => {
            "$T $NAME($T a, $T b) { return a > $MAX - b ? $MAX : a + b; }"
        }
        "saturating_sub" if ty.is_unsigned() => {
            "$T $NAME($T a, $T b) { return a < b ? 0 : a - b; }"
        }
        "saturating_add" => {
            "$T $NAME($T a, $T b) {
                if (b > 0) return a > $MAX - b ? $MAX : a + b;
                return a < $MIN - b ? $MIN : a + b;
            }"
        }
        "saturating_sub" => {
            "$T $NAME($T a, $T b) {
                if (b > 0) return a < $MIN + b ? $MIN : a - b;
                return a > $MAX + b ? $MAX : a - b;
            }"
        }
        "pow" => {
            "$T $NAME($T a, u32 n) {
                $W power = 1;
                for ($W square = ($W)a; n != 0; n >>= 1, square *= square)
                    if (n & 1) power *= square;
                return ($T)power;
            }"
        }
        "div_ceil" => "$T $NAME($T a, $T b) { return a / b + (a % b != 0); }",
        "signum" => "$T $NAME($T a) { return (a > 0) - (a < 0); }",
        "div_euclid" if ty.is_unsigned() => "$T $NAME($T a, $T b) { return a / b; }",
        "div_euclid" => {
            "$T $NAME($T a, $T b) { return a / b - (a % b >= 0 ? 0 : b > 0 ? 1 : -1); }"
        }
        "rem_euclid" if ty.is_unsigned() => "$T $NAME($T a, $T b) { return a % b; }",
        "rem_euclid" => {
            "$T $NAME($T a, $T b) {
                const $T rest = a % b;
                return rest >= 0 ? rest : b < 0 ? rest - b : rest + b;
            }"
        }
        "rotate_left" => {
            "$T $NAME($T a, u32 n) {
                const $W bits = ($U)a;
                return ($T)((bits << (n % $BITS)) | (bits >> ((0 - n) % $BITS)));
            }"
        }
        "rotate_right" => "$T $NAME($T a, u32 n) { return @rotate_left(a, 0 - n); }",
        "trailing_zeros" => "u32 $NAME($T a) { return @count_ones(($T)(~($W)a & (($W)a - 1))); }",
        _ => return None,
    })
}

/// ptxas 13.0 widens the result of `neg.s16` and `abs.s16` without wrapping it. NVRTC makes those of
/// many expressions, so every `i16` that may have wrapped is hidden from it.
fn cuda_i16_template(name: &str) -> Option<&'static str> {
    Some(match name {
        "wrap" => {
            r#"i16 $NAME(u32 a) {
                i16 narrow;
                asm("cvt.u16.u32 %0, %1;" : "=h"(narrow) : "r"(a));
                return narrow;
            }"#
        }
        "add" => "i16 $NAME(i16 a, i16 b) { return @wrap((u32)a + (u32)b); }",
        "sub" => "i16 $NAME(i16 a, i16 b) { return @wrap((u32)a - (u32)b); }",
        "mul" => "i16 $NAME(i16 a, i16 b) { return @wrap((u32)a * (u32)b); }",
        "neg" => "i16 $NAME(i16 a) { return @wrap(0 - (u32)a); }",
        _ => return integer_template(name, I16),
    })
}

fn float_template(name: &str) -> Option<&'static str> {
    Some(match name {
        "clamp" => CLAMP,
        "fract" => "$T $NAME($T a) { return a - trunc$f(a); }",
        "div_euclid" => {
            "$T $NAME($T a, $T b) {
                const $T whole = trunc$f(a / b);
                return fmod$f(a, b) < 0 ? (b > 0 ? whole - 1 : whole + 1) : whole;
            }"
        }
        "rem_euclid" => {
            "$T $NAME($T a, $T b) {
                const $T rest = fmod$f(a, b);
                return rest < 0 ? rest + fabs$f(b) : rest;
            }"
        }
        "recip" => "$T $NAME($T a) { return 1 / a; }",
        "signum" => "$T $NAME($T a) { return a != a ? a : copysign$f(($T)1, a); }",
        "is_nan" => "bool $NAME($T a) { return a != a; }",
        "is_finite" => "bool $NAME($T a) { return isfinite(a); }",
        "is_infinite" => "bool $NAME($T a) { return isinf(a); }",
        // This squares, as the host does. The built-in functions round otherwise.
        "powi" => {
            "$T $NAME($T a, i32 n) {
                $T power = 1;
                for (u32 left = n < 0 ? 0 - (u32)n : (u32)n; left != 0; left >>= 1, a *= a)
                    if (left & 1) power *= a;
                return n < 0 ? 1 / power : power;
            }"
        }
        _ => return None,
    })
}

fn bits_template(name: &str, ty: Primitive, language: Language) -> Option<&'static str> {
    let is_long = ty.bits() == 64;
    Some(match (name, ty, language) {
        ("count_ones", _, Cuda) if is_long => "u32 $NAME($T a) { return __popcll(a); }",
        ("count_ones", _, Cuda) => "u32 $NAME($T a) { return __popc(($U)a); }",
        ("count_ones", _, OpenCl) => "u32 $NAME($T a) { return popcount(($W)($U)a); }",
        ("leading_zeros", _, Cuda) if is_long => "u32 $NAME($T a) { return __clzll(a); }",
        ("leading_zeros", _, Cuda) => "u32 $NAME($T a) { return __clz(($U)a) - (32 - $BITS); }",
        ("leading_zeros", _, OpenCl) => "u32 $NAME($T a) { return clz(($U)a); }",
        ("to_bits", F32, Cuda) => "u32 $NAME(f32 a) { return __float_as_uint(a); }",
        ("to_bits", F32, OpenCl) => "u32 $NAME(f32 a) { return as_uint(a); }",
        ("to_bits", F64, Cuda) => "u64 $NAME(f64 a) { return __double_as_longlong(a); }",
        ("to_bits", F64, OpenCl) => "u64 $NAME(f64 a) { return as_ulong(a); }",
        ("from_bits", F32, Cuda) => "f32 $NAME(u32 a) { return __uint_as_float(a); }",
        ("from_bits", F32, OpenCl) => "f32 $NAME(u32 a) { return as_float(a); }",
        ("from_bits", F64, Cuda) => "f64 $NAME(u64 a) { return __longlong_as_double(a); }",
        ("from_bits", F64, OpenCl) => "f64 $NAME(u64 a) { return as_double(a); }",
        ("to_bits" | "from_bits", F16 | Bf16, _) => "u16 $NAME(u16 a) { return a; }",
        _ => return None,
    })
}

/// Conversions round to the nearest, with ties to even.
fn half_template(name: &str, ty: Primitive, language: Language) -> Option<&'static str> {
    Some(match (name, ty, language) {
        ("to_f32", F16, Cuda) => {
            r#"f32 $NAME(f16 a) {
                f32 wide;
                asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a));
                return wide;
            }"#
        }
        // Without the packing, ptxas stores the low byte of the result by converting its value to an integer.
        ("from_f32", F16, Cuda) => {
            r#"f16 $NAME(f32 a) {
                u32 pair;
                asm("{ .reg .f16 h; cvt.rn.f16.f32 h, %1; mov.b32 %0, {h, h}; }" : "=r"(pair) : "f"(a));
                return (f16)pair;
            }"#
        }
        ("to_f32", F16, OpenCl) => {
            "f32 $NAME(f16 a) {
                const u32 size = a & 0x7fffu;
                u32 bits = (size << 13) + 0x38000000u;
                if (size < 0x400u) bits = as_uint((f32)size * 0x1p-24f);
                if (size >= 0x7c00u) bits |= size > 0x7c00u ? 0x7fc00000u : 0x7f800000u;
                return as_float(((a & 0x8000u) << 16) | bits);
            }"
        }
        ("from_f32", F16, OpenCl) => {
            "f16 $NAME(f32 a) {
                const u32 size = as_uint(a) & 0x7fffffffu;
                u32 bits = (size - 0x38000000u + 0xfffu + ((size >> 13) & 1)) >> 13;
                if (size < 0x38800000u) bits = (u32)rint(fabs(a) * 0x1p24f);
                if (size >= 0x47800000u) bits = 0x7c00u;
                if (size > 0x7f800000u) bits = 0x7e00u | ((size >> 13) & 0x3ffu);
                return (f16)(((as_uint(a) >> 16) & 0x8000u) | bits);
            }"
        }
        ("to_f32", Bf16, _) => "f32 $NAME(bf16 a) { return @from_bits((u32)a << 16); }",
        ("from_f32", Bf16, _) => {
            "bf16 $NAME(f32 a) {
                const u32 bits = @to_bits(a);
                if (a != a) return (bf16)((bits >> 16) | 0x40u);
                return (bf16)((bits + 0x7fffu + ((bits >> 16) & 1)) >> 16);
            }"
        }
        _ => return None,
    })
}

impl Program {
    /// Calls a method of `ty`. The caller has made any check that it needs.
    pub(super) fn method(&mut self, name: &str, ty: Primitive, arguments: &[Code]) -> Code {
        match self.method_name(name, ty) {
            Some(function) => Code::call(&function, arguments),
            None => self.refuse(format!(
                "a kernel cannot use `{name}` on `{}`; convert the value first",
                ty.name()
            )),
        }
    }

    fn method_name(&mut self, name: &str, ty: Primitive) -> Option<String> {
        let language = self.dialect.language;
        if name == "ln_1p" && language == OpenCl {
            // PoCL loses the sign of the smallest numbers.
            let template = "$T $NAME($T a) { return copysign(log1p(a), a); }";
            return Some(self.instantiate(&format!("ln_1p_{}", ty.name()), ty, template));
        }
        let built_in = BUILT_INS.iter().find(|&&(method, _)| ty.is_float() && method == name);
        if let Some((_, function)) = built_in {
            return Some(format!("{function}{}", self.function_suffix(ty)));
        }
        let template = match ty {
            F16 | Bf16 => half_template(name, ty, language),
            F32 | F64 => float_template(name),
            I16 if language == Cuda => cuda_i16_template(name),
            _ => integer_template(name, ty),
        };
        let template = template.or_else(|| bits_template(name, ty, language))?;
        Some(self.instantiate(&format!("{name}_{}", ty.name()), ty, template))
    }

    pub(super) fn float_to_integer(&mut self, from: Primitive, to: Primitive, value: Code) -> Code {
        let float = |value: i128| format!("{value}.0{}", if from == F32 { "f" } else { "" });
        let (source, low, high) = (from.name(), float(to.lowest()), float(to.highest() + 1));
        let template = format!(
            "$T $NAME({source} a) {{
                return a != a ? 0 : a <= {low} ? $MIN : a >= {high} ? $MAX : ($T)a;
            }}"
        );
        let name = format!("{source}_as_{}", to.name());
        Code::call(&self.instantiate(&name, to, &template), &[value])
    }

    /// Defines a function from a template, whose last line shows how far its text is indented.
    pub(super) fn instantiate(&mut self, name: &str, ty: Primitive, template: &str) -> String {
        self.define(name, |program| {
            let last_line = template.lines().last().unwrap_or_default();
            let margin = &last_line[..last_line.len() - last_line.trim_start().len()];
            let mut text = template.replace(&format!("\n{margin}"), "\n");
            while let Some((before, call)) = text.split_once('@') {
                let (callee, after) =
                    call.split_once('(').expect("a template's call has arguments");
                let callee_type = if ty == Bf16 { F32 } else { ty };
                let callee = program.method_name(callee, callee_type).expect("the template exists");
                text = format!("{before}{callee}({after}");
            }
            let dialect = program.dialect;
            let replacements = [
                ("$NAME", name),
                ("$T", ty.name()),
                ("$U", ty.unsigned().name()),
                ("$W", ty.wrapping().name()),
                ("$BITS", &ty.bits().to_string()),
                ("$MIN", &ty.integer_literal(ty.lowest(), dialect)),
                ("$MAX", &ty.integer_literal(ty.highest(), dialect)),
                ("$f", program.function_suffix(ty)),
            ];
            let text = replacements.iter().fold(text, |text, (from, to)| text.replace(from, to));
            format!("{}{text}", dialect.function)
        })
    }

    fn function_suffix(&self, ty: Primitive) -> &'static str {
        if ty == F32 { self.dialect.f32_function_suffix } else { "" }
    }
}
