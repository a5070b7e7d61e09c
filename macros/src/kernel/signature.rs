//! Checks everything about a function but its body.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, Expr, FnArg, GenericParam, Generics, ItemFn, Pat, Result, ReturnType, Safety,
    Token, Type, TypeParamBound, Visibility, parse_quote,
};

use super::ast::{Binding, Storage, numbered};
use super::reduction::Reduction;
use crate::launcher::{Access, Kind, classify, is_slice_or_view, unwrapped};

pub struct Signature<'a> {
    pub attributes: &'a [Attribute],
    pub visibility: &'a Visibility,
    pub unsafety: Option<Token![unsafe]>,
    pub name: &'a Ident,
    pub generics: &'a Generics,
    pub whole: &'a syn::Signature,
    /// A helper has none.
    pub position: Option<Position<'a>>,
    pub block_size: Option<Expr>,
    pub is_unfused: bool,
    pub is_method: bool,
    pub parameters: Vec<Parameter<'a>>,
    pub output: Type,
}

/// A kernel's first parameter.
pub struct Position<'a> {
    pub binding: Binding,
    pub ty: &'a Type,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Thread,
    Block,
}

pub struct Parameter<'a> {
    pub binding: Binding,
    pub storage: Storage,
    /// 0 unless it is a view.
    pub axes: usize,
    /// This is the type of the value, or of one element.
    pub ty: &'a Type,
    /// The body begins by taking the value apart with this.
    pub pattern: Option<&'a Pat>,
    /// It is a helper's `&T`, which kernels pass by value.
    pub is_borrowed: bool,
}

pub fn refuse<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(tokens, message))
}

impl<'a> Signature<'a> {
    pub fn of_kernel(arguments: TokenStream, item: &'a ItemFn) -> Result<Self> {
        let (block_size, is_unfused) = settings.parse2(arguments)?;
        let mut inputs = item.sig.inputs.iter();
        let first = inputs.next();
        let Some(position) = first.map(position).transpose()?.flatten() else {
            let message =
                "a kernel's first parameter says where it runs: add `at: Thread` or `block: Block`";
            return first
                .map_or_else(|| refuse(&item.sig.ident, message), |it| refuse(it, message));
        };
        if let ReturnType::Type(..) = item.sig.output {
            let message = "a kernel returns nothing: write the result to an `Out<T>` parameter";
            return refuse(&item.sig.output, message);
        }
        let generics = &item.sig.generics;
        if let Some(open) = generics
            .type_params()
            .find(|it| it.bounds.is_empty() && generics.where_clause.is_none())
        {
            return refuse(
                open,
                "say what this type is, with a bound such as `Float`, `Number` or `KernelElement`",
            );
        }
        let default = (position.form == Form::Block).then(|| parse_quote!(256));
        let signature = Self::new(item, "kernel", inputs)?;
        let block_size = block_size.or(default);
        Ok(Self { position: Some(position), block_size, is_unfused, ..signature })
    }

    pub fn of_helper(arguments: TokenStream, item: &'a ItemFn) -> Result<Self> {
        if !arguments.is_empty() {
            return refuse(arguments, "`#[helper]` takes no arguments");
        }
        let mut signature = Self::new(item, "helper", item.sig.inputs.iter())?;
        if let ReturnType::Type(_, ty) = &item.sig.output {
            check_type(ty)?;
            signature.output = (**ty).clone();
        }
        Ok(signature)
    }

    fn new(item: &'a ItemFn, what: &str, inputs: impl Iterator<Item = &'a FnArg>) -> Result<Self> {
        check_shape(&item.sig, what)?;
        Ok(Self {
            attributes: &item.attrs,
            visibility: &item.vis,
            unsafety: match item.sig.safety {
                Safety::Unsafe(token) => Some(token),
                _ => None,
            },
            name: &item.sig.ident,
            generics: &item.sig.generics,
            whole: &item.sig,
            position: None,
            block_size: None,
            is_unfused: false,
            is_method: false,
            parameters: inputs
                .enumerate()
                .map(|(index, it)| parameter(index, it, what == "helper"))
                .collect::<Result<_>>()?,
            output: parse_quote!(()),
        })
    }

    /// Whether a value of this type is known to hold only numbers.
    pub fn is_plain(&self, ty: &Type) -> bool {
        let is_number = |bound: &TypeParamBound| {
            matches!(bound, TypeParamBound::Trait(it) if it.path.segments.last().is_some_and(|it| {
                ["Number", "Integer", "Float"].iter().any(|name| it.ident == name)
            }))
        };
        match unwrapped(ty) {
            Type::Array(array) => self.is_plain(&array.elem),
            _ => last_name(ty).is_some_and(|name| {
                PRIMITIVES.contains(&&*name)
                    || self
                        .generics
                        .type_params()
                        .any(|it| it.ident == name && it.bounds.iter().any(is_number))
            }),
        }
    }

    /// The attributes that are about the body, such as `#[allow]`.
    pub fn lints(&self) -> impl Iterator<Item = &Attribute> {
        let levels = ["allow", "expect", "warn", "deny", "forbid"];
        self.attributes
            .iter()
            .filter(move |it| levels.iter().any(|level| it.path().is_ident(level)))
    }

    /// Those for the function that callers see. What `#[expect]` expects happens in the body.
    pub fn outer_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| {
            matches!(attribute.style, syn::AttrStyle::Outer) && !attribute.path().is_ident("expect")
        })
    }
}

const PRIMITIVES: [&str; 15] = [
    "bool", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f16", "bf16",
    "f32", "f64",
];

/// The names of the generic parameters, as they are written for arguments.
pub fn generic_arguments(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(it) => Some(&it.ident),
        GenericParam::Const(it) => Some(&it.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}

/// The size of a block, and whether the kernel is `unfused`.
pub fn settings(input: ParseStream<'_>) -> Result<(Option<Expr>, bool)> {
    let (mut block_size, mut is_unfused) = (None, false);
    while !input.is_empty() {
        let start = input.span();
        match input.parse::<Ident>().map(|name| name.to_string()).as_deref() {
            Ok("block") if block_size.is_none() && input.peek(Token![=]) => {
                input.parse::<Token![=]>()?;
                block_size = Some(input.parse()?);
            }
            Ok("unfused") if !is_unfused => is_unfused = true,
            _ => {
                let message = "expected `block = 256`, `block = [16, 16]` or `unfused`";
                return Err(Error::new(start, message));
            }
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok((block_size, is_unfused))
}

fn check_shape(signature: &syn::Signature, what: &str) -> Result<()> {
    if let Some(token) = &signature.constness {
        refuse(token, format!("a {what} cannot be `const`"))
    } else if let Some(token) = &signature.asyncness {
        refuse(token, format!("a {what} cannot be `async`"))
    } else if let Some(abi) = &signature.abi {
        refuse(abi, format!("a {what} cannot be `extern`: declare existing code with `kernels!`"))
    } else if let Some(lifetime) = signature.generics.lifetimes().next() {
        refuse(lifetime, format!("a {what} takes no lifetimes: leave them out"))
    } else if let Some(variadic) = &signature.variadic {
        refuse(variadic, format!("a {what} takes a fixed number of arguments"))
    } else {
        Ok(())
    }
}

fn last_name(ty: &Type) -> Option<String> {
    let Type::Path(path) = unwrapped(ty) else { return None };
    Some(path.path.segments.last()?.ident.to_string())
}

fn form(ty: &Type) -> Option<Form> {
    match last_name(ty)?.as_str() {
        "Thread" => Some(Form::Thread),
        "Block" => Some(Form::Block),
        _ => None,
    }
}

pub fn position(input: &FnArg) -> Result<Option<Position<'_>>> {
    let FnArg::Typed(input) = input else { return Ok(None) };
    let Some(form) = form(&input.ty) else { return Ok(None) };
    Ok(Some(Position { binding: binding(&input.pat)?, ty: &input.ty, form }))
}

fn parameter(index: usize, input: &FnArg, is_helper: bool) -> Result<Parameter<'_>> {
    let is_reduction = Reduction::of(input)?.is_some();
    let FnArg::Typed(input) = input else {
        return refuse(
            input,
            "a kernel has no `self`, and a method's `#[helper]` goes on its `impl`",
        );
    };
    if let Some(attribute) = input.attrs.first() {
        return refuse(attribute, "a parameter takes no attributes: put it on the function");
    }
    let hidden =
        || Binding { mutability: None, name: Some(numbered("argument", index, input.pat.span())) };
    let (binding, pattern) =
        binding(&input.pat).map_or_else(|_| (hidden(), Some(&*input.pat)), |it| (it, None));
    let value = |storage, ty, is_borrowed| {
        check_type(ty).map(|()| Parameter {
            binding: binding.clone(),
            storage,
            axes: 0,
            ty,
            pattern,
            is_borrowed,
        })
    };
    match unwrapped(&input.ty) {
        Type::Reference(it) if is_helper && !is_slice_or_view(&it.elem) => {
            let storage = if it.mutability.is_some() { Storage::Lent } else { Storage::Value };
            return value(storage, unwrapped(&it.elem), it.mutability.is_none());
        }
        ty if matches!(ty, Type::Tuple(_))
            || last_name(ty).is_some_and(|name| name == "Option") =>
        {
            let message = "a kernel's own parameter cannot be a tuple or optional: put it in a struct, or pass an empty slice";
            return if is_helper { value(Storage::Value, ty, false) } else { refuse(ty, message) };
        }
        _ => {}
    }
    if is_reduction {
        return refuse(
            &input.ty,
            "only a kernel can have a reduction: return the number, and add it there",
        );
    }
    let (kind, ty) = classify(&input.ty)?;
    let axes = if let Kind::View { axes, .. } = kind { axes } else { 0 };
    let (storage, ty) = match (kind, ty) {
        (Kind::Scalar, ty) => (Storage::Value, ty),
        (Kind::Buffer { access: Access::Read, .. }, ty @ Type::Reference(_)) => {
            match classify(ty)? {
                (Kind::Buffer { access: Access::Read, .. }, ty) => (Storage::Table, ty),
                (Kind::View { .. }, _) => return refuse(ty, "a table holds slices, not views"),
                _ => return refuse(ty, "a table's slices are only read: write `&[&[T]]`"),
            }
        }
        (Kind::Buffer { access, .. } | Kind::View { access, .. }, ty) => match access {
            Access::Read => (Storage::Slice, ty),
            Access::ReadWrite => (Storage::SliceMut, ty),
            Access::Out => (Storage::Out, ty),
        },
    };
    check_type(ty)?;
    match binding.mutability {
        Some(token) if storage != Storage::Value => {
            refuse(token, "a slice's name cannot be assigned to: remove this `mut`")
        }
        _ => Ok(Parameter { binding, storage, axes, ty, pattern, is_borrowed: false }),
    }
}

pub fn binding(pattern: &Pat) -> Result<Binding> {
    match pattern {
        Pat::Ident(pat) if pat.by_ref.is_none() && pat.subpat.is_none() => {
            Ok(Binding { mutability: pat.mutability, name: Some(pat.ident.clone()) })
        }
        Pat::Wild(_) => Ok(Binding { mutability: None, name: None }),
        _ => refuse(pattern, "bind one name here"),
    }
}

pub const TOO_WIDE: &str = "a kernel's integers have at most 64 bits: use `u64` or `i64`";
pub const NO_TEXT: &str = "a kernel has no text: use `u8` and `b'a'`, or `u32`";

/// Refuses what is plainly not a value's type. rustc looks behind the other names.
pub fn check_type(ty: &Type) -> Result<()> {
    match unwrapped(ty) {
        Type::Array(array) => check_type(&array.elem),
        Type::Path(_) => match last_name(ty).as_deref() {
            Some("u128" | "i128") => refuse(ty, TOO_WIDE),
            Some("char" | "str" | "String") => refuse(ty, NO_TEXT),
            Some("Thread" | "Block") => refuse(
                ty,
                "only a kernel's first parameter can be this: pass on numbers, such as its `index()`",
            ),
            _ => Ok(()),
        },
        Type::Infer(_) | Type::Macro(_) => Ok(()),
        Type::Tuple(tuple) => tuple.elems.iter().try_for_each(check_type),
        Type::Reference(_) | Type::Ptr(_) | Type::Slice(_) => refuse(
            ty,
            "a value cannot be or hold a reference: copy what it refers to, or leave the type of a `let` out",
        ),
        _ => refuse(
            ty,
            "a kernel's values are numbers, `bool`s, arrays, tuples, `Option`s, structs and enums",
        ),
    }
}
