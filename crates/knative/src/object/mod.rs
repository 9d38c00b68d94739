//! Small, lenient views of cluster objects. They keep only the fields in use, and every field may
//! be missing. Short words that every object repeats are `CompactString`s, which need no allocation.

mod abridge;
mod condition;
mod event;
mod labels;
mod metadata;
mod pod;
mod serving;
mod watched;

pub use condition::*;
pub use event::*;
pub use labels::*;
pub use metadata::*;
pub use pod::*;
pub use serving::*;
pub use watched::*;
