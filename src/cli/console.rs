//! Standard output, standard error and the terminal behind them.

use crate::model::Report;
use crate::report::text::Palette;
use crate::report::{notes, statistics};
use anstream::AutoStream;
use anstream::stream::RawStream;
use clap::ColorChoice;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Console {
    color: ColorChoice,
    quiet: bool,
}

impl Console {
    pub fn new(color: ColorChoice, quiet: bool) -> Self {
        Console { color, quiet }
    }

    pub fn palette_of_stdout(self) -> Palette {
        self.palette(&io::stdout())
    }

    pub fn palette_of_file(self) -> Palette {
        if self.color == ColorChoice::Always { Palette::Coloured } else { Palette::Plain }
    }

    pub fn print(self, text: &str) -> Result<(), String> {
        to_stdout(AutoStream::always(io::stdout()), text.as_bytes())
    }

    pub fn print_bytes(self, bytes: &[u8]) -> Result<(), String> {
        to_stdout(io::stdout(), bytes)
    }

    /// There is nowhere to report a failure to write this.
    pub fn print_aside(self, text: &str) {
        let _ = AutoStream::always(io::stderr()).write_all(text.as_bytes());
    }

    pub fn error(self, message: &str) {
        self.print_aside(&notes::error(message, self.palette(&io::stderr())));
    }

    /// Errors come last, where a long report does not hide them. `is_listed` says that every finding has been written.
    pub fn remark_on(self, report: &Report, is_listed: bool) {
        let palette = self.palette(&io::stderr());
        if !self.quiet {
            self.print_aside(&(notes::notes(report, palette) + &notes::coverage(&report.coverage, palette)));
            if is_listed && io::stderr().is_terminal() {
                self.print_aside(&statistics::summary(report, palette).unwrap_or_default());
            }
        }
        self.print_aside(&notes::errors(report, palette));
    }

    /// For a run that has checked nothing.
    pub fn remark_briefly_on(self, report: &Report) {
        let palette = self.palette(&io::stderr());
        if !self.quiet {
            self.print_aside(&notes::notes(report, palette));
        }
        self.print_aside(&notes::errors(report, palette));
    }

    /// Shows a terminal how far `work` has got, once that has taken long enough to wonder.
    pub fn with_progress<T>(self, progress: &crate::audit::Progress, work: impl FnOnce() -> T) -> T {
        if self.quiet || !io::stderr().is_terminal() {
            return work();
        }
        std::thread::scope(|scope| {
            let (_running, finished) = mpsc::channel::<()>();
            scope.spawn(move || {
                let is_running_after = |wait| finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
                if is_running_after(PATIENCE) {
                    let style = ProgressStyle::with_template("{spinner} {msg:9} [{bar:30}] {elapsed}");
                    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
                    let bar = ProgressBar::new(100).with_style(style).with_elapsed(PATIENCE);
                    while is_running_after(TICK) {
                        let (stage, percent) = progress.now();
                        bar.set_message(stage);
                        bar.set_position(percent);
                        bar.tick();
                    }
                    bar.finish_and_clear();
                }
            });
            work()
        })
    }

    fn palette(self, stream: &impl RawStream) -> Palette {
        let is_coloured = match self.color {
            ColorChoice::Auto => AutoStream::choice(stream) != anstream::ColorChoice::Never,
            chosen => chosen == ColorChoice::Always,
        };
        if is_coloured { Palette::Coloured } else { Palette::Plain }
    }
}

/// A reader that has gone away has seen all that it wanted.
fn to_stdout(mut stdout: impl Write, bytes: &[u8]) -> Result<(), String> {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write to stdout: {error}")),
        _ => Ok(()),
    }
}
