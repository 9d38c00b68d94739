//! The app in a real browser.

mod detail;
mod editor;
mod firefox;
mod journeys;
mod list;
mod narrow;
mod navigation;
mod operating;
mod test_panel;
mod triggers;
mod upgrade;
