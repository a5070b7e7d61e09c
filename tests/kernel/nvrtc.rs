//! Compiles generated CUDA C with no GPU, and sees to it that no kernel is left out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

/// Makes a test `toolkit::KERNEL` for each kernel.
macro_rules! compiles_under_nvrtc {
    ($($kernel:ident $(<$($generic:tt),+>)?),+ $(,)?) => {
        mod toolkit {
            #[allow(unused_imports, reason = "only generic arguments need it")]
            use super::*;

            $(#[test]
            #[ignore = "needs NVRTC"]
            fn $kernel() {
                $crate::nvrtc::assert_compiles(super::$kernel::cuda_source $(::<$($generic),+>)? ());
            })+
        }
    };
}

/// For the oldest architecture that NVRTC 13 has, and for Hopper.
pub fn assert_compiles(source: &str) {
    for architecture in ["compute_75", "compute_90"] {
        let options = CompileOptions { arch: Some(architecture), ..CompileOptions::default() };
        match compile_ptx_with_opts(source, options) {
            Ok(ptx) => assert!(ptx.to_src().contains(".entry"), "no kernel came of:\n{source}"),
            Err(error) => panic!("{source}\n{}", error.to_string().replace("\\n", "\n")),
        }
    }
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The name of the first function after each line that starts with the attribute.
fn defined_kernels(text: &str) -> Vec<&str> {
    let mut lines = text.lines().map(str::trim_start);
    let mut names = Vec::new();
    while lines.any(|line| line.starts_with("#[kernel")) {
        let (_, signature) = lines.find_map(|line| line.split_once("fn ")).unwrap();
        names.extend(signature.split(['(', '<']).next());
    }
    names
}

fn listed_kernels(text: &str) -> Vec<&str> {
    let lists = text.split("compiles_under_nvrtc!").skip(1);
    let lists = lists.filter_map(|rest| rest.trim_start()[1..].split([')', '}']).next());
    lists.flat_map(|list| list.split([',', '<']).map(str::trim)).collect()
}

fn includes(file: &Path, text: &str, included: &Path) -> bool {
    let mut paths =
        text.lines().filter_map(|line| line.strip_prefix("#[path = \"")?.strip_suffix("\"]"));
    paths.any(|path| file.with_file_name(path).canonicalize().unwrap() == included)
}

/// A kernel is listed in its own file, or in a file of the suite that includes that by `#[path]`.
#[test]
fn every_kernel_of_the_suite_and_the_examples_is_listed() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = ["tests/kernel", "examples"].map(|folder| rust_files(&root.join(folder))).concat();
    let mut texts = BTreeMap::new();
    for path in &paths {
        texts.insert(path.canonicalize().unwrap(), fs::read_to_string(path).unwrap());
    }
    let mut kernels = 0;
    for (path, text) in &texts {
        let lists =
            texts.iter().filter(|&(other, text)| other == path || includes(other, text, path));
        let listed = Vec::from_iter(lists.flat_map(|(_, text)| listed_kernels(text)));
        for kernel in defined_kernels(text) {
            assert!(listed.contains(&kernel), "`{kernel}` of {path:?} is in no list for NVRTC");
            kernels += 1;
        }
    }
    assert!(kernels > 0, "no kernel was found");
}
