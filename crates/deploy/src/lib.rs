//! Makes a cluster run what a manifest defines.
