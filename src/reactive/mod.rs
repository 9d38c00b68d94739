//! Replacements for some of Leptos's own parts.
//!
//! Leptos 0.8 leaks a little memory for each view that leaves the page. `Each` and `Lasting` free
//! it, so that a page can stay open for days. `effect`, `watch` and `Show` keep the download small,
//! and `Fields` keeps the list quick.

mod each;
mod erased;
mod fields;
mod lasting;

pub use each::Each;
pub use erased::{Show, effect, watch};
pub use fields::Fields;
pub use lasting::Lasting;
