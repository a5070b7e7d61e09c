mod signatures;

use super::*;

const SIGNATURES: &[u8] = include_bytes!("signatures.spv");
const BODIES: &[u8] = include_bytes!("bodies.spv");

#[test]
fn a_module_tells_its_version_and_whether_it_needs_f64() {
    let [signatures, bodies] = [SIGNATURES, BODIES].map(|bytes| Spirv::parse(bytes).unwrap());
    assert_eq!((signatures.version(), bodies.version()), ((1, 0), (1, 4)));
    assert_eq!((signatures.uses_f64(), bodies.uses_f64()), (true, false));
}

#[test]
fn either_byte_order_at_any_address_gives_aligned_native_words() {
    let mut swapped = [&[0], BODIES].concat();
    swapped[1..].chunks_mut(4).for_each(<[u8]>::reverse);
    let spirv = Spirv::parse(&swapped[1..]).unwrap();
    assert_eq!(spirv.bytes(), Spirv::parse(BODIES).unwrap().bytes());
    assert_eq!(bytemuck::cast_slice::<u8, u32>(spirv.bytes())[0], MAGIC_NUMBER);
}

#[test]
fn a_missing_entry_lists_the_others() {
    // `blend` is a function, but not a kernel.
    assert_eq!(
        Spirv::parse(BODIES).unwrap().entry("blend").unwrap_err(),
        "the code has no kernel named `blend`; it has `smooth`"
    );
}
