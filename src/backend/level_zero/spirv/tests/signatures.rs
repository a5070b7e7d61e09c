use super::*;
use crate::graph::{Parameter, Scalar};

fn check(entry: &str, declared: &[Parameter]) -> Result<bool, String> {
    Spirv::parse(SIGNATURES).unwrap().entry(entry).unwrap().check(declared)
}

fn scalar<T: Scalar>() -> Parameter {
    Parameter::scalar::<T>("a")
}

fn buffer() -> Parameter {
    Parameter::read::<f32>("x")
}

fn numbers() -> [Parameter; 6] {
    [scalar::<bool>, scalar::<i16>, scalar::<i32>, scalar::<usize>, scalar::<f32>, scalar::<f64>]
        .map(|make| make())
}

#[test]
fn the_count_must_agree() {
    assert_eq!(check("nothing", &[]), Ok(false));
    assert_eq!(
        check("buffers", &[buffer()]).unwrap_err(),
        "it declares 1 parameters, and the kernel has 2"
    );
    assert_eq!(
        check("tiled", &[]).unwrap_err(),
        "it declares 0 parameters, and the kernel has 1 before its last `local` pointer"
    );
}

#[test]
fn buffers_and_pointers_go_only_with_each_other() {
    assert_eq!(check("buffers", &[Parameter::out::<u8>("y").optional(), buffer()]), Ok(false));
    let problem = |first| check("buffers", &[first, buffer()]).unwrap_err();
    assert_eq!(problem(scalar::<f64>()), "`a: f64` is a pointer in the kernel");
    assert!(problem(scalar::<u64>()).ends_with("declare a buffer"));
    assert!(problem(scalar::<usize>()).ends_with("declare a buffer"));
    let mut declared = numbers();
    declared[3] = buffer();
    assert!(check("numbers", &declared).unwrap_err().starts_with("`x: &[f32]` is a value"));
}

#[test]
fn numbers_must_agree_in_size_and_class() {
    assert_eq!(check("numbers", &numbers()), Ok(false));
    let problem = |index: usize, parameter| {
        let mut declared = numbers();
        declared[index] = parameter;
        check("numbers", &declared).err()
    };
    let too_long = problem(2, scalar::<u64>()).unwrap();
    assert_eq!(too_long, "`a: u64` takes 8 bytes, and the kernel's parameter 4");
    assert!(problem(0, scalar::<()>()).unwrap().contains("takes 0 bytes"));
    assert_eq!(problem(2, scalar::<f32>()).unwrap(), "`a: f32` is an integer in the kernel");
    assert_eq!(problem(5, scalar::<i64>()).unwrap(), "`a: i64` is a float in the kernel");
    assert_eq!(problem(4, scalar::<[u8; 4]>()), None);
}

#[test]
fn a_vector_of_three_is_as_large_as_one_of_four() {
    assert_eq!(check("vectors", &[scalar::<[f32; 4]>(), scalar::<[u8; 2]>()]), Ok(false));
    let problem = check("vectors", &[scalar::<[f32; 3]>(), scalar::<[u8; 2]>()]).unwrap_err();
    assert!(problem.ends_with("takes 12 bytes, and the kernel's parameter 16"));
}

#[test]
fn structs_have_the_layout_of_c() {
    let declared =
        [scalar::<[u8; 24]>(), scalar::<[u8; 11]>(), scalar::<[u8; 80]>(), scalar::<[u8; 32]>()];
    assert_eq!(check("structs", &declared), Ok(false));
}

#[test]
fn images_and_samplers_are_refused() {
    assert!(check("image", &[buffer()]).unwrap_err().starts_with("`x: &[f32]` is an image"));
    assert!(check("sampler", &[scalar::<u64>()]).unwrap_err().starts_with("`a: u64` is a sampler"));
}

#[test]
fn a_local_pointer_comes_last_and_undeclared() {
    assert_eq!(check("tiled", &[buffer()]), Ok(true));
    assert!(check("tiled", &[buffer(), buffer()]).unwrap_err().contains("is a `local` pointer"));
    let problem = check("local_first", &[buffer(), scalar::<i32>()]).unwrap_err();
    assert!(problem.contains("is a `local` pointer"));
}

#[test]
fn a_required_block_is_found() {
    let spirv = Spirv::parse(SIGNATURES).unwrap();
    assert_eq!(spirv.entry("tiled").unwrap().required_block, Some([8, 4, 2]));
    assert_eq!(spirv.entry("buffers").unwrap().required_block, None);
}
