//! `#[derive(KernelType)]`, which describes a struct or an enum to kernels.
//!
//! Each `unsafe impl` here lists the fields in the order of their declaration, as the traits ask.

use proc_macro2::{Span, TokenStream};
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Generics, Result, Type, parse_quote};

use super::ast::numbered;
use super::signature::{Signature, check_type, refuse};
use super::tree::field_name;
use super::{helper, lower};
use crate::tokens::code;

pub fn expand_derive(item: TokenStream) -> TokenStream {
    let items = syn::parse2(item).and_then(|item: DeriveInput| match &item.data {
        _ if let Some(lifetime) = item.generics.lifetimes().next() => {
            refuse(lifetime, "a kernel's values hold no references: store an index")
        }
        Data::Struct(it) => structure(&item, &it.fields),
        Data::Enum(it) => enumeration(&item, it),
        Data::Union(it) => refuse(
            it.union_token,
            "a kernel has no unions: use a struct, or `to_bits` and `from_bits`",
        ),
    });
    items.map_or_else(
        Error::into_compile_error,
        |items| code!(#[allow(dead_code, missing_docs)] const _: () = { #items };),
    )
}

fn bounded(generics: &Generics, bound: &TokenStream) -> Generics {
    let mut generics = generics.clone();
    generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!(#bound)));
    generics
}

/// Tasks hold it without its padding.
fn packed(item: &DeriveInput, generics: &Generics) -> TokenStream {
    let (name, (declared, arguments, clause)) = (&item.ident, generics.split_for_impl());
    let kernel = code!(::kernweave::__kernel);
    code! {
        unsafe impl #declared ::kernweave::Scalar for #name #arguments #clause {
            const __SIZE: ::core::primitive::usize = <Self as #kernel::value::Value>::PACKED_SIZE;

            fn __bytes(&self) -> #kernel::Bytes<'_> { #kernel::Bytes::Packed(self) }

            fn __read(bytes: &[::core::primitive::u8]) -> Self { #kernel::value::unpack(bytes) }
        }
    }
}

/// `parts` are the size, the type, and the bodies that visit the bits and take them.
fn value(
    item: &DeriveInput,
    generics: &Generics,
    [size, ty, each, of_each]: [TokenStream; 4],
) -> TokenStream {
    let (name, (declared, arguments, clause)) = (&item.ident, generics.split_for_impl());
    let (kernel, primitive) = (code!(::kernweave::__kernel), code!(::core::primitive));
    code! {
        unsafe impl #declared #kernel::value::Value for #name #arguments #clause {
            type Checked = Self;

            const PACKED_SIZE: #primitive::usize = #size;

            #[inline(always)]
            fn checked(self) -> Self { self }

            fn ty() -> #kernel::syntax::Type { #ty }

            #[inline(always)]
            fn each_bits(self, __visit: &mut impl FnMut(#primitive::u64, #primitive::usize)) { #each }

            #[inline(always)]
            fn of_each_bits(__next: &mut impl FnMut(#primitive::usize) -> #primitive::u64) -> Self { #of_each }
        }
    }
}

fn enumeration(item: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) = data.variants.iter().find(|it| !matches!(it.fields, Fields::Unit)) {
        return refuse(
            &variant.fields,
            "a kernel's enums hold no data: keep it in a struct beside the enum",
        );
    }
    let (name, variants) = (&item.ident, Vec::from_iter(data.variants.iter().map(|it| &it.ident)));
    let Some(first) = variants.first() else {
        return refuse(name, "a kernel's enum needs a variant");
    };
    let (kernel, int) = (code!(::kernweave::__kernel), code!(::core::primitive::i32));
    let number = code!(<#int as #kernel::value::Value>);
    let value = value(
        item,
        &item.generics,
        [
            code!(#number::PACKED_SIZE),
            code!(#number::ty()),
            code!(#number::each_bits(self as #int, __visit)),
            code!(match #number::of_each_bits(__next) { #(__it if __it == Self::#variants as #int => Self::#variants,)* _ => Self::#first }),
        ],
    );
    let (scalar, wide) = (packed(item, &item.generics), code!(::core::primitive::i128));
    let fits = variants.iter().map(|it| {
        code!(at it => ::core::assert!(#name::#it as #int as #wide == #name::#it as #wide, "a kernel's discriminants must fit an `i32`");)
    });
    Ok(code! {
        #(#fits)*
        #value
        #scalar

        impl #kernel::host::Equatable for #name {
            #[inline(always)]
            fn equal(self, other: Self) -> ::core::primitive::bool { self as #int == other as #int }
        }
    })
}

fn structure(item: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let (members, types) =
        (Vec::from_iter(fields.members()), Vec::from_iter(fields.iter().map(|it| &it.ty)));
    types.iter().copied().try_for_each(check_type)?;
    let generics = bounded(&item.generics, &code!(::kernweave::KernelType));
    let (kernel, names) = (code!(::kernweave::__kernel), members.iter().map(field_name));
    // With one span throughout, rustc reports an unfit field once.
    let each = Vec::from_iter(
        types.iter().map(|ty| code!(at ty => <#ty as ::kernweave::__kernel::value::Value>)),
    );
    let value = value(
        item,
        &generics,
        [
            code!(0 #(+ #each::PACKED_SIZE)*),
            code!(#kernel::syntax::Type::Struct(::std::vec![#((#names, #each::ty())),*].into())),
            code!(#(#each::each_bits(self.#members, __visit);)*),
            code!(Self { #(#members: #each::of_each_bits(__next)),* }),
        ],
    );
    let passing = if is_in_memory(item)? { stored(item, fields)? } else { packed(item, &generics) };
    let constructor = matches!(fields, Fields::Unnamed(_))
        .then(|| constructor(item, &generics, &types))
        .transpose()?;
    Ok(code!(#value #passing #constructor))
}

fn is_in_memory(item: &DeriveInput) -> Result<bool> {
    let mut is_fixed = false;
    for attribute in item.attrs.iter().filter(|it| it.path().is_ident("repr")) {
        attribute.parse_nested_meta(|it| {
            is_fixed = it.path.is_ident("C") || it.path.is_ident("transparent");
            if is_fixed {
                Ok(())
            } else {
                Err(it.error(
                    "a kernel's struct is `#[repr(C)]` if buffers hold it, and else has no `repr`",
                ))
            }
        })?;
    }
    Ok(is_fixed)
}

/// It has no padding and holds only numbers, so it is plain data. Its twin `__Fields` has the same layout.
fn stored(item: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let (name, members) = (&item.ident, Vec::from_iter(fields.members()));
    let types = Vec::from_iter(fields.iter().map(|it| &it.ty));
    let Some(first) = types.first() else {
        return refuse(name, "a buffer cannot hold an empty struct: remove `#[repr(C)]`");
    };
    let (kernel, host) = (code!(::kernweave::__kernel), code!(::kernweave::__kernel::host));
    let mut generics = bounded(&item.generics, &code!(::kernweave::KernelElement));
    let (alignment, check) = if generics.params.is_empty() {
        let message = "this struct has padding, which a buffer cannot hold: add a field in its place, or remove `#[repr(C)]` if no buffer holds it";
        let check = code!(at name => ::core::assert!(::core::mem::size_of::<#name>() == <#name as #kernel::value::Value>::PACKED_SIZE, #message););
        (code!([(); ::core::mem::align_of::<#name>()]), Some(check))
    } else {
        let alignment = code!(<#first as #host::Stored>::Alignment);
        let alike = types[1..].iter().map(|ty| -> syn::WherePredicate {
            parse_quote!(<#ty as #host::Stored>::Alignment: #host::SameAlignment<#alignment>)
        });
        generics.make_where_clause().predicates.extend(alike);
        (alignment, None)
    };
    let mut wrapped = generics.clone();
    wrapped.params.insert(0, parse_quote!(__In: #host::Wrapping));
    let ((declared, arguments, clause), (twin_declared, twin_arguments, _)) =
        (generics.split_for_impl(), wrapped.split_for_impl());
    let twin = fields.iter().map(|syn::Field { vis, ident, colon_token, ty, .. }| code!(at ty => #vis #ident #colon_token __In::Of<#ty>));
    let twin = if let Fields::Named(_) = fields {
        code!(#clause { #(#twin),* })
    } else {
        code!((#(#twin),*) #clause;)
    };
    let visibility = &item.vis;
    let (whole, own) = (code!(#name #arguments), super::signature::generic_arguments(&generics));
    Ok(code! {
        #check

        unsafe impl #declared #kernel::Zeroable for #whole #clause {}
        unsafe impl #declared #kernel::Pod for #whole #clause {}

        unsafe impl #declared #host::Stored for #whole #clause {
            type Alignment = #alignment;
            type CheckedElement = Self;
            type Atoms = __Fields<#host::InAtoms, #(#own),*>;
            type Cells = __Fields<#host::InCells, #(#own),*>;
        }

        impl #declared #host::Load for #whole #clause {
            type Value = Self;

            #[inline(always)]
            fn zero() -> Self { #kernel::Zeroable::zeroed() }

            #[inline(always)]
            fn load(&self, _: #host::Mode) -> Self { *self }
        }

        #[doc(hidden)]
        #[allow(missing_debug_implementations, private_bounds, private_interfaces, unnameable_types)]
        #[repr(C)]
        #visibility struct __Fields #twin_declared #twin

        impl #twin_declared #host::Load for __Fields #twin_arguments #clause {
            type Value = #whole;

            #[inline(always)]
            fn zero() -> #whole { #kernel::Zeroable::zeroed() }

            #[inline(always)]
            fn load(&self, __mode: #host::Mode) -> #whole {
                #name { #(#members: #host::Load::load(&self.#members, __mode)),* }
            }
        }

        impl #twin_declared #host::Store for __Fields #twin_arguments #clause {
            #[inline(always)]
            fn store(&self, __value: #whole, __mode: #host::Mode) {
                #(#host::Store::store(&self.#members, __value.#members, __mode);)*
            }
        }
    })
}

/// A call cannot tell a tuple struct from a helper, so its constructor becomes one.
fn constructor(item: &DeriveInput, generics: &Generics, types: &[&Type]) -> Result<TokenStream> {
    let (name, (declared, arguments, clause)) = (&item.ident, generics.split_for_impl());
    let (fields, members) = (
        (0..types.len()).map(|it| numbered("field", it, Span::call_site())),
        (0..types.len()).map(syn::Index::from),
    );
    let fields = Vec::from_iter(fields);
    let function = syn::parse2(
        code!(fn __new #declared(#(#fields: #types),*) -> #name #arguments #clause { #name { #(#members: #fields),* } }),
    )?;
    let signature = Signature::of_helper(TokenStream::new(), &function)?;
    let body = lower::body(&signature, &function.block)?;
    let helper::Instance { items, constructor, .. } =
        helper::instance(&signature, &body, (&code!(__call), &Generics::default()), false);
    let finder = helper::marker(&code!(__Finder), generics, &code!(()));
    Ok(code! {
        #items
        #finder

        #[allow(private_bounds)]
        impl #declared __Finder #arguments #clause { #constructor }

        impl #declared ::kernweave::__kernel::helper::Helper for #name #arguments #clause {
            type Checked = __Finder #arguments;

            const FINDER: Self::Checked = __Finder((), ::core::marker::PhantomData);
        }
    })
}
