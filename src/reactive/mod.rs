//! Leptos 0.8 keeps a little of whatever has left the page. These free it, so that a page can stay open for days.

mod each;
mod lasting;

pub use each::Each;
pub use lasting::Lasting;
