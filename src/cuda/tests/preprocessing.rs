use super::*;
use crate::cuda::preprocess::{self, Goal, Headers, Linked, Prelude};

fn expanded(text: &str) -> String {
    let script = Arc::new(script_of(text));
    let linked =
        Linked { file: FileId(0), script, targets: Vec::new(), computed: Default::default(), reach: Vec::new() };
    let options = Options { defines: vec![("GIVEN".into(), "7".into())], ..Options::default() };
    let prelude = Prelude::new(&options, FileKind::Cuda);
    let (output, _) = preprocess::run(&linked, &Headers::default(), &prelude, Goal::File { instances: &[] });
    output.tokens[..output.length].iter().map(|token| token.text()).collect::<Vec<_>>().join(" ")
}

#[test]
fn macros_expand_as_in_c() {
    let cases = [
        ("#define A A + B\n#define B A\nA", "A + A"),
        ("#define F(x) [x]\n#define G F\nG(G(1)) F", "[ [ 1 ] ] F"),
        ("#define P(a, b) a##b\n#define Q(a, b) P(a, b)\n#define N 1\nP(x, N) Q(x, N) P(, y) P(+, =)", "xN x1 y +="),
        ("#define S(x) #x\nS(a  +\"b\\n\")", r#""a +\"b\\n\"""#),
        ("#define V(f, ...) g(f, ##__VA_ARGS__)\nV(1) V(1, 2, 3)", "g ( 1 ) g ( 1 , 2 , 3 )"),
        ("#define O(f, ...) f __VA_OPT__(: __VA_ARGS__)\nO(1) O(2, 3)", "1 2 : 3"),
        ("#define R(rest...) rest\nR(1, 2)", "1 , 2"),
        ("#define A 1\nA\n#undef A\nA GIVEN", "1 A 7"),
        ("#define L(x) x \\\n + 1 // note\nL(2) _Pragma(\"unroll\")", "2 + 1"),
        ("#define F(x) {x}\nF(a;\n#if 0\nb;\n#else\nc;\n#endif\n) d", "{ a ; c ; } d"),
        ("#define F(x) {x}\nF(a;\n#ifdef X\nb;\n#else\nc;\n#endif\n) d", "{ a ; b ; c ; } d"),
    ];
    for (text, wanted) in cases {
        assert_eq!(expanded(text), wanted, "{text}");
    }
}

#[test]
fn only_what_cannot_be_live_is_dead() {
    let cases = [
        ("0", "no ;"),
        ("GIVEN * 2 == 14 && (1 ? 2 : 0) << 1 > 3", "yes ;"),
        ("defined __CUDACC__ || UNKNOWN", "yes ;"),
        ("!defined(__cplusplus) && UNKNOWN", "no ;"),
        ("UNKNOWN", "yes ; no ;"),
        ("__CUDA_ARCH__ >= 530", "yes ; no ;"),
        ("OVERRIDABLE", "yes ; no ;"),
        ("defined(OVERRIDABLE)", "yes ;"),
        ("1 +", "yes ; no ;"),
    ];
    for (condition, wanted) in cases {
        let text =
            format!("#ifndef OVERRIDABLE\n#define OVERRIDABLE 0\n#endif\n#if {condition}\nyes;\n#else\nno;\n#endif");
        assert_eq!(expanded(&text), wanted, "{condition}");
    }
}

#[test]
fn a_macro_has_one_meaning_outside_its_branch() {
    let text = "#ifdef A\n#define T double\n#define ONLY 1\nT;\n#else\n#define T float\n#endif\nT ONLY;\n#ifdef A\nONLY;\n#endif";
    assert_eq!(expanded(text), "double ; float ONLY ; 1 ;");
}

#[test]
fn a_type_that_the_build_chooses_is_not_certain() {
    let types = |test: &str| {
        let fixture = Fixture::of(&format!(
            "#if {test}\ntypedef double real;\n#define WIDE long\n#else\ntypedef float real;\n#define WIDE int\n#endif\n\
             typedef WIDE wide;"
        ));
        let aliases = fixture.items().filter_map(|item| match &item.kind {
            ItemKind::Alias(alias) => Some(outline::Outline(&[]).ty(&alias.get().ty)),
            _ => None,
        });
        aliases.collect::<Vec<_>>()
    };
    assert_eq!(types("USE_DOUBLE"), ["F32", "Unknown", "F64"]);
    assert_eq!(types("__CUDA_ARCH__ < 600"), ["F32", "I32"]);
}

#[test]
fn kernels_of_every_branch_exist() {
    let fixture = Fixture::of("#ifdef A\n__global__ void a() {\n#else\n__global__ void b() {\n#endif\n}");
    assert_eq!(fixture.names("main.cu"), ["b", "a"]);
}

#[test]
fn debug_regions_follow_any_spelling_of_the_test() {
    let cases = [
        ("#ifdef CUDA_DEBUG", Some("first")),
        ("#if defined(CUDA_DEBUG) && LEVEL > 1", Some("first")),
        ("#if CUDA_DEBUG > 0", Some("first")),
        ("#define CUDA_DEBUG 1\n#if CUDA_DEBUG", Some("first")),
        ("#ifndef CUDA_DEBUG", Some("second")),
        ("#if !defined(CUDA_DEBUG) || QUIET", Some("second")),
        ("#if defined(CUDA_DEBUG) || OTHER", None),
    ];
    for (test, wanted) in cases {
        let fixture = Fixture::of(&format!("{test}\nint first;\n#else\nint second;\n#endif\nint third;"));
        let regions = &fixture.unit("main.cu").debug_regions;
        let inside = fixture.items().filter(|item| regions.iter().any(|region| region.contains(item.span)));
        assert_eq!(inside.map(|item| item.name.as_str()).collect::<Vec<_>>(), Vec::from_iter(wanted), "{test}");
    }
}

#[test]
fn comments_cover_their_statement_in_code_and_in_macros() {
    let fixture = Fixture::of(
        "// foxaudit: allow(a): why\n#define A(x) g(x)\n\
         #define B(x) h(x); /* cuda-ok: why */ \\\n  i(x)\n\
         #if 0\n// cuda-ok: dead\n#endif\n\
         void f() {\n  j(); // debug-only: why\n  // plain: comment\n  k();\n}",
    );
    let covered: Vec<_> =
        fixture.unit("main.cu").comments.iter().map(|comment| fixture.sources.text(comment.covers)).collect();
    assert_eq!(covered, ["#define A(x) g(x)", "#define B(x) h(x);", "j();"]);
}

#[test]
fn host_regions_are_those_that_no_gpu_takes() {
    let cases = [
        ("#ifdef __CUDA_ARCH__", Some("second")),
        ("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ > 0", Some("second")),
        ("#if !defined(__CUDA_ARCH__) && VERBOSE", Some("first")),
        ("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800", None),
        ("#if __CUDA_ARCH__ > 700 && __CUDA_ARCH__ < 800", None),
        ("#if defined(__CUDA_ARCH__) && FAST", None),
    ];
    for (test, wanted) in cases {
        let fixture = Fixture::of(&format!("{test}\nint first;\n#else\nint second;\n#endif"));
        let regions = fixture.unit("main.cu").host_regions.iter().map(|&region| fixture.sources.text(region));
        let found: Vec<_> = regions.filter_map(|text| text.split([' ', ';']).nth_back(1)).collect();
        assert_eq!(found, Vec::from_iter(wanted), "{test}");
    }
}
