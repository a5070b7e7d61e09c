//! The items that `#[helper]` writes: an ordinary function, and a type of the same name through which
//! kernels reach its host code and its tree.

use proc_macro2::{Span, TokenStream};

use super::ast::{Body, Storage, numbered};
use super::expand::{outer, parameter_names};
use super::signature::{Parameter, Signature};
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

pub fn helper(signature: &Signature<'_>, body: &Body) -> TokenStream {
    let Signature { visibility, name, output, .. } = signature;
    let (support, names) = (code!(::kernweave::__kernel::helper), parameter_names(signature));
    // A `&[T]` may be a slice that the caller writes, so the body is generic over its items.
    let (mut item_types, mut elements, mut passings) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (parameter, name)) in signature.parameters.iter().zip(&names).enumerate() {
        let (item_type, ty) = (numbered("Item", index, Span::call_site()), parameter.ty);
        passings.push(match parameter.axes {
            0 => passing(parameter.storage, name, ty, &item_type),
            _ => view_passing(parameter, name, &item_type),
        });
        if parameter.storage == Storage::Slice {
            item_types.push(item_type);
            elements.push(ty);
        }
    }
    let (ordinary_types, ordinary_values): (Vec<_>, Vec<_>) =
        passings.iter().map(|it| it.ordinary.clone()).unzip();
    let (kernel_types, kernel_values): (Vec<_>, Vec<_>) =
        passings.iter().map(|it| it.in_kernel.clone()).unzip();
    let body_types = passings.iter().map(|it| &it.in_body);
    let bindings = signature.parameters.iter().map(|parameter| &parameter.binding);

    // An unsafe helper's own `unsafe` covers each step to its body. Its tree runs nothing.
    let (written_unsafety, unsafety) =
        (signature.unsafety, signature.unsafety.map(|_| code!(unsafe)));
    let (attributes, lints) = (signature.outer_attributes(), signature.lints().map(outer));
    let (shared_locals, statements) = (tree::shared_locals(body), host::body(signature, body));
    let function = tree::function(signature, body, &code!(__syntax::Form::Helper));
    let callees = body
        .callees
        .iter()
        .map(|path| tree::with_callee(path, |ty| code!(at ty => #ty::HELPERS_CANNOT_RECURSE)));
    let no_cycle = code!(at name => pub const HELPERS_CANNOT_RECURSE: () = { #(#callees;)* };);
    code! {
        #[allow(dead_code, clippy::too_many_arguments)]
        #(#attributes)*
        #[track_caller]
        #visibility #written_unsafety fn #name(#(#names: #ordinary_types),*) -> #output {
            let (__helper, #(#names,)*) = (<#name as #support::Helper>::INSTANCE, #(#ordinary_values,)*);
            #support::or_panic(#unsafety { __helper.__call(#(#names),*) })
        }

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug)]
        #visibility struct #name { mode: ::kernweave::__kernel::host::Mode }

        #[allow(dead_code, clippy::too_many_arguments)]
        #(#lints)*
        impl #name {
            #no_cycle

            #[inline(always)]
            pub fn __in(self, mode: ::kernweave::__kernel::host::Mode) -> Self {
                Self { mode }
            }

            #[inline(always)]
            pub #unsafety fn __call(self, #(#names: #kernel_types),*) -> ::kernweave::__kernel::host::Outcome<#output> {
                let __request = #support::Run(self.mode, (#(#kernel_values,)*));
                #unsafety { Self::__answer(__request) }
            }

            #[inline(always)]
            #unsafety fn __answer<'call, #(#item_types,)* __Request>(__request: __Request) -> __Request::Answer
            where
                #(#item_types: ::kernweave::__kernel::host::Load<Value = #elements> + 'call,)*
                __Request: #support::Request<(#(#body_types,)*), #output>,
            {
                #shared_locals
                __request.answer(#[inline(always)] |__mode, (#(#bindings,)*)| { #statements }, || #function)
            }
        }

        const _: () = #name::HELPERS_CANNOT_RECURSE;

        #[diagnostic::do_not_recommend]
        unsafe impl #support::Helper for #name {
            type Checked = Self;

            const INSTANCE: Self = Self { mode: ::kernweave::__kernel::host::Mode::ATOMIC };

            fn tree() -> &'static ::kernweave::__kernel::syntax::Function {
                static __TREE: ::std::sync::OnceLock<::kernweave::__kernel::syntax::Function> = ::std::sync::OnceLock::new();
                let __answer = Self::__answer::<#(#elements,)* #support::Describe>;
                __TREE.get_or_init(|| #unsafety { __answer(#support::Describe) })
            }
        }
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

fn passing(storage: Storage, name: &syn::Ident, ty: &syn::Type, item: &syn::Ident) -> Passing {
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
        _ => unchanged(code!(#ty), code!(#ty)),
    }
}
