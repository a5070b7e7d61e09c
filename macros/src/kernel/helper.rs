//! The items that `#[helper]` writes: an ordinary function, and a type of the same name through which
//! kernels reach its host code and its tree.

use proc_macro2::{Ident, Span, TokenStream};
use syn::{ConstParam, GenericParam, Generics, TypeParam};

use super::ast::{Body, RECEIVER, Storage, numbered};
use super::expand::{outer, parameter_names};
use super::signature::{Parameter, Signature, generic_arguments};
use super::{host, tree};
use crate::tokens::code;

/// How one parameter looks on its way from a caller to the body.
struct Passing {
    /// The parameter in ordinary Rust, and the argument that hands it on.
    ordinary: (TokenStream, TokenStream),
    /// The parameter in a kernel's call, and the argument that hands it on.
    in_kernel: (TokenStream, TokenStream),
    in_body: TokenStream,
}

/// What the items of a free helper and of a method have in common.
pub struct Instance {
    /// These declare `__Instance`, and must stand in a scope of their own.
    pub items: TokenStream,
    /// This is the method of a finder that gives it, with the function's own generics.
    pub constructor: TokenStream,
    /// These are the parameters in ordinary Rust, and the arguments that hand them on.
    pub inputs: Vec<TokenStream>,
    pub arguments: Vec<TokenStream>,
}

pub fn helper(signature: &Signature<'_>, body: &Body) -> TokenStream {
    let Signature { visibility, name, output, generics, unsafety, .. } = signature;
    let call = code!(__call);
    let instance = instance(signature, body, (&call, generics), false);
    let finder = code!(<#name as ::kernweave::__kernel::helper::Helper>::FINDER);
    let (forward, inputs) =
        (instance.forward(signature, &finder, &call, generics), &instance.inputs);
    let (attributes, clause, items) =
        (signature.outer_attributes(), &generics.where_clause, instance.named(name, body));
    code! {
        #[allow(dead_code, clippy::too_many_arguments)]
        #(#attributes)*
        #[track_caller]
        #visibility #unsafety fn #name #generics(#(#inputs),*) -> #output #clause { #forward }

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug)]
        #visibility struct #name {}

        #items
    }
}

impl Instance {
    /// The body of the function that ordinary Rust calls.
    pub fn forward(
        &self,
        signature: &Signature<'_>,
        finder: &TokenStream,
        call: &TokenStream,
        own: &Generics,
    ) -> TokenStream {
        let (support, generics) = (code!(::kernweave::__kernel::helper), generic_arguments(own));
        let (names, arguments) = (parameter_names(signature), &self.arguments);
        let unsafety = signature.unsafety.map(|_| code!(unsafe));
        code! {
            let __callee = #finder.__instance::<#(#generics),*>(#support::Context::ORDINARY);
            let (#(#names,)*) = (#(#arguments,)*);
            #support::or_panic(#unsafety { __callee.#call(#(#names),*) })
        }
    }

    /// Lets kernels find the helper through the type `name`.
    fn named(&self, name: &Ident, body: &Body) -> TokenStream {
        let Self { items, constructor, .. } = self;
        let callees = body
            .callees
            .iter()
            .map(|path| tree::with_callee(path, |ty| code!(at ty => #ty::HELPERS_CANNOT_RECURSE)));
        let no_cycle = code!(at name => pub const HELPERS_CANNOT_RECURSE: () = { #(#callees;)* };);
        code! {
            const _: () = {
                #items

                #[allow(dead_code, private_bounds)]
                impl #name {
                    #no_cycle
                    #constructor
                }

                #[diagnostic::do_not_recommend]
                impl ::kernweave::__kernel::helper::Helper for #name {
                    type Checked = Self;

                    const FINDER: Self = Self {};
                }

                #name::HELPERS_CANNOT_RECURSE
            };
        }
    }
}

/// Declares a struct that has these generics and one further field.
pub fn marker(name: &TokenStream, generics: &Generics, field: &TokenStream) -> TokenStream {
    let parameters = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Const(ConstParam { ident, ty, .. }) => code!(const #ident: #ty),
        GenericParam::Type(TypeParam { ident, .. }) => code!(#ident),
        GenericParam::Lifetime(it) => code!(#it),
    });
    let types = generics.type_params().map(|it| &it.ident);
    code! {
        #[doc(hidden)]
        #[allow(dead_code, missing_debug_implementations, unnameable_types)]
        pub struct #name<#(#parameters),*>(#field, ::core::marker::PhantomData<fn() -> (#(#types,)*)>);
    }
}

/// Kernels call the instance's method `call`. `own` are the generics that a call can name.
pub fn instance(
    signature: &Signature<'_>,
    body: &Body,
    (call, own): (&TokenStream, &Generics),
    is_built_in: bool,
) -> Instance {
    let Signature { output, generics, .. } = signature;
    let (support, names) = (code!(::kernweave::__kernel::helper), parameter_names(signature));
    // A `&[T]` may be a slice that the caller writes, so the body is generic over its items.
    let (mut item_types, mut elements, mut passings) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (parameter, name)) in signature.parameters.iter().zip(&names).enumerate() {
        let item_type = numbered("Item", index, Span::call_site());
        passings.push(match parameter.axes {
            0 => passing(parameter, name, &item_type),
            _ => view_passing(parameter, name, &item_type),
        });
        if parameter.storage == Storage::Slice {
            item_types.push(item_type);
            elements.push(parameter.ty);
        }
    }
    let (kernel_types, kernel_values): (Vec<_>, Vec<_>) =
        passings.iter().map(|it| it.in_kernel.clone()).unzip();
    let body_types = passings.iter().map(|it| &it.in_body);
    let bindings = signature.parameters.iter().map(|parameter| &parameter.binding);
    let changes_receiver =
        signature.parameters.first().is_some_and(|it| it.storage == Storage::Lent);

    // An unsafe helper's own `unsafe` covers each step to its body. Its tree runs nothing.
    let (unsafety, lints) =
        (signature.unsafety.map(|_| code!(unsafe)), signature.lints().map(outer));
    let (shared_locals, statements) = (tree::shared_locals(body), host::body(signature, body));
    let (form, blame) = match is_built_in {
        true => (
            code!(BuiltIn),
            Some(
                code!(.or_else(#[inline(always)] |_| ::kernweave::__kernel::host::fail(self.0.site))),
            ),
        ),
        false => (code!(Helper), None),
    };
    let trend = host::result_trend(signature, body);
    let function = tree::function(signature, body, &code!(__syntax::Form::#form));
    let (declared, arguments, clause) = generics.split_for_impl();
    let (own_clause, marker) =
        (&own.where_clause, marker(&code!(__Instance), generics, &code!(#support::Context)));
    let (syntax, instances) =
        (code!(::kernweave::__kernel::syntax), code!(::kernweave::__kernel::instances::Instances));
    let items = code! {
        #marker

        #[allow(dead_code, private_bounds, private_interfaces, missing_docs, clippy::too_many_arguments)]
        #(#lints)*
        impl #declared __Instance #arguments #clause {
            // Without optimisation, all that is inlined adds to one frame of the stack.
            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub #unsafety fn #call(self, #(#names: #kernel_types),*) -> ::kernweave::__kernel::host::Outcome<#output> {
                let __request = #support::Run(self.0.mode, (#(#kernel_values,)*));
                let __outcome = #unsafety { Self::__answer(__request) };
                __outcome #blame
            }

            #[inline(always)]
            #unsafety fn __answer<'call, #(#item_types,)* __Request>(__request: __Request) -> __Request::Answer
            where
                #(#item_types: ::kernweave::__kernel::host::Load<Value = #elements> + 'call,)*
                __Request: #support::Request<(#(#body_types,)*), #output>,
            {
                #shared_locals
                __request.answer(#[inline(always)] |__mode, (#(#bindings,)*)| { #statements }, || #function, #[inline(always)] |__mode| { #trend })
            }
        }

        unsafe impl #declared #support::Callee for __Instance #arguments #clause {
            const TREE: ::core::option::Option<#syntax::Tree> = ::core::option::Option::Some(|| {
                static __TREES: #instances<#syntax::Function> = #instances::new();
                __TREES.of(|| {
                    let __answer = Self::__answer::<#(#elements,)* #support::Describe>;
                    #unsafety { __answer(#support::Describe) }
                })
            });
            const CHANGES_RECEIVER: ::core::primitive::bool = #changes_receiver;

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn trend(mode: ::kernweave::__kernel::host::Mode) -> ::kernweave::__kernel::host::Trend {
                #unsafety { Self::__answer::<#(#elements,)* _>(#support::Foresee(mode)) }
            }

            fn output() -> #syntax::Type {
                ::kernweave::__kernel::build::type_in(::kernweave::__kernel::value::of_value(::kernweave::__kernel::value::inferred::<#output>()))
            }
        }
    };
    let constructor = code! {
        #[doc(hidden)]
        #[inline(always)]
        pub fn __instance #own(self, context: #support::Context) -> __Instance #arguments #own_clause {
            __Instance(context, ::core::marker::PhantomData)
        }
    };
    let inputs = names
        .iter()
        .zip(&passings)
        .map(|(name, Passing { ordinary: (ty, _), .. })| code!(#name: #ty));
    Instance {
        items,
        constructor,
        inputs: inputs.collect(),
        arguments: passings.into_iter().map(|it| it.ordinary.1).collect(),
    }
}

/// The method is called by its path, since a trait of the user's could otherwise give each thread another slice.
fn unwrapping(
    bound: &TokenStream,
    method: &TokenStream,
    name: &syn::Ident,
) -> (TokenStream, TokenStream) {
    (code!(impl #bound), code!(<_ as #bound>::#method(&#name)))
}

fn view_passing(parameter: &Parameter<'_>, name: &syn::Ident, item: &syn::Ident) -> Passing {
    let (Parameter { storage, axes, ty, .. }, host) =
        (parameter, code!(::kernweave::__kernel::host));
    if *storage == Storage::Slice {
        return Passing {
            ordinary: (code!(::kernweave::HostView<'_, #ty, #axes>), code!(#name)),
            in_kernel: unwrapping(&code!(#host::ReadableView<#ty, #axes>), &code!(items), name),
            in_body: code!(::kernweave::HostView<'call, #item, #axes>),
        };
    }
    let is_read = *storage == Storage::SliceMut;
    Passing {
        ordinary: (
            code!(&mut ::kernweave::HostViewMut<'_, #ty, #axes>),
            code!(#host::Written::<_, #axes, true>(#host::view_atoms(#name))),
        ),
        in_kernel: unwrapping(
            &code!(#host::WritableView<#ty, #axes, #is_read>),
            &code!(atoms),
            name,
        ),
        in_body: code!(::kernweave::HostView<'call, <#ty as #host::Stored>::Atoms, #axes>),
    }
}

fn passing(parameter: &Parameter<'_>, name: &syn::Ident, item: &syn::Ident) -> Passing {
    let Parameter { storage, ty, is_borrowed, binding, .. } = parameter;
    let (support, host) =
        (code!(::kernweave::__kernel::helper), code!(::kernweave::__kernel::host));
    let unchanged = |outside: TokenStream, in_body| Passing {
        ordinary: (outside.clone(), code!(#name)),
        in_kernel: (outside, code!(#name)),
        in_body,
    };
    let written = |access: TokenStream| Passing {
        ordinary: (code!(&mut [#ty]), code!(#support::ReadWrite(#host::atoms(#name)))),
        in_kernel: unwrapping(&code!(#support::#access<#ty>), &code!(atoms), name),
        in_body: code!(&'call [<#ty as #host::Stored>::Atoms]),
    };
    match storage {
        Storage::Slice => Passing {
            in_kernel: unwrapping(&code!(#support::Readable<#ty>), &code!(items), name),
            ..unchanged(code!(&[#ty]), code!(&'call [#item]))
        },
        Storage::SliceMut => written(code!(Updatable)),
        Storage::Out => written(code!(Writable)),
        Storage::Table => unchanged(code!(&[&[#ty]]), code!(&'call [&'call [#ty]])),
        Storage::Lent => unchanged(code!(&mut #ty), code!(&'call mut #ty)),
        // A receiver that could be changed is lent, whatever the method takes.
        _ if *is_borrowed || binding.name.as_ref().is_some_and(|it| it == RECEIVER) => Passing {
            ordinary: if *is_borrowed {
                (code!(&#ty), code!(*#name))
            } else {
                (code!(#ty), code!(#name))
            },
            in_kernel: (
                code!(impl #support::Shown<#ty>),
                code!(#support::Shown::<#ty>::shown(#name)),
            ),
            in_body: code!(#ty),
        },
        _ => unchanged(code!(#ty), code!(#ty)),
    }
}
