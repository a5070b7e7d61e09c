//! What a parameter's type declares.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::{Error, Expr, ExprLit, FnArg, GenericArgument, Lit, Pat, PathArguments, Result, Type};

pub struct Parameter {
    pub name: Ident,
    pub kind: Kind,
    /// This is the type of the scalar, or of one element.
    pub ty: Type,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Buffer { access: Access, optional: bool },
    View { access: Access, axes: usize },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    ReadWrite,
    Out,
}

const BUFFERS: &str = "`&[T]` to read, `&mut [T]` to read and write, or `Out<T>` to overwrite";
const VIEWS: &str =
    "`&View<T>` to read, `&mut View<T>` to read and write, or `Out<View<T>>` to overwrite";

impl Parameter {
    pub fn parse(argument: &FnArg) -> Result<Self> {
        let FnArg::Typed(argument) = argument else {
            return Err(Error::new_spanned(
                argument,
                "a kernel is not a method, so it has no `self`",
            ));
        };
        if let Some(attribute) = argument.attrs.first() {
            return Err(Error::new_spanned(attribute, "a kernel's parameters take no attributes"));
        }
        let name = match &*argument.pat {
            Pat::Ident(pat)
                if pat.by_ref.is_none() && pat.mutability.is_none() && pat.subpat.is_none() =>
            {
                &pat.ident
            }
            pat => {
                return Err(Error::new_spanned(
                    pat,
                    "a kernel's parameter is a plain name, not a pattern",
                ));
            }
        };
        let (kind, ty) = classify(&argument.ty)?;
        Ok(Self { name: name.clone(), kind, ty: ty.clone() })
    }

    pub fn is_named(&self, name: &Ident) -> bool {
        self.name.unraw() == name.unraw()
    }
}

pub fn classify(ty: &Type) -> Result<(Kind, &Type)> {
    let ty = unwrapped(ty);
    let buffer =
        |access, element| Ok((Kind::Buffer { access, optional: false }, unwrapped(element)));
    let refuse = |message: &str| Err(Error::new_spanned(ty, message));
    let view =
        |access, ty| view_of(ty).map(|(element, axes)| (Kind::View { access, axes }, element));
    match ty {
        Type::Reference(reference) => match (&reference.lifetime, unwrapped(&reference.elem)) {
            (Some(lifetime), _) => {
                Err(Error::new_spanned(lifetime, "a kernel's buffers take no lifetimes"))
            }
            (None, Type::Slice(slice)) if reference.mutability.is_some() => {
                buffer(Access::ReadWrite, &slice.elem)
            }
            (None, Type::Slice(slice)) => buffer(Access::Read, &slice.elem),
            (None, inner) if is_view(inner) && reference.mutability.is_some() => {
                view(Access::ReadWrite, inner)
            }
            (None, inner) if is_view(inner) => view(Access::Read, inner),
            (None, _) => refuse(&format!("a scalar is passed by value, and a buffer is {BUFFERS}")),
        },
        Type::Ptr(_) => {
            refuse(&format!("a raw pointer does not say what the kernel touches: write {BUFFERS}"))
        }
        Type::Slice(_) => refuse(&format!("a buffer is {BUFFERS}")),
        Type::ImplTrait(it)
            if quote::ToTokens::to_token_stream(&it.bounds).to_string().starts_with("Fn") =>
        {
            refuse("a closure cannot be passed: take a struct with a `#[helper]` trait")
        }
        Type::ImplTrait(_) | Type::Infer(_) => {
            refuse("name the type, or a generic parameter that stands for it")
        }
        _ => match wrapper(ty) {
            Some((name, Some(inner))) if name == "Out" && is_view(inner) => {
                view(Access::Out, inner)
            }
            Some((name, Some(element))) if name == "Out" && !matches!(element, Type::Slice(_)) => {
                buffer(Access::Out, element)
            }
            Some((name, _)) if name == "Out" => {
                refuse("`Out` takes the type of one element, as in `Out<f32>`")
            }
            Some((name, Some(inner))) if name == "Option" => match classify(inner)? {
                (Kind::Buffer { access, optional: false }, element) => {
                    Ok((Kind::Buffer { access, optional: true }, element))
                }
                (Kind::View { .. }, _) => refuse("a view cannot be optional: pass an empty one"),
                _ => refuse(
                    "only a buffer can be optional: `Option<&[T]>`, `Option<&mut [T]>` or `Option<Out<T>>`",
                ),
            },
            Some((name, Some(_))) if name == "Vec" || name == "Box" => {
                refuse(&format!("a kernel cannot take a `{name}`: write {BUFFERS}"))
            }
            _ if is_view(ty) => refuse(&format!("a view is {VIEWS}")),
            _ => Ok((Kind::Scalar, ty)),
        },
    }
}

pub fn is_slice_or_view(ty: &Type) -> bool {
    matches!(unwrapped(ty), Type::Slice(_)) || is_view(unwrapped(ty))
}

fn is_view(ty: &Type) -> bool {
    !view_arguments(ty).is_empty()
}

/// What is between the brackets of `View<...>`. Nothing for any other type.
fn view_arguments(ty: &Type) -> Vec<&GenericArgument> {
    let Type::Path(path) = ty else { return Vec::new() };
    match path.path.segments.last().map(|last| (&last.ident, &last.arguments)) {
        Some((name, PathArguments::AngleBracketed(list))) if name == "View" => {
            list.args.iter().collect()
        }
        _ => Vec::new(),
    }
}

/// The element and the number of axes.
fn view_of(ty: &Type) -> Result<(&Type, usize)> {
    match view_arguments(ty)[..] {
        [GenericArgument::Type(element)] => Some((element, 2)),
        [GenericArgument::Type(element), GenericArgument::Const(axes)] => {
            literal(axes).filter(|axes| matches!(axes, 2 | 3)).map(|axes| (element, axes))
        }
        _ => None,
    }
    .map(|(element, axes)| (unwrapped(element), axes))
    .ok_or_else(|| {
        Error::new_spanned(ty, "write `View<T>` for two axes, or `View<T, 3>` for three")
    })
}

fn literal(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Group(group) => literal(&group.expr),
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
        _ => None,
    }
}

/// Looks through parentheses, and the invisible ones of `macro_rules!`.
pub fn unwrapped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => unwrapped(&group.elem),
        Type::Paren(paren) => unwrapped(&paren.elem),
        _ => ty,
    }
}

/// The last name of a path type, and its type argument if it has exactly one.
pub fn wrapper(ty: &Type) -> Option<(&Ident, Option<&Type>)> {
    let Type::Path(path) = ty else { return None };
    let segment = path.path.segments.last().filter(|_| path.qself.is_none())?;
    let argument = match &segment.arguments {
        PathArguments::AngleBracketed(list) if list.args.len() == 1 => match &list.args[0] {
            GenericArgument::Type(argument) => Some(unwrapped(argument)),
            _ => None,
        },
        _ => None,
    };
    Some((&segment.ident, argument))
}
