//! Arrays as values, and the limits on their sizes.

use super::code::{Code, list};
use super::writer::Writer;
use crate::__kernel::ir::{Expr, Kind, Type};

/// A GPU sets this much aside for each of some hundred thousand threads.
const MAX_PRIVATE_BYTES: usize = 16 << 10;
/// What OpenCL promises for constants.
const MAX_TABLE_BYTES: usize = 64 << 10;

/// Nests `elements`, which are in the order of memory.
fn initialiser(ty: &Type, elements: &[String]) -> String {
    match ty {
        _ if elements.is_empty() => "{0}".into(),
        Type::Array(element, len) => {
            let rows = elements.chunks(elements.len() / len).map(|row| initialiser(element, row));
            format!("{{{{{}}}}}", list(&Vec::from_iter(rows)))
        }
        _ => elements[0].clone(),
    }
}

/// Looks through `[[value; N]; M]`, and gives the lengths from the outermost.
pub(super) fn repeated(mut expr: &Expr) -> (Vec<usize>, &Expr) {
    let mut lens = Vec::new();
    while let (Kind::Repeat(inner), Type::Array(_, len)) = (&expr.kind, &expr.ty) {
        lens.push(*len);
        expr = inner;
    }
    (lens, expr)
}

impl Writer<'_> {
    /// For a value that each thread has its own copy of.
    pub(super) fn private_type_name(&mut self, ty: &Type) -> String {
        if ty.bytes() > MAX_PRIVATE_BYTES {
            self.program.refuse(format!(
                "an array in `{}` takes {} bytes in every thread, and the limit is \
                 {MAX_PRIVATE_BYTES}; use a slice, or `block.shared`",
                self.function.name,
                ty.bytes()
            ));
        }
        self.program.type_name(ty)
    }

    /// Declares a variable that holds `[a, b]` or `[a; N]`, and gives its name.
    pub(super) fn array(&mut self, wish: &str, expr: &Expr) -> String {
        let ty = self.private_type_name(&expr.ty);
        if let Kind::Array(elements) = &expr.kind {
            let mut values = self.operands(elements);
            // Between braces C++ does not narrow what it has promoted.
            for (value, element) in values.iter_mut().zip(elements) {
                let narrow = element.ty.as_primitive().filter(|ty| ty.bits() < 32);
                if let Some(narrow) = narrow.filter(|_| !value.is_cheap_to_repeat) {
                    *value = value.cast(narrow.stored().name());
                }
            }
            let name = self.names.claim(wish);
            match values.is_empty() {
                true => self.declare_zeroed(&name, &expr.ty),
                false => self.line(format!("{ty} {name} = {{{{{}}}}};", list(&values))),
            }
            return name;
        }
        let (lens, element) = repeated(expr);
        let value = self.value(element);
        let value = self.repeatable("element", &element.ty, value);
        let name = self.names.claim(wish);
        self.line(format!("{ty} {name};"));
        let (_, fill) = self.nested(|writer| {
            let (mut heads, mut target) = (String::new(), name.clone());
            for len in lens {
                let i = writer.names.claim("i");
                heads += &format!("for (u32 {i} = 0; {i} < {len}; {i}++) ");
                target += &format!(".at[{i}]");
            }
            format!("{heads}{target} = {value};")
        });
        if !value.is_nothing() {
            self.line(fill);
        }
        name
    }

    pub(super) fn constant_array(&mut self, ty: &Type, bits: &[u64], name: Option<&str>) -> Code {
        if ty.bytes() > MAX_TABLE_BYTES {
            return self.program.refuse(format!(
                "a constant array in `{}` takes {} bytes, and the limit is {MAX_TABLE_BYTES}; pass \
                 it as a slice",
                self.function.name,
                ty.bytes()
            ));
        }
        let (element, wish) = (ty.innermost(), name.unwrap_or("table"));
        let literals = bits.iter().map(|&bits| self.program.literal(element, bits).to_string());
        let values = initialiser(ty, &Vec::from_iter(literals));
        // An infinity or a NaN takes a call, which only a function can make.
        if bits.iter().any(|&bits| element.literal(bits, self.program.dialect).is_none()) {
            return self.temporary(wish, ty, Code::fixed(values));
        }
        let program = &mut *self.program;
        let ty = program.type_name(ty);
        let name = program.tables.entry((ty, values)).or_insert_with_key(|(ty, values)| {
            let name = program.names.claim(wish);
            program.items.push(format!("{}{ty} {name} = {values};", program.dialect.constant));
            name
        });
        Code::fixed(name.as_str())
    }
}
