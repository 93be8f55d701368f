//! The language server. Each edit is answered with the findings that a fresh run would give.

mod actions;
mod diagnostics;

mod navigation;
mod positions;
mod project;
mod session;
mod slack;
mod transport;
mod uris;

use crate::audit::contained;
use crate::config::Overrides;
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::notification::{self as notes, Notification as _};
use lsp_types::request::{self as requests, Request as _};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use session::Session;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use transport::Incoming;

/// A baseline, an extended configuration and an included file may have any name.
const WATCHED: &str = "**/*";

/// Serves stdin until the client leaves. Says whether it asked for a shutdown first, as it should.
pub fn run(overrides: Overrides) -> io::Result<bool> {
    let inbox = transport::listen();
    let mut server = Server {
        session: Session::new(Arc::new(overrides)),
        phase: Phase::Starting,
        can_watch: false,
        takes_snippets: false,
        outbox: Vec::new(),
    };
    loop {
        match server.next_event(&inbox) {
            Ok(Incoming::Message(Message::Notification(note))) if note.method == notes::Exit::METHOD => break,
            Ok(Incoming::Message(Message::Notification(note))) => server.on_notification(note),
            Ok(Incoming::Message(Message::Request(request))) => server.on_request(request),
            Ok(Incoming::Message(Message::Response(_))) => {}
            Ok(Incoming::Garbled(cause)) => server.log(&format!("ignored a message that cannot be read: {cause}")),
            Err(RecvTimeoutError::Timeout) => server.outbox.extend(server.session.catch_up()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
        for message in server.outbox.drain(..) {
            message.write(&mut io::stdout().lock())?;
        }
    }
    Ok(server.phase == Phase::ShutDown)
}

struct Server {
    session: Session,
    phase: Phase,
    can_watch: bool,
    takes_snippets: bool,
    outbox: Vec<Message>,
}

#[derive(PartialEq, Eq)]
enum Phase {
    Starting,
    Serving,
    ShutDown,
}

type Refusal = (ErrorCode, String);

impl Server {
    /// Messages that are waiting come before any audit, so a burst of edits costs one.
    fn next_event(&self, inbox: &Receiver<Incoming>) -> Result<Incoming, RecvTimeoutError> {
        match self.session.due_in().filter(|_| self.phase == Phase::Serving) {
            Some(silence) => inbox.recv_timeout(silence),
            None => Ok(inbox.recv()?),
        }
    }

    fn on_request(&mut self, Request { id, method, params }: Request) {
        if self.phase == Phase::Serving {
            // A client that has its answer may take it that all it sent before has been dealt with.
            self.outbox.extend(self.session.answer_edits());
        }
        let answer = contained(|| self.answer(&method, params));
        let response = match answer.unwrap_or_else(|| Err((ErrorCode::InternalError, "a bug in foxaudit".to_owned()))) {
            Ok(result) => Response::new_ok(id, result),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        };
        self.outbox.push(response.into());
    }

    fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        match (&self.phase, method) {
            (Phase::Starting, requests::Initialize::METHOD) => Ok(self.initialize(&params)),
            (Phase::Starting, _) => Err((ErrorCode::ServerNotInitialized, "send `initialize` first".to_owned())),
            (Phase::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server has been shut down".to_owned())),
            (_, requests::Shutdown::METHOD) => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            (_, requests::GotoDefinition::METHOD) => Ok(json!(self.session.definition(&parse(params)?))),
            (_, requests::CodeActionRequest::METHOD) => {
                Ok(json!(self.session.actions(&parse(params)?, self.takes_snippets)))
            }
            (_, requests::HoverRequest::METHOD) => Ok(json!(self.session.hover(&parse(params)?))),
            _ => Err((ErrorCode::MethodNotFound, format!("`{method}` is not supported"))),
        }
    }

    /// Reads only what it needs, so that an odd capability cannot keep the server from starting.
    fn initialize(&mut self, params: &Value) -> Value {
        self.phase = Phase::Serving;
        self.can_watch = params["capabilities"]["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true;
        self.takes_snippets = params["capabilities"]["workspace"]["workspaceEdit"]["snippetEditSupport"] == true;
        let folders = params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        self.session.add_folders(folders.chain([&params["rootUri"]]).filter_map(Value::as_str));
        json!({
            "capabilities": {
                "textDocumentSync": {
                    "openClose": true,
                    "change": lsp_types::TextDocumentSyncKind::INCREMENTAL,
                    "save": true,
                },
                "definitionProvider": true,
                "hoverProvider": true,
                "codeActionProvider": { "codeActionKinds": ["quickfix"] },
            },
            "serverInfo": { "name": "foxaudit", "version": env!("CARGO_PKG_VERSION") },
        })
    }

    fn on_notification(&mut self, Notification { method, params }: Notification) {
        let session = &mut self.session;
        let handled = match method.as_str() {
            _ if self.phase != Phase::Serving => Ok(()),
            notes::DidOpenTextDocument::METHOD => parse(params).map(|params| session.open(params)),
            notes::DidChangeTextDocument::METHOD => parse(params).map(|params| session.change(params)),
            notes::DidSaveTextDocument::METHOD => parse(params).map(|params| session.save(params)),
            notes::DidCloseTextDocument::METHOD => parse(params).map(|params| session.close(params)),
            notes::DidChangeWatchedFiles::METHOD => {
                let changes = params["changes"].as_array().into_iter().flatten();
                session.files_changed(changes.filter_map(|change| change["uri"].as_str()));
                Ok(())
            }
            notes::Initialized::METHOD if self.can_watch => {
                self.outbox.push(watch_request().into());
                Ok(())
            }
            _ => Ok(()),
        };
        if let Err((_, cause)) = handled {
            self.log(&format!("ignored {method}: {cause}"));
        }
    }

    fn log(&mut self, message: &str) {
        self.outbox.push(diagnostics::message::<notes::LogMessage>(message));
    }
}

fn parse<T: DeserializeOwned>(mut params: Value) -> Result<T, Refusal> {
    if let Some(Value::String(uri)) = params.pointer_mut("/textDocument/uri") {
        *uri = uris::well_formed(uri);
    }
    serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))
}

fn watch_request() -> Request {
    let registration = json!({
        "id": "sources",
        "method": notes::DidChangeWatchedFiles::METHOD,
        "registerOptions": { "watchers": [{ "globPattern": WATCHED }] },
    });
    let method = requests::RegisterCapability::METHOD.to_owned();
    Request::new(RequestId::from("watch".to_owned()), method, json!({ "registrations": [registration] }))
}
