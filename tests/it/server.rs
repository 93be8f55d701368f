//! The language server, over stdio.

use crate::support::{NOISY, PATIENCE, Project};
use lsp_server::{Message, Notification, Request, Response};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver};

const HOST: &str = "src/lib.rs";
const KERNEL: &str = "cuda/decay.cu";

struct Editor {
    project: Project,
    server: Child,
    input: ChildStdin,
    output: Receiver<Message>,
    /// The latest, by URI.
    diagnostics: HashMap<String, Vec<Value>>,
}

impl Editor {
    fn start(project: Project) -> Editor {
        let mut command = project.process(env!("CARGO_BIN_EXE_foxaudit"));
        let mut server = command.arg("server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(server.stdout.take().unwrap());
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut stdout).unwrap()).try_for_each(|message| sender.send(message))
        });
        let input = server.stdin.take().unwrap();
        let mut editor = Editor { project, server, input, output, diagnostics: HashMap::new() };
        let answer = editor.ask("initialize", json!({ "capabilities": {}, "rootUri": editor.uri("") })).unwrap();
        assert_eq!(answer["capabilities"]["hoverProvider"], true);
        editor.tell("initialized", json!({}));
        editor
    }

    fn uri(&self, path: &str) -> String {
        let path = self.project.path(path).to_str().unwrap().replace('\\', "/").replace(' ', "%20");
        format!("file:///{}", path.trim_start_matches('/').replace('é', "%c3%a9"))
    }

    fn tell(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.to_owned(), params)).write(&mut self.input).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value, i32> {
        Message::from(Request::new(1.into(), method.to_owned(), params)).write(&mut self.input).unwrap();
        loop {
            if let Some(response) = self.receive() {
                return response.response_result.map_err(|error| error.code);
            }
        }
    }

    fn receive(&mut self) -> Option<Response> {
        match self.output.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("stuck at {:#?}", self.diagnostics)) {
            Message::Response(response) => return Some(response),
            Message::Notification(Notification { method, params }) if method == "textDocument/publishDiagnostics" => {
                let list = params["diagnostics"].as_array().unwrap().clone();
                self.diagnostics.insert(params["uri"].as_str().unwrap().to_owned(), list);
            }
            _ => {}
        }
        None
    }

    /// Waits until the diagnostics of `path` have exactly these codes.
    fn expect(&mut self, path: &str, codes: &[Value]) -> Vec<Value> {
        loop {
            match self.diagnostics.get(&self.uri(path)) {
                Some(list) if list.iter().map(|each| &each["code"]).eq(codes) => return list.clone(),
                _ => drop(self.receive()),
            }
        }
    }

    fn open(&mut self, path: &str, text: &str) {
        let document = json!({ "uri": self.uri(path), "languageId": "", "version": 1, "text": text });
        self.tell("textDocument/didOpen", json!({ "textDocument": document }));
    }

    fn change(&mut self, path: &str, change: Value) {
        let document = json!({ "uri": self.uri(path), "version": 2 });
        self.tell("textDocument/didChange", json!({ "textDocument": document, "contentChanges": [change] }));
    }

    /// Asks about the place in `HOST` where `word` first stands.
    fn ask_at(&mut self, method: &str, word: &str) -> Value {
        let text = self.project.read(HOST);
        let (line, character) = text.lines().zip(0..).find_map(|(text, line)| Some((line, text.find(word)?))).unwrap();
        let position = json!({ "line": line, "character": character });
        self.ask(method, json!({ "textDocument": { "uri": self.uri(HOST) }, "position": position })).unwrap()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

fn range(line: u32, from: u32, to: u32) -> Value {
    json!({ "start": { "line": line, "character": from }, "end": { "line": line, "character": to } })
}

#[test]
fn editing_a_kernel_marks_its_launches_and_undoing_clears_them() {
    let mut editor = Editor::start(Project::mended_sample());
    let kernel = editor.project.read(KERNEL);
    editor.open(KERNEL, &kernel);
    editor.expect(KERNEL, &[]);

    editor.change(KERNEL, json!({ "text": kernel.replace("float rate", "double rate") }));
    let found = editor.expect(HOST, &[json!("FX004")]).remove(0);
    let message = found["message"].as_str().unwrap();
    assert!(message.contains("\nFix: ") && message.contains("feedback_cudarc_f64_f32_abi.md"), "{message}");
    assert_eq!(found["relatedInformation"][0]["location"]["uri"], editor.uri(KERNEL));

    editor.change(KERNEL, json!({ "text": kernel }));
    editor.expect(HOST, &[]);
}

#[test]
fn closing_an_unsaved_header_brings_back_the_disk() {
    let mut editor = Editor::start(Project::mended_sample());
    editor.open("cuda/types.h", "typedef double count_t;");
    editor.expect(HOST, &[json!("FX004")]);
    editor.tell("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri("cuda/types.h") } }));
    editor.expect(HOST, &[]);
}

#[test]
fn changes_on_disk_are_noticed() {
    let mut editor = Editor::start(Project::sample());
    editor.open(HOST, &editor.project.read(HOST));
    editor.expect(HOST, &[json!("FX004")]);
    editor.project.edit(KERNEL, "float rate", "double rate");
    editor.tell("workspace/didChangeWatchedFiles", json!({ "changes": [] }));
    editor.expect(HOST, &[]);
}

#[test]
fn positions_are_utf_16_units() {
    const PATH: &str = "cuda/café noir.cu";
    let mut editor = Editor::start(Project::sample());
    editor.open(PATH, "// naïve\r\n__global__ void k() { /* é🦊 */ printf(\"x\"); }\r\n");
    assert_eq!(editor.expect(PATH, &[json!("FX101")])[0]["range"]["start"], json!({ "line": 1, "character": 32 }));
    editor.change(PATH, json!({ "range": range(1, 32, 38), "text": "atomicAdd" }));
    editor.expect(PATH, &[json!("FX001")]);
}

#[test]
fn the_first_line_counts_a_byte_order_mark() {
    let mut editor = Editor::start(Project::sample());
    editor.open("a.cu", "\u{feff}__global__ void k() { printf(\"x\"); }");
    assert_eq!(editor.expect("a.cu", &[json!("FX101")])[0]["range"], range(0, 23, 34));
}

#[test]
fn a_uri_need_not_be_encoded() {
    let mut editor = Editor::start(Project::sample());
    editor.open("crème[1].cu", NOISY);
    editor.expect("cr%C3%A8me%5B1%5D.cu", &[json!("FX101")]);
}

#[test]
fn launches_names_and_declarations_lead_to_the_cuda_source() {
    let project = Project::sample();
    project.write("cuda/host.cu", "\nextern \"C\" void reset(int n) {}\n");
    project.write(HOST, project.read(HOST) + "extern \"C\" {\n    fn reset(n: i32);\n}\n");
    let mut editor = Editor::start(project);
    editor.open(HOST, &editor.project.read(HOST));
    let decay = json!([{ "uri": editor.uri(KERNEL), "range": range(2, 27, 32) }]);
    assert_eq!(editor.ask_at("textDocument/definition", "launch_builder"), decay);
    assert_eq!(editor.ask_at("textDocument/definition", "decay"), decay);
    assert_eq!(editor.ask_at("textDocument/definition", "reset")[0]["uri"], editor.uri("cuda/host.cu"));
    assert_eq!(editor.ask_at("textDocument/definition", "0.99"), Value::Null);
    let hover = editor.ask_at("textDocument/hover", "launch_builder");
    assert!(hover["contents"]["value"].as_str().unwrap().contains("count_t n, float rate)"), "{hover}");
}

#[test]
fn nothing_that_a_client_sends_stops_the_server() {
    let project = Project::sample();
    project.write("foxaudit.toml", "root = true\nselct = []");
    let mut editor = Editor::start(project);
    editor.input.write_all(b"Content-Length: 5\r\n\r\n{nope and more").unwrap();
    editor.input.write_all(b"Content-Length: 99999999999999\r\n\r\n\xff\xfe").unwrap();
    editor.tell("textDocument/didOpen", json!({ "textDocument": 7 }));
    editor.change("never/opened.cu", json!({ "text": "" }));
    assert_eq!(editor.ask("textDocument/hover", json!([])), Err(-32602));
    assert_eq!(editor.ask("textDocument/rename", json!({})), Err(-32601));

    editor.open("a.cu", "__global__ void half(");
    editor.change("a.cu", json!({ "range": range(90, 7, 3), "text": "{{{" }));
    assert_eq!(editor.expect("foxaudit.toml", &[Value::Null])[0]["range"]["start"]["line"], 1);
    editor.change("a.cu", json!({ "text": NOISY }));
    editor.expect("a.cu", &[json!("FX101")]);

    editor.project.write("foxaudit.toml", "root = true\nignore = ['guard']");
    editor.tell("textDocument/didSave", json!({ "textDocument": { "uri": editor.uri("foxaudit.toml") } }));
    editor.expect("foxaudit.toml", &[]);
    editor.expect("a.cu", &[]);

    assert_eq!(editor.ask("shutdown", Value::Null), Ok(Value::Null));
    editor.tell("exit", Value::Null);
    assert_eq!(editor.server.wait().unwrap().code(), Some(0));
}

impl Editor {
    /// The first answer to an edit, as the code and the line of each diagnostic of `HOST`.
    fn answer_to(&mut self, path: &str, text: &str) -> Vec<(String, u64)> {
        self.change(path, json!({ "text": text }));
        self.ask("foxaudit/nothing", Value::Null).unwrap_err();
        let place =
            |it: &Value| (it["code"].as_str().unwrap().to_owned(), it["range"]["start"]["line"].as_u64().unwrap());
        self.diagnostics[&self.uri(HOST)].iter().map(place).collect()
    }
}

#[test]
fn the_first_answer_follows_edits_to_a_kernel_a_function_and_a_comment() {
    let mut editor = Editor::start(Project::sample());
    let (host, kernel) = (editor.project.read(HOST), editor.project.read(KERNEL));
    editor.open(KERNEL, &kernel);
    editor.open(HOST, &host);
    let line = editor.expect(HOST, &[json!("FX004")])[0]["range"]["start"]["line"].as_u64().unwrap();
    let mismatch = |line| [("FX004".to_owned(), line)];

    assert_eq!(editor.answer_to(KERNEL, &kernel.replace("float rate", "double rate")), []);
    assert_eq!(editor.answer_to(KERNEL, &format!("__global__ void first() {{}}\n{kernel}")), mismatch(line));
    assert_eq!(editor.answer_to(HOST, &format!("// é\n\n{host}")), mismatch(line + 2));
    assert_eq!(editor.answer_to(HOST, &format!("struct First;\n{host}")), mismatch(line + 1));
    assert_eq!(editor.answer_to(HOST, &host), mismatch(line));
    assert_eq!(editor.answer_to(HOST, &host.replace("f64", "f32")), []);
    assert_eq!(editor.answer_to(HOST, &host), mismatch(line));
}

#[test]
fn the_first_answer_has_the_rules_that_follow_calls() {
    let capture = "fn record(stream: &cudarc::driver::CudaStream) {
        stream.begin_capture(MODE).unwrap();
        stream.synchronize().unwrap();
        stream.end_capture(FLAGS).unwrap();
    }";
    let mut editor = Editor::start(Project::of(&[("foxaudit.toml", ""), (HOST, "")]));
    editor.open(HOST, capture);
    editor.expect(HOST, &[json!("FX301")]);
    assert_eq!(editor.answer_to(HOST, &capture.replacen('\n', "\nlet n = 1;\n", 1)), [("FX301".to_owned(), 3)]);
    assert_eq!(editor.answer_to(HOST, &capture.replace("synchronize", "priority")), []);
}

#[test]
fn a_launch_follows_an_edit_of_a_field_in_another_file() {
    let launch = "fn go(stream: &cudarc::driver::CudaStream, module: &Module, step: &settings::Step) {
        stream.launch_builder(&module.load_function(\"k\")).arg(&step.rate).launch(CONFIG);
    }
    mod settings;";
    let fields = |ty| format!("pub struct Step {{\n    pub rate: {ty},\n}}\n");
    let kernel = "extern \"C\" __global__ void k(float rate) {}";
    let files = [("foxaudit.toml", ""), (HOST, launch), ("src/settings.rs", &fields("f32")), ("a.cu", kernel)];
    let mut editor = Editor::start(Project::of(&files));
    editor.open("src/settings.rs", &fields("f32"));
    editor.open(HOST, launch);
    editor.expect(HOST, &[]);
    for (ty, codes) in [("f64", &[json!("FX004")][..]), ("f32", &[]), ("f64", &[json!("FX004")])] {
        editor.change("src/settings.rs", json!({ "text": fields(ty) }));
        editor.expect(HOST, codes);
    }
}

#[test]
fn a_kernel_follows_an_edit_of_a_constant() {
    let mut editor = Editor::start(Project::of(&[("foxaudit.toml", ""), ("a.cu", "")]));
    let kernel = "__global__ void k(float* p) { __shared__ float row[8]; *p = row[LAST]; }";
    let text = |last| format!("constexpr int LAST = {last};\n{kernel}");
    editor.open("a.cu", &text(7));
    editor.expect("a.cu", &[]);
    editor.change("a.cu", json!({ "text": text(8) }));
    editor.expect("a.cu", &[json!("FX405")]);
}

#[test]
fn after_each_random_edit_the_diagnostics_are_those_of_a_fresh_run() {
    let mut trees = crate::grown::trees();
    trees.iter_mut().for_each(|tree| tree.files.retain(|(path, _)| path != "src/others.rs"));
    crate::support::check_all(&trees, |tree| {
        let mut editor = Editor::start(Project::of(&tree.files));
        editor.project.write("foxaudit.toml", "");
        tree.files.iter().for_each(|(path, text)| editor.open(path, text));
        let mut rng = crate::properties::seeded(1).new_rng();
        let mut below = |count: usize| proptest::prelude::Rng::next_u32(&mut rng) as usize % count;
        let mut faults = Vec::new();
        let lines_of = |text: &str| Vec::from_iter(text.lines().map(str::to_owned));
        let mut edited: Vec<_> = tree.files.iter().map(|(_, text)| lines_of(text)).collect();
        for round in 0..24 {
            let file = tree.files.len() - 1 - below(4);
            let ((path, text), lines) = (&tree.files[file], &mut edited[file]);
            let at = below(lines.len());
            match below(7) {
                0 if lines.len() > 1 => drop(lines.remove(at)),
                1 => lines.insert(at, lines[at].clone()),
                2 => lines.insert(at, "// é".into()),
                3 => lines[at] = lines[at].replace("f32", "f64").replace("float", "double"),
                4 => lines[at] = lines[at].replace(';', "; more();"),
                // So the fault comes and goes.
                _ => *lines = lines_of(text),
            }
            editor.project.write(path, lines.join("\n"));
            editor.change(path, json!({ "text": lines.join("\n") }));
            editor.ask("foxaudit/nothing", Value::Null).unwrap_err();
            let all = editor.diagnostics.values().flatten().filter(|it| it["code"].is_string());
            let mut shown: Vec<_> = all
                .map(|it| format!("{} {}", it["code"], it["range"]["start"]["line"].as_u64().unwrap() + 1))
                .collect();
            let mut fresh: Vec<_> =
                editor.project.json(&[]).findings().iter().map(|it| format!("{} {}", it["code"], it["line"])).collect();
            shown.sort();
            fresh.sort();
            faults.extend((shown != fresh).then(|| format!("{}, edit {round}: {shown:?} for {fresh:?}", tree.name)));
        }
        faults
    });
}

impl Editor {
    fn actions(&mut self, path: &str, range: &Value) -> Vec<Value> {
        let params =
            json!({ "textDocument": { "uri": self.uri(path) }, "range": range, "context": { "diagnostics": [] } });
        self.ask("textDocument/codeAction", params).unwrap().as_array().unwrap().clone()
    }

    fn apply(&mut self, path: &str, action: &Value) {
        for edit in action["edit"]["changes"][self.uri(path)].as_array().unwrap().iter().rev() {
            self.change(path, json!({ "range": edit["range"], "text": edit["newText"] }));
        }
    }
}

#[test]
fn a_quick_fix_clears_its_finding() {
    let mut editor = Editor::start(Project::sample());
    editor.open(HOST, &editor.project.read(HOST));
    let found = editor.expect(HOST, &[json!("FX004")]).remove(0);
    assert_eq!(editor.actions(HOST, &range(0, 0, 3)), [] as [Value; 0]);
    let fix = editor.actions(HOST, &found["range"]).remove(0);
    assert_eq!((&fix["title"], &fix["diagnostics"][0]), (&json!("Pass `rate as f32`"), &found));
    editor.apply(HOST, &fix);
    editor.expect(HOST, &[]);
}

#[test]
fn a_suppression_works_once_its_reason_is_typed() {
    let mut editor = Editor::start(Project::sample());
    let in_macro = "#define SAY \\\r\n    printf(\"x\");\r\n__global__ void k() { SAY }\r\n";
    for (path, text, line, end) in [("a.cu", NOISY, 1, "\n"), ("b.cu", in_macro, 0, "\r\n")] {
        editor.open(path, text);
        let found = editor.expect(path, &[json!("FX101")]).remove(0);
        let [action] = &editor.actions(path, &found["range"])[..] else { panic!("only a suppression is offered") };
        let comment = action["edit"]["changes"][editor.uri(path)][0]["newText"].as_str().unwrap();
        assert_eq!(comment.trim_start(), format!("// foxaudit: allow(device-printf): {end}"));
        editor.apply(path, action);
        editor.expect(path, &[json!("FX901"), json!("FX101")]);
        editor.change(path, json!({ "range": range(line, 99, 99), "text": "for the self-test" }));
        editor.expect(path, &[]);
    }
    editor.open("c.cu", crate::support::RACY);
    let found = editor.expect("c.cu", &[json!("FX001")]).remove(0);
    assert_eq!(editor.actions("c.cu", &found["range"]), [] as [Value; 0]);
}
