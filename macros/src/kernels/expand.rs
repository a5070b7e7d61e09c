//! The code that `kernels!` writes.
//!
//! Every local in it is hygienic, the function's own parameters included. An expression of the
//! user's sees a parameter only through [`bind_parameters`], so a host function may share a
//! parameter's name, and no condition can read a scalar that a `Param` may stand in for.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Error, Expr};

use super::attr::Assignment;
use super::gpu::Settings;
use super::valid::{Kernel, geometry_mentions, mention};
use crate::launcher::{
    Access, Kind, Parameter, argument, constructor, input, label, local, mutability, optionally,
    overlap_check, placeholder,
};
use crate::text::readable;
use crate::tokens::code;

pub fn kernel(kernel: &Kernel<'_>) -> TokenStream {
    let Kernel { visibility, name, attributes, .. } = kernel;
    let passed_through = &attributes.others;
    // The user's expressions must not gain an unsafe context from the function round them.
    let unsafety = (!kernel.is_safe).then(|| code!(unsafe));
    let lint = unsafety.is_some().then(|| code!(at name => #[deny(unsafe_op_in_unsafe_fn)]));
    let given = kernel.parameters.iter().filter(|parameter| !attributes.derives(&parameter.name));
    let inputs = given.map(|parameter| input(parameter, is_plain(kernel, parameter)));
    let (description, launch) = (description(kernel), launch(kernel));
    // A `OnceLock` keeps the description in this body, where rustc reports an unfit type only once.
    code! {
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc)]
        #lint
        #(#passed_through)*
        #[track_caller]
        #[cfg_attr(not(debug_assertions), inline(always))]
        #visibility #unsafety fn #name(#(#inputs),*) -> ::kernweave::Launch<'static> {
            let __kernel = {
                static __KERNEL: ::std::sync::OnceLock<::kernweave::Kernel> = ::std::sync::OnceLock::new();
                &__KERNEL
            }
            .get_or_init(|| { #description });
            #launch
        }
    }
}

/// For input that does not parse.
pub fn failure(error: &Error, names: &[Ident]) -> TokenStream {
    names.iter().map(|name| placeholder(error, name)).chain([error.to_compile_error()]).collect()
}

/// Whether the scalar is read while recording, so that a `Param` cannot stand in for it.
fn is_plain(kernel: &Kernel<'_>, parameter: &Parameter) -> bool {
    let attributes = &kernel.attributes;
    let mut expressions =
        attributes.args.iter().map(|derived| &derived.value).chain(&attributes.requires);
    attributes.derives(&parameter.name)
        || expressions.any(|expr| mention(expr, &parameter.name).is_some())
}

/// An expression that builds the `Kernel`.
fn description(kernel: &Kernel<'_>) -> TokenStream {
    let name = label(kernel.name);
    let parameters = kernel.parameters.iter().map(|Parameter { name, kind, ty }| {
        let (constructor, refinement) = match *kind {
            Kind::Scalar => (code!(scalar), None),
            Kind::Buffer { access, optional } => {
                (constructor(access), optional.then(|| code!(.optional())))
            }
            Kind::View { access, axes } => (constructor(access), Some(code!(.view::<#axes>()))),
        };
        let name = label(name);
        code!(.parameter(::kernweave::Parameter::#constructor::<#ty>(#name) #refinement))
    });
    let unfused = kernel.attributes.is_unfused.then(|| code!(.unfused()));
    let block = kernel.attributes.block.as_ref().map(|threads| code!(.block(#threads)));
    let gpus = kernel.attributes.gpus.iter().filter_map(gpu_code);
    let host = kernel.attributes.host.as_ref().map(|function| host(kernel, function));
    code!(::kernweave::Kernel::builder(#name) #(#parameters)* #block #unfused #(#gpus)* #host .build())
}

fn gpu_code(settings: &Settings) -> Option<TokenStream> {
    let Assignment { name: constructor, value: image } = settings.code.as_ref()?;
    let options = (constructor == "source").then(|| match &settings.options {
        Some(Assignment { value, .. }) => code!(at value => &(#value)),
        None => code!(&[]),
    });
    let entry = settings.entry.as_ref().map(|Assignment { value, .. }| code!(.entry(#value)));
    let cooperative =
        settings.cooperative.as_ref().map(|Assignment { value, .. }| code!(.cooperative(#value)));
    let [method, code_type] = [settings.gpu.attribute, settings.gpu.code_type]
        .map(|name| Ident::new(name, Span::mixed_site()));
    Some(
        code!(.#method(::kernweave::#code_type::#constructor(#image, #options) #entry #cooperative)),
    )
}

/// The call of the host function rests on the promise of the user's `unsafe extern`.
fn host(kernel: &Kernel<'_>, function: &Expr) -> TokenStream {
    let parameters = &kernel.parameters;
    let (types, arguments): (Vec<_>, Vec<_>) = parameters
        .iter()
        .map(|Parameter { kind, ty, .. }| match *kind {
            Kind::Scalar => (code!(#ty), code!(__call.scalar::<#ty>())),
            Kind::Buffer { access, optional } => {
                let take = match (optional, access) {
                    (false, Access::Read) => code!(slice),
                    (false, _) => code!(slice_mut),
                    (true, Access::Read) => code!(optional_slice),
                    (true, _) => code!(optional_slice_mut),
                };
                let mutability = mutability(access);
                (optionally(optional, code!(&#mutability [#ty])), code!(__call.#take::<#ty>()))
            }
            Kind::View { access, axes } => {
                let (view, take) = match access {
                    Access::Read => (code!(HostView), code!(view)),
                    _ => (code!(HostViewMut), code!(view_mut)),
                };
                (code!(::kernweave::#view<'_, #ty, #axes>), code!(__call.#take::<#ty, #axes>()))
            }
        })
        .unzip();
    let names: Vec<_> = parameters.iter().map(|parameter| local(&parameter.name)).collect();
    let pointer = code!(at kernel.name => unsafe fn(&::kernweave::Geometry, #(#types),*));
    code! {
        .host({
            let __function: #pointer = #function;
            move |__call| {
                #(let #names = #arguments;)*
                unsafe { __function(&__call.geometry(), #(#names),*) }
            }
        })
    }
}

/// The statements that derive the scalars, make the launch and check its conditions.
///
/// The launch is sound because its arguments and the parameters come from one list, and the
/// declaration's `safe` or the caller's `unsafe` vouches for the rest.
fn launch(kernel: &Kernel<'_>) -> TokenStream {
    let derivations = kernel.attributes.args.iter().map(|derived| derivation(kernel, derived));
    let arguments =
        kernel.parameters.iter().map(|parameter| argument(parameter, is_plain(kernel, parameter)));
    let slots: Vec<_> = (0..kernel.parameters.len())
        .map(|index| Ident::new(&format!("__argument{index}"), Span::mixed_site()))
        .collect();
    let overlap_check = overlap_check(&kernel.parameters, &slots);
    let shared = shared_reborrows(kernel);
    // Leading conditions that need no derived value go first, so that they can guard a derivation.
    let (args, requires) = (&kernel.attributes.args, &kernel.attributes.requires);
    let can_go_first = |condition: &&Expr| {
        !args.is_empty()
            && geometry_mentions(condition).is_empty()
            && args.iter().all(|derived| mention(condition, &derived.name).is_none())
    };
    let (first, rest) = requires.split_at(requires.iter().take_while(can_go_first).count());
    let guards = first.iter().map(|condition| guard(kernel, condition));
    let requirements = rest.iter().map(|condition| requirement(kernel, condition));
    let writable_options = kernel.parameters.iter().filter_map(|parameter| match parameter.kind {
        Kind::Buffer { access, optional: true } if access != Access::Read => {
            Some(local(&parameter.name))
        }
        _ => None,
    });
    code! {
        #(#guards)*
        #(#derivations)*
        #(let mut #writable_options = #writable_options;)*
        #(let #slots = #arguments;)*
        let __launch = unsafe { __kernel.__launch(#[inline(always)] |__to| {
            #(__to.push(#slots);)*
            #overlap_check
        }) };
        #shared
        let __holds = true;
        #(#requirements)*
        __launch
    }
}

/// Turns each buffer into a shared one that conditions can copy and keep. The launch then borrows
/// nothing, so that `scale(x).over(x.len())` compiles.
fn shared_reborrows(kernel: &Kernel<'_>) -> TokenStream {
    let reborrows = kernel.parameters.iter().filter_map(|parameter| {
        let name = local(&parameter.name);
        match parameter.kind {
            Kind::Scalar => None,
            Kind::Buffer { optional: false, .. } | Kind::View { .. } => {
                Some(code!(let #name = unsafe { #name.__detach() };))
            }
            Kind::Buffer { optional: true, .. } => {
                Some(code!(let #name = #name.map(|__slice| unsafe { __slice.__detach() });))
            }
        }
    });
    code!(#(#[allow(unused_variables)] #reborrows)*)
}

/// Binds the parameters that `expr` names to what it may see of them.
fn bind_parameters(kernel: &Kernel<'_>, expr: &Expr) -> TokenStream {
    let mentioned =
        kernel.parameters.iter().filter(|parameter| mention(expr, &parameter.name).is_some());
    let bindings = mentioned.map(|Parameter { name, kind, .. }| {
        let local = local(name);
        match kind {
            Kind::Scalar => code!(let #name = #local;),
            Kind::Buffer { optional: false, .. } | Kind::View { .. } => {
                code!(let #name = &*#local;)
            }
            Kind::Buffer { optional: true, .. } => code!(let #name = #local.as_deref();),
        }
    });
    code!(#(#[allow(unused_variables)] #bindings)*)
}

fn derivation(kernel: &Kernel<'_>, Assignment { name, value }: &Assignment) -> TokenStream {
    let parameter = kernel
        .parameters
        .iter()
        .find(|parameter| parameter.is_named(name))
        .expect("`valid` found it");
    let (local, ty, label) = (local(&parameter.name), &parameter.ty, label(name));
    let (bindings, refusal) = (
        bind_parameters(kernel, value),
        refusal(kernel, &format!("the value of `{label}` does not fit its type")),
    );
    // The pointer's type keeps rustc from reporting a missing conversion again at `ok`.
    let conversion = code!(at value => ::core::convert::TryInto::<#ty>::try_into);
    code! {
        let __convert: fn(_) -> ::core::result::Result<#ty, _> = #conversion;
        let __value = { #bindings __convert(#value) };
        let ::core::option::Option::Some(#local) = __value.ok() else { #refusal };
    }
}

/// Returns a launch that fails the recording for `reason`.
///
/// A made-up value could make a later expression panic, so the launch has no scalars. It still names
/// the buffers, because a range out of bounds is the better message.
fn refusal(kernel: &Kernel<'_>, reason: &str) -> TokenStream {
    let buffers = kernel.parameters.iter().filter_map(|Parameter { name, kind, ty }| {
        let (name, read) = (local(name), code!(::kernweave::Arg::read::<#ty>));
        match kind {
            Kind::Scalar => None,
            Kind::Buffer { optional: false, .. } => Some(code!(#read(#name))),
            Kind::View { .. } => Some(code!(::kernweave::Elements::__read(&*#name))),
            Kind::Buffer { optional: true, .. } => {
                Some(code!(#name.as_deref().map_or_else(::kernweave::Arg::absent::<#ty>, #read)))
            }
        }
    });
    code!(return __kernel.__refuse(&[#(#buffers),*], #reason);)
}

/// The condition's text, and the statements that evaluate it.
fn evaluation(kernel: &Kernel<'_>, condition: &Expr) -> (String, TokenStream) {
    let bindings = bind_parameters(kernel, condition);
    let evaluation = code! { at condition =>
        #bindings
        let __holds: ::core::primitive::bool = #condition;
        __holds
    };
    (readable(condition.to_token_stream()), evaluation)
}

fn guard(kernel: &Kernel<'_>, condition: &Expr) -> TokenStream {
    let (text, evaluation) = evaluation(kernel, condition);
    let refusal = refusal(kernel, &format!("the kernel requires `{text}`"));
    code! {
        let __holds = { #evaluation };
        if !__holds { #refusal }
    }
}

/// A condition is evaluated only if those before it hold, so that `k > 0` can guard `n / k`.
fn requirement(kernel: &Kernel<'_>, condition: &Expr) -> TokenStream {
    let (text, evaluation) = evaluation(kernel, condition);
    // Each mention is bound, because `macro_rules!` may have given them different hygiene.
    let geometries = geometry_mentions(condition);
    if geometries.is_empty() {
        code! {
            let __holds = __holds && { #evaluation };
            let __launch = __launch.__require(__holds, #text);
        }
    } else {
        code! {
            let __launch = __launch.__require_of_size(
                move |__geometry| {
                    #(#[allow(unused_variables)] let #geometries = __geometry;)*
                    #evaluation
                },
                #text,
            );
        }
    }
}
