//! The app in a real browser.

mod detail;
mod editor;
mod environments;
mod firefox;
mod journeys;
mod leaks;
pub mod list;
mod narrow;
mod navigation;
mod operating;
mod recent_requests;
mod rollout;
mod test_panel;
mod triggers;
mod upgrade;
