//! Has a C++ compiler hold the declarations against the header of the oldest supported driver.

use std::fmt::Write;
use std::process::Command;

use super::functions::FUNCTIONS;
use super::types::{CONSTANTS, LAYOUTS};

/// `kind<T>` is the size of a number, with a further hundred for each pointer that leads to it. Handles and structures
/// count as 0.
const KINDS: &str = "
#include <cstddef>
#include <type_traits>
#include <cuda.h>
template <class T> constexpr int kind() {
    if constexpr (std::is_pointer_v<T>) return 100 + kind<std::remove_pointer_t<T>>();
    else if constexpr (std::is_class_v<T> || std::is_union_v<T> || std::is_void_v<T>) return 0;
    else return sizeof(T);
}
template <int...> struct Kinds {};
template <class... T> Kinds<kind<T>()...> kinds(CUresult (*)(T...));
";

fn kind(ty: &str) -> usize {
    match ty.strip_prefix("*mut ").or(ty.strip_prefix("*const ")) {
        Some(pointee) => 100 + kind(pointee),
        None if ty == "c_void" || LAYOUTS.iter().any(|it| it.0 == ty) => 0,
        None => match ty {
            "u8" | "c_char" => 1,
            "u32" | "i32" | "f32" | "CUdevice" | "CUresult" => 4,
            "u64" | "usize" | "CUgraphConditionalHandle" => 8,
            _handle => 100,
        },
    }
}

#[test]
#[ignore = "needs `c++`, with the headers of CUDA 12.4 in CPATH"]
fn the_declarations_are_those_of_cuda_12_4() {
    let mut source = format!("{KINDS}static_assert(CUDA_VERSION == 12040);\n");
    for (name, value) in CONSTANTS {
        _ = writeln!(source, "static_assert({name} == {value});");
    }
    for (name, size, fields) in LAYOUTS {
        _ = writeln!(source, "static_assert(sizeof({name}) == {size});");
        for (field, offset) in fields.iter().filter(|it| it.0 != "_rest") {
            let field = field.trim_start_matches("r#");
            _ = writeln!(source, "static_assert(offsetof({name}, {field}) == {offset});");
        }
    }
    for (name, parameters) in FUNCTIONS {
        let kinds = Vec::from_iter(parameters.iter().map(|ty| kind(ty).to_string())).join(", ");
        // A macro would lead to another version of the function than the one that is loaded.
        _ = writeln!(source, "#ifdef {name}\n#error {name}\n#endif");
        _ = writeln!(
            source,
            "static_assert(std::is_same_v<decltype(kinds({name})), Kinds<{kinds}>>);"
        );
    }
    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let output = Command::new("c++")
        .args(["-std=c++17", "-fsyntax-only"])
        .arg(file.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
