//! Tests that drive the real binary. They are one crate, so that it is linked once.

mod baseline;
mod cases;
mod commands;
mod configuration;
mod coverage;
mod discovery;
mod edits;
mod formats;
mod git;
mod grown;
mod input;
mod missing;
mod output;
mod overview;
mod pages;
mod paths;
mod properties;
mod server;
mod streams;
mod support;
mod suppressions;
mod threads;
mod trainer;
