//! Checks a declaration, and joins it with its block's defaults.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, Expr, Result, ReturnType, Visibility};

use super::ast::{Block, Declaration};
use super::attr::{Assignment, Attributes};
use super::gpu::Settings;
use crate::launcher::{Kind, Parameter};
use crate::tokens::variables;

/// The name by which `#[requires]` knows the launch's size.
const GEOMETRY: &str = "launch";

/// A declaration that `expand` can trust.
pub struct Kernel<'a> {
    pub visibility: &'a Visibility,
    pub is_safe: bool,
    pub name: &'a Ident,
    pub parameters: Vec<Parameter>,
    /// Its `args` name scalar parameters, and each uses only the ones before it.
    pub attributes: Attributes,
}

/// Returns the defaults for the block's declarations.
pub fn block(block: &Block) -> Result<Attributes> {
    if block.unsafety.is_none() {
        let message =
            "write `unsafe extern`: the block vouches that each declaration matches its code";
        return Err(Error::new(block.abi.extern_token.span, message));
    }
    if let Some(abi) = block.abi.name.as_ref().filter(|abi| abi.value() != "C") {
        return Err(Error::new(
            abi.span(),
            "kernels have no choice of ABI: write `unsafe extern { ... }`",
        ));
    }
    let defaults = Attributes::parse(&block.attributes)?;
    defaults.gpus.iter().try_for_each(Settings::check)?;
    let arguments =
        || block.declarations.iter().flat_map(|declaration| &declaration.signature.inputs);
    for Assignment { name, .. } in &defaults.args {
        // A parameter that does not parse has an error of its own, and may be the one meant.
        if arguments().all(|argument| {
            Parameter::parse(argument).is_ok_and(|parameter| !parameter.is_named(name))
        }) {
            return Err(Error::new(
                name.span(),
                format!("no kernel in this block has a parameter `{name}`"),
            ));
        }
    }
    Ok(defaults)
}

pub fn kernel<'a>(declaration: &'a Declaration, defaults: &Attributes) -> Result<Kernel<'a>> {
    check_shape(declaration)?;
    let name = &declaration.signature.ident;
    let parameters = parameters(declaration)?;
    let mut defaults = defaults.clone();
    defaults
        .args
        .retain(|derived| parameters.iter().any(|parameter| parameter.is_named(&derived.name)));
    let mut attributes = Attributes::parse(&declaration.attributes)?.or(defaults);
    check_code(name, &attributes)?;
    attributes.args.iter().try_for_each(|derived| check_derived(name, derived, &parameters))?;
    attributes.args = in_order_of_use(attributes.args)?;
    Ok(Kernel {
        visibility: &declaration.visibility,
        is_safe: declaration.is_safe,
        name,
        parameters,
        attributes,
    })
}

/// Where `expr` names the launch's size.
pub fn geometry_mentions(expr: &Expr) -> Vec<Ident> {
    variables(expr.to_token_stream()).into_iter().filter(|variable| variable == GEOMETRY).collect()
}

/// Where `expr` first names the parameter `name`.
pub fn mention(expr: &Expr, name: &Ident) -> Option<Ident> {
    variables(expr.to_token_stream()).into_iter().find(|variable| variable.unraw() == name.unraw())
}

fn check_shape(declaration: &Declaration) -> Result<()> {
    let signature = &declaration.signature;
    let refuse = |tokens: &dyn ToTokens, message: &str| Err(Error::new_spanned(tokens, message));
    let generic = "a kernel cannot be generic: declare one for each type, with `#[cuda(entry = \"name<float>\")]`";
    if let Some(token) = &signature.constness {
        refuse(token, "a kernel cannot be `const`")
    } else if let Some(token) = &signature.asyncness {
        refuse(token, "a kernel cannot be `async`")
    } else if let Some(abi) = &signature.abi {
        refuse(abi, "`extern` goes on the block, not on the kernel")
    } else if !signature.generics.params.is_empty() {
        refuse(&signature.generics, generic)
    } else if let Some(clause) = &signature.generics.where_clause {
        refuse(&clause.where_token, generic)
    } else if let Some(variadic) = &signature.variadic {
        refuse(&variadic.dots, "a kernel takes a fixed number of arguments")
    } else if let ReturnType::Type(..) = &signature.output {
        refuse(
            &signature.output,
            "a kernel returns nothing: write the result to an `Out<T>` parameter",
        )
    } else if let Some(body) = &declaration.body {
        let message = "a declaration ends in `;`, not in a body: give its code with `#[cuda(...)]`, `#[level_zero(...)]` or `#[host(...)]`";
        Err(Error::new(body.span.join(), message))
    } else {
        Ok(())
    }
}

fn parameters(declaration: &Declaration) -> Result<Vec<Parameter>> {
    let mut parameters = Vec::<Parameter>::new();
    for argument in &declaration.signature.inputs {
        let parameter = Parameter::parse(argument)?;
        let name = &parameter.name;
        if parameter.is_named(&Ident::new(GEOMETRY, name.span())) {
            let message =
                "a parameter cannot be named `launch`, which in `#[requires]` is the launch's size";
            return Err(Error::new(name.span(), message));
        }
        if parameters.iter().any(|earlier| earlier.is_named(name)) {
            return Err(Error::new(
                name.span(),
                format!("there is already a parameter named `{name}`"),
            ));
        }
        parameters.push(parameter);
    }
    Ok(parameters)
}

fn check_code(name: &Ident, attributes: &Attributes) -> Result<()> {
    attributes.gpus.iter().try_for_each(Settings::check)?;
    match &attributes.host {
        None if attributes.gpus.iter().all(|settings| settings.code.is_none()) => {
            let message = format!(
                "`{name}` has no code: add `#[cuda(source = ...)]`, `#[level_zero(source = ...)]` or `#[host(function)]`"
            );
            Err(Error::new(name.span(), message))
        }
        Some(Expr::Path(host)) if host.path.is_ident(name) => {
            let message =
                format!("`{name}` is the kernel itself: give its host function another name");
            Err(Error::new_spanned(host, message))
        }
        _ => Ok(()),
    }
}

fn check_derived(
    kernel: &Ident,
    Assignment { name, value }: &Assignment,
    parameters: &[Parameter],
) -> Result<()> {
    match parameters.iter().find(|parameter| parameter.is_named(name)) {
        None => Err(Error::new(name.span(), format!("`{kernel}` has no parameter `{name}`"))),
        Some(parameter) if parameter.kind != Kind::Scalar => {
            Err(Error::new(name.span(), format!("`{name}` is a buffer, and `#[args]` gives only scalars")))
        }
        Some(_) => geometry_mentions(value).first().map_or(Ok(()), |launch| {
            let message = "`#[args]` is evaluated before the launch has a size, so only `#[requires]` can use `launch`";
            Err(Error::new(launch.span(), message))
        }),
    }
}

/// The written order will not do, because a declaration can replace a value that its block uses.
fn in_order_of_use(mut waiting: Vec<Assignment>) -> Result<Vec<Assignment>> {
    let mut ordered = Vec::new();
    while let Some(first) = waiting.first() {
        let missing = |derived: &Assignment| {
            waiting.iter().find_map(|other| mention(&derived.value, &other.name))
        };
        match waiting.iter().position(|derived| missing(derived).is_none()) {
            Some(ready) => ordered.push(waiting.remove(ready)),
            None => {
                let name = missing(first).expect("no value is ready");
                return Err(Error::new(
                    name.span(),
                    format!("`{name}` has no value yet: `#[args]` goes in a circle"),
                ));
            }
        }
    }
    Ok(ordered)
}
