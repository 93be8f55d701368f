use super::*;

#[test]
fn an_include_is_found_beside_the_file_then_in_include_dirs_then_nearest() {
    let header = |name: &str| format!("#define NAME {name}");
    let mut fixture = Fixture::files(&[
        ("a/src/k.cu", "#include \"lib/n.h\"\n#include <missing.h>\nint NAME;"),
        ("b/lib/n.h", &header("far")),
        ("a/include/lib/n.h", &header("near")),
    ]);
    assert_eq!(fixture.names("a/src/k.cu"), ["near"]);
    fixture.options.root = Arc::new(Options { include_dirs: vec!["b".into()], ..Options::default() });
    fixture.run();
    assert_eq!(fixture.names("a/src/k.cu"), ["far"]);
    fixture.write("a/src/lib/n.h", &header("beside"));
    fixture.run();
    assert_eq!(fixture.names("a/src/k.cu"), ["beside"]);
    assert_eq!(fixture.unit("a/src/k.cu").includes, [fixture.id("a/src/lib/n.h")]);
}

#[test]
fn a_macro_may_name_the_header() {
    let mut fixture = Fixture::files(&[
        ("a.cu", "#define PICK \"narrow.h\"\n#include \"pick.h\"\nint NAME;"),
        ("b.cu", "#define QUOTE(x) #x\n#define PICK QUOTE(wide.h)\n#include \"pick.h\"\nint NAME;"),
        ("c.cu", "#include UNDEFINED\nint NAME;"),
        ("pick.h", "#include PICK"),
        ("narrow.h", "#define NAME narrow"),
        ("wide.h", "#define NEXT <deep/last.h>\n#include NEXT"),
        ("deep/last.h", "#define NAME wide"),
    ]);
    assert_eq!(["a.cu", "b.cu", "c.cu"].map(|path| fixture.names(path)), [["narrow"], ["wide"], ["NAME"]]);
    fixture.write("deep/last.h", "#define NAME wider");
    fixture.run();
    assert_eq!(fixture.names("b.cu"), ["wider"]);
    assert_eq!(fixture.flaws(), []);
}

#[test]
fn a_header_owns_its_code_and_an_includer_what_its_macros_make() {
    let fixture = Fixture::files(&[
        ("a.cu", "#define NAME one\n#include \"k.inl\"\n#undef NAME\n#define NAME two\n#include \"k.inl\""),
        ("b.cu", "#define NAME three\n#include \"k.inl\"\nvoid f() {\n#include \"part.inl\"\n}"),
        ("k.inl", "void common(); __global__ void NAME() {}"),
        ("part.inl", "if (x) inner();"),
    ]);
    let names = ["k.inl", "a.cu", "b.cu", "part.inl"].map(|path| fixture.names(path).join(" "));
    assert_eq!(names, ["common one", "two", "three f", ""]);
    assert_eq!(fixture.calls("f"), ["inner()"]);
    assert_eq!(fixture.flaws(), []);
}

#[test]
fn headers_that_include_each_other_are_read_once() {
    let fixture = Fixture::files(&[("a.cuh", "#include \"b.cuh\"\nint a;"), ("b.cuh", "#include \"a.cuh\"\nint b;")]);
    assert_eq!([fixture.names("a.cuh"), fixture.names("b.cuh")], [["a"], ["b"]]);
}

#[test]
fn c_and_cpp_are_read_only_for_what_rust_imports() {
    let mut fixture = Fixture::files(&[("a.c", "int wanted(int x) { return x; }"), ("b.cpp", "int other();")]);
    assert!(fixture.units.is_empty());
    fixture.imported.insert("wanted".into());
    fixture.run();
    assert_eq!(fixture.units.len(), 1);
    assert_eq!(fixture.function("wanted").linkage, Linkage::Exported);
}

#[test]
fn an_edit_redoes_only_the_file_and_its_includers() {
    let paths = ["a.cu", "b.cu", "h.cuh"];
    let mut fixture =
        Fixture::files(&[(paths[0], "#include \"h.cuh\"\nint N;"), (paths[1], ""), (paths[2], "#define N a")]);
    let mut redone = |path, text| {
        let before = paths.map(|path| fixture.unit(path).clone());
        fixture.write(path, text);
        fixture.run();
        let changed = paths.iter().zip(before).filter(|(path, unit)| !Arc::ptr_eq(unit, fixture.unit(path)));
        (changed.map(|(path, _)| *path).collect::<Vec<_>>(), fixture.names("a.cu").join(" "))
    };
    assert_eq!(redone("h.cuh", "#define N b"), (vec!["a.cu", "h.cuh"], "b".into()));
    assert_eq!(redone("a.cu", "#include \"h.cuh\"\nint N, c;"), (vec!["a.cu"], "b c".into()));
}

#[test]
fn cuda_in_a_string_is_located_in_the_rust_file() {
    let code = "__global__ void k___hole0(__hole1 x) { g(x); } __global__ void open(int a __hole2) {}";
    let mut fixture = Fixture::files(&[("lib.rs", &format!("const K: &str = \"{code}\";"))]);
    let start = "const K: &str = \"".len();
    let literal = Span::new(fixture.id("lib.rs"), start - 1..start + code.len() + 1);
    let offsets = (start..=start + code.len()).map(|at| at as u32).collect();
    fixture.embedded.push(EmbeddedCuda { literal, text: code.into(), offsets });
    fixture.run();
    assert_eq!(fixture.unit("lib.rs").embedded, Some(literal));
    assert_eq!(fixture.calls("k___hole0"), ["g(x)"]);
    assert!(fixture.signature("k___hole0").reliable && !fixture.signature("open").reliable);
}

#[test]
fn a_header_included_inside_extern_c_exports_its_functions() {
    let fixture = Fixture::files(&[
        ("main.cu", "#include \"other.h\"\nextern \"C\" {\n#include \"api.h\"\n}\nvoid run() {} void other() {}"),
        ("api.h", "#include \"inner.h\""),
        ("inner.h", "void run();"),
        ("other.h", "void other();"),
    ]);
    let linkages = fixture.unit("main.cu").items.iter().filter_map(Item::function).map(|it| it.linkage.clone());
    assert_eq!(linkages.collect::<Vec<_>>(), [Linkage::Exported, Linkage::Language]);
}

#[test]
fn c_and_cpp_that_hold_kernels_are_cuda() {
    let fixture = Fixture::files(&[
        ("a.cpp", "#ifdef __CUDACC__\n__global__ void wanted() {}\n#endif"),
        ("b.h", "// __global__\n#define __global__\nvoid other();"),
    ]);
    assert_eq!((fixture.units.len(), fixture.names("a.cpp")), (1, vec!["wanted"]));
}

#[test]
fn a_long_run_of_definitions_acts_like_a_short_one() {
    let names = |padding: usize| {
        let padding: String = (0..padding).map(|n| format!("#define PAD{n} {n}\n")).collect();
        let header =
            format!("#ifndef H\n#define H\n#define A a\n#define B early\n#define B b\n{padding}#define C c\n#endif");
        let user = "#define A old\n#include \"h.cuh\"\n#undef C\n#include \"h.cuh\"\nint A, B, C;\n\
                    #ifdef X\n#define B other\n#endif\nlong B;";
        Fixture::files(&[("h.cuh", &header), ("k.cu", user)]).names("k.cu").join(" ")
    };
    assert_eq!([names(0), names(500)], ["a b C b", "a b C b"]);
}

#[test]
fn the_language_standard_is_the_choice_of_the_build() {
    let mut fixture =
        Fixture::of("#if __cplusplus > 201703L\nvoid modern();\n#endif\n#ifndef __cplusplus\nvoid c();\n#endif");
    assert_eq!(fixture.names("main.cu"), ["modern"]);
    let defines = vec![("__cplusplus".into(), "201402L".into())];
    fixture.options.root = Arc::new(Options { defines, ..Options::default() });
    fixture.run();
    assert!(fixture.names("main.cu").is_empty());
}
