//! The web page and its server.
#![cfg(feature = "pipeline")]

mod browser;
mod cluster;
mod local;
mod server;
