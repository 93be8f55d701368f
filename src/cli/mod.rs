//! The commands.

mod args;
mod audit;
mod console;
mod diff;
mod explain;
mod hook;
mod init;
mod output;
mod pre_commit;
mod threads;

use crate::config::Overrides;
use crate::server;
use args::{AuditArgs, Cli, Command};
use clap::{CommandFactory, Parser};
use console::Console;
use std::path::Path;
use std::process::ExitCode;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Clean,
    Findings,
    Trouble,
}

/// An error is the message to end on.
type Outcome = Result<Status, String>;

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    let (status, is_hook) = match Cli::try_parse() {
        Ok(cli) => {
            let is_hook = matches!(cli.command, Some(Command::Hook));
            (execute(cli), is_hook)
        }
        Err(error) => {
            let _ = error.print();
            let status = if error.use_stderr() { Status::Trouble } else { Status::Clean };
            (status, std::env::args_os().nth(1).is_some_and(|first| first == "hook"))
        }
    };
    // An edit hook is heard only when it exits with 2.
    ExitCode::from(match (status, is_hook) {
        (Status::Clean, _) => 0,
        (Status::Findings, false) | (Status::Trouble, true) => 1,
        (Status::Findings, true) | (Status::Trouble, false) => 2,
    })
}

fn execute(cli: Cli) -> Status {
    let console = Console::new(cli.common.color, cli.common.quiet);
    std::panic::set_hook(Box::new(move |panic| console.error(&format!("internal: {panic}").replace(":\n", ": "))));
    let pool = threads::start(cli.common.jobs).map_err(|error| format!("cannot start a thread: {error}"));
    let outcome = pool.and_then(|pool| {
        let work = std::panic::AssertUnwindSafe(|| pool.install(|| dispatch(cli, console)));
        let outcome = std::panic::catch_unwind(work);
        outcome.unwrap_or_else(|_| Err("foxaudit failed on this project, which is a bug".to_owned()))
    });
    outcome.unwrap_or_else(|message| {
        console.error(&message);
        Status::Trouble
    })
}

fn serve(overrides: Overrides) -> Outcome {
    match server::run(Overrides { is_last_run: false, ..overrides }) {
        Ok(true) => Ok(Status::Clean),
        // The protocol asks for status 1 when the client leaves without a shutdown.
        Ok(false) => Ok(Status::Findings),
        Err(error) => Err(format!("the connection to the editor is lost: {error}")),
    }
}

fn dispatch(Cli { command, audit, common }: Cli, console: Console) -> Outcome {
    let overrides = || common.overrides(Path::new("."));
    match command {
        None => audit::audit(audit, overrides()?, console),
        Some(_) if audit != AuditArgs::default() => {
            Err("put the command first; for a folder with a command's name, write `./name`".to_owned())
        }
        Some(Command::Map(map)) => audit::map(map, overrides()?, console),
        Some(Command::Explain { rule }) => explain::run(rule.as_deref(), overrides()?, console),
        Some(Command::Init) => init::run(&overrides()?, console),
        Some(Command::Hook) => hook::run(&common, console),
        Some(Command::Server { .. }) => serve(overrides()?),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "foxaudit", &mut script);
            console.print(&String::from_utf8_lossy(&script)).map(|()| Status::Clean)
        }
    }
}
