//! The app in a real browser.

mod detail;
mod journeys;
mod list;
mod operating;
mod test_panel;
