//! The items that `#[kernel]` writes: a launching function, and a type of the same name.
//!
//! No `unsafe` block here holds a token of the user's.

use proc_macro2::{Ident, Span, TokenStream};

use super::ast::{Body, Storage, numbered};
use super::signature::{Form, Signature, generic_arguments};
use super::{host, tree};
use crate::launcher::{self, Access, Kind, label, local};
use crate::tokens::code;

pub fn kernel(signature: &Signature<'_>, body: &Body, further: Option<TokenStream>) -> TokenStream {
    let Signature { visibility, name, generics, .. } = signature;
    let (arguments, clause) = (generic_arguments(generics), &generics.where_clause);
    let (launcher, definition) = (launcher(signature), definition(signature, body, further));
    let lints = signature.lints().map(outer);
    let instances = code!(::kernweave::__kernel::instances::Instances);
    let doc = format!("The sources of the kernel [`{}()`].", label(name));
    code! {
        #launcher

        #[doc = #doc]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(Debug)]
        #visibility enum #name {}

        #[allow(dead_code)]
        #(#lints)*
        impl #name {
            /// The CUDA C that the kernel is translated to.
            #visibility fn cuda_source #generics() -> &'static ::core::primitive::str #clause {
                Self::__kernel::<#(#arguments),*>().cuda_source().expect("the kernel cannot be translated")
            }

            /// The OpenCL C that the kernel is translated to.
            #visibility fn opencl_source #generics() -> &'static ::core::primitive::str #clause {
                Self::__kernel::<#(#arguments),*>().opencl_source().expect("the kernel cannot be translated")
            }

            #[inline]
            fn __kernel #generics() -> &'static ::kernweave::Kernel #clause {
                static __KERNELS: #instances<::kernweave::Kernel> = #instances::new();
                __KERNELS.of(|| { #definition })
            }
        }
    }
}

/// An attribute, as it is written before an item.
pub fn outer(attribute: &syn::Attribute) -> syn::Attribute {
    syn::Attribute { style: syn::AttrStyle::Outer, ..attribute.clone() }
}

/// The hygienic name of each parameter, for the function that callers see.
pub fn parameter_names(signature: &Signature<'_>) -> Vec<Ident> {
    let mut names = Vec::<Ident>::new();
    for (index, parameter) in signature.parameters.iter().enumerate() {
        // `macro_rules!` can give two parameters one name.
        let name = parameter
            .binding
            .name
            .as_ref()
            .filter(|name| !names.contains(name) && parameter.pattern.is_none());
        names.push(name.map_or_else(|| numbered("unnamed", index, Span::call_site()), local));
    }
    names
}

/// The launch is sound because its arguments and the kernel's parameters come from one list, and
/// the kernel checks every index for which the user has not vouched.
fn launcher(signature: &Signature<'_>) -> TokenStream {
    let Signature { visibility, unsafety, name, generics, .. } = signature;
    let (declared, arguments, clause) =
        (generics.params.iter(), generic_arguments(generics), &generics.where_clause);
    let (mut inputs, mut values, mut pushes) = (Vec::new(), Vec::new(), Vec::new());
    let (mut parameters, mut locals, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (parameter, name)) in
        signature.parameters.iter().zip(parameter_names(signature)).enumerate()
    {
        let (argument, ty) = (numbered("argument", index, Span::call_site()), parameter.ty);
        let buffer = |access| match parameter.axes {
            0 => Kind::Buffer { access, optional: false },
            axes => Kind::View { access, axes },
        };
        let kind = match parameter.storage {
            Storage::Slice => buffer(Access::Read),
            Storage::SliceMut => buffer(Access::ReadWrite),
            Storage::Out => buffer(Access::Out),
            Storage::Table => {
                let slice = code!(at name => &'table ::kernweave::Slice<#ty>);
                inputs
                    .push(code!(at name => #name: impl ::core::iter::IntoIterator<Item = #slice>));
                values.push(
                    code!(let #argument = ::kernweave::__kernel::parameter::collect_table(#name);),
                );
                pushes.push(code!(__to.push_table_len(#argument.len());));
                tables.push(argument);
                continue;
            }
            _ => Kind::Scalar,
        };
        let parameter = launcher::Parameter { name, kind, ty: ty.clone() };
        let value = launcher::argument(&parameter, false);
        inputs.push(launcher::input(&parameter, false));
        values.push(code!(let #argument = #value;));
        pushes.push(code!(__to.push(#argument);));
        parameters.push(parameter);
        locals.push(argument);
    }
    let (lifetime, overlap_check) = if tables.is_empty() {
        (None, launcher::overlap_check(&parameters, &locals))
    } else {
        (Some(code!('table,)), Some(code!(__to.check_overlap();)))
    };
    let attributes = signature.outer_attributes();
    code! {
        #[allow(clippy::too_many_arguments)]
        #(#attributes)*
        #[track_caller]
        #[cfg_attr(not(debug_assertions), inline(always))]
        #visibility #unsafety fn #name<#lifetime #(#declared),*>(#(#inputs),*) -> ::kernweave::Launch<'static> #clause {
            let __kernel = #name::__kernel::<#(#arguments),*>();
            #(#values)*
            unsafe {
                __kernel.__launch(#[inline(always)] |__to| {
                    #(#pushes)*
                    #(for &__slice in &#tables { __to.push(::kernweave::Arg::read(__slice)); })*
                    #overlap_check
                })
            }
        }
    }
}

/// The statements that make the `Kernel`. The tree comes from the body that rustc has just checked,
/// which is what `define` asks for.
fn definition(signature: &Signature<'_>, body: &Body, further: Option<TokenStream>) -> TokenStream {
    let position = signature.position.as_ref().expect("a kernel has one");
    let (name, shared_locals) = (label(signature.name), tree::shared_locals(body));
    let parameters =
        parameter_names(signature).into_iter().zip(&body.variables).map(|(name, it)| {
            let constructor = match it.storage {
                Storage::Slice => code!(read),
                Storage::SliceMut => code!(read_write),
                Storage::Out => code!(out),
                Storage::Table => code!(table),
                _ => code!(scalar),
            };
            let (name, slot, axes) = (label(&name), it.slot, it.axes);
            let view = (axes > 0).then(|| code!(.view::<#axes>()));
            code!(.parameter(::kernweave::__kernel::parameter::#constructor(#slot, #name) #view))
        });
    let size = signature.block_size.as_ref();
    let shape = size.map(|size| {
        code!(at size => let __shape = || ::kernweave::__kernel::build::block_size(const { #size });)
    });
    let block = size.map(|_| code!(.block(__shape())));
    let unfused = signature.is_unfused.then(|| code!(.unfused()));
    let form = match (position.form, tree::optional(size.map(|_| code!(__shape())))) {
        (Form::Thread, size) => code!(__syntax::Form::Thread(#size)),
        (Form::Block, _) => code!(__syntax::Form::Block(__shape())),
    };
    let (host, function) = (host_function(signature, body), tree::function(signature, body, &form));
    code! {
        #shared_locals
        #shape
        let __builder = ::kernweave::Kernel::builder(#name) #(#parameters)* #block #unfused .host(#host);
        #further
        let __function = #function;
        unsafe { ::kernweave::__kernel::define(__builder, __function) }
    }
}

/// What is partitioned is made for one call of the runner, which meets only the threads of its own part.
fn host_function(signature: &Signature<'_>, body: &Body) -> TokenStream {
    let position = signature.position.as_ref().expect("a kernel has one");
    let (support, take) =
        (code!(::kernweave::__kernel::host), code!(::kernweave::__kernel::parameter));
    let parameters = &body.variables[..signature.parameters.len()];
    let locals: Vec<_> =
        (0..parameters.len()).map(|index| numbered("argument", index, Span::call_site())).collect();
    let values = parameters.iter().enumerate().map(|(id, parameter)| {
        let (slot, axes) = (parameter.slot, parameter.axes);
        let taken = match (parameter.storage, axes) {
            (Storage::Table, _) => return code!(&*#take::take_table(#slot, __call)),
            (Storage::Value, _) => return code!(#take::take_scalar(#slot, __call)),
            (Storage::Slice, 0) => code!(#take::take_slice(#slot, __call)),
            (Storage::Slice, _) => code!(#take::take_view::<_, #axes>(#slot, __call)),
            (_, 0) => code!(#take::take_slice_mut(#slot, __call)),
            _ => code!(#take::take_view_mut::<_, #axes>(#slot, __call)),
        };
        match (host::is_partitioned(body, id), axes) {
            (false, _) => code!(unsafe { #taken }),
            (true, 0) => code!(unsafe { #support::Partitioned::new(#slot, #taken) }),
            (true, _) => code!(unsafe { #support::PartitionedView::new(#slot, #taken) }),
        }
    });
    let has_atoms = parameters.iter().any(|it| it.storage.is_written_slice() && it.is_contended);
    let streams = parameters
        .iter()
        .zip(&locals)
        .filter(|(it, _)| it.storage == Storage::Slice && it.axes == 0)
        .map(|(_, local)| local);
    let (run, extra) = match position.form {
        Form::Thread => {
            let stride = 1 + u8::from(body.has_pairs);
            (code!(run_threads::<#stride, _>), code!())
        }
        Form::Block => (code!(run_blocks), code!(__shape, &[#(#support::stream(#streams)),*],)),
    };
    let bindings = parameters.iter().map(|parameter| &parameter.binding);
    let (binding, ty, statements) = (&position.binding, position.ty, host::body(signature, body));
    code! {
        move |__call| {
            #(let #locals = #values;)*
            #support::#run(
                unsafe { #support::Call::new(__call, #has_atoms) },
                (#(#locals,)*),
                #extra
                #[inline(always)] |__mode, __position, (#(#bindings,)*)| {
                    let #binding: #ty = __position;
                    #statements
                },
            );
        }
    }
}
