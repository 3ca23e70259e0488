//! The pages of `serve` and of `ui`, and signing in to them. They know no command.
//!
//! A page is a file in `pages/` and a route in `pages.rs`. It learns from a `Visit` what its visitor may
//! see, and gets its facts from a [`Source`].

mod address;
mod ansi;
mod assets;
mod auth;
mod frame;
mod gate_source;
mod layout;
mod log;
mod page;
mod pages;
mod parts;
mod repos;
mod sites;
mod source;
mod visit;

pub use auth::{GitHubApp, Right, web_url_of};
pub use page::Refusal;
pub use sites::{Options, SetupError, local_site, server_site};
pub use source::{Dated, Kept, Repo, Source};
