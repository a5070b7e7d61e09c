use super::super::signature::{ParameterClass, Signature};
use super::super::syntax::{Callee, Operand};
use super::*;

#[test]
fn the_structure_of_a_module_is_read() {
    let module = Module::parse(SAMPLE).unwrap();
    assert_eq!(module.header.version, (7, 5));
    assert_eq!(module.header.architecture, 80);
    assert_eq!(module.header.target_options, ["texmode_unified"]);
    let names = Vec::from_iter(module.functions.iter().map(|found| found.name.text));
    assert_eq!(names.join(" "), "vprintf fetch nothing other_name loads bare");
    assert_eq!(module.variables.len(), 4);
    assert_eq!(module.variables[2].initializer_names, ["fetch", "generic", "grid"]);

    let loads = definition(&module, "loads");
    let callees = Vec::from_iter(loads.instructions().filter_map(Instruction::callee));
    assert_eq!(callees, [Callee::Indirect, Callee::Indirect, Callee::Named("other_name")]);
    let compare = loads.instructions().nth(2).unwrap();
    assert_eq!(compare.mnemonic(), "setp.eq.u32");
    assert_eq!(compare.operands[0].names(), ["%p0", "%p1"]);
    assert_eq!(compare.operands[1], Operand::Name("%r"));
}

#[test]
fn signatures_classify_parameters() {
    use ParameterClass::{Float, Integer, Pointer, Untyped};
    let module = Module::parse(SAMPLE).unwrap();
    let loads = Signature {
        syncs_grid: false,
        parameters: vec![Pointer, Float, Integer, Untyped, Untyped],
        required_block: Some([32, 4, 1]),
    };
    assert_eq!(module.signature("loads"), Some(loads));
    let bare = module.signature("bare").unwrap();
    assert_eq!((bare.parameters.len(), bare.required_block), (0, None));
    for not_an_entry in ["fetch", "in_a_comment", "load"] {
        assert_eq!(module.signature(not_an_entry), None);
    }
}

#[test]
fn errors_give_the_line_and_the_reason() {
    for (items, line, reason) in [
        ("\n/* open\n\n", 5, "comment is never closed"),
        (".file 1 \"open\n\"", 4, "string is never closed"),
        ("/*\n*/ é", 5, "unexpected character 'é'"),
        ("#include <a>", 4, "preprocessor"),
        (".entry k {\nret;\n", 6, "found the end of the text"),
        (".entry k {\nmov.b32 a, b\nldu.b32 a, [b]; }", 6, "expected `;`, found `ldu`"),
        (".entry k { ld.b32 a, [b); }", 4, "expected `]`"),
        (".entry k { mov.b32 a, ; }", 4, "expected an operand"),
        (".entry k(a) {}", 4, "expected a parameter"),
        (".entry k .reqntid 4294967296 {}", 4, "32-bit integer"),
        (".entry k {}\n.entry k {}", 5, "defined twice"),
        (".entry k {} }", 4, "found `}`"),
    ] {
        let error = Module::parse(&format!("{HEADER}{items}")).unwrap_err();
        assert_eq!(error.line, line, "{items}");
        assert!(error.message.contains(reason), "{items}: {error}");
    }
    for header in ["", ".version 8 .target sm_90", ".version 8.0 .target debug"] {
        assert_eq!(Module::parse(header).unwrap_err().line, 1);
    }
}

#[test]
fn windows_line_ends_and_a_c_terminator_are_accepted() {
    let text = SAMPLE.replace('\n', "\r\n") + "\0";
    assert!(!rewrite(&text).text.contains('\0'));
}
