//! One signal for each field of a value.

use leptos::prelude::*;

use super::effect;

/// Splits a value into signals, each of which is written only when its field differs.
///
/// A memo for each field would show the same, but Leptos wakes every reader of every memo to ask
/// whether it has changed. For a screen of rows, that takes longer than a frame.
pub struct Fields<Whole> {
    current: Whole,
    updates: Vec<Update<Whole>>,
}

type Update<Whole> = Box<dyn Fn(&Whole)>;

impl<Whole: PartialEq + 'static> Fields<Whole> {
    pub fn new(first: Whole) -> Self {
        Self { current: first, updates: Vec::new() }
    }

    pub fn add<Field>(&mut self, select: fn(&Whole) -> Field) -> ReadSignal<Field>
    where
        Field: PartialEq + Send + Sync + 'static,
    {
        let (field, set_field) = signal(select(&self.current));
        self.updates.push(Box::new(move |whole| {
            let value = select(whole);
            if *field.read_untracked() != value {
                set_field.set(value);
            }
        }));
        field
    }

    /// Keeps the signals up to date. They keep their last values while `read` gives `None`.
    pub fn follow(mut self, read: impl Fn() -> Option<Whole> + 'static) {
        effect(move || {
            if let Some(whole) = read()
                && whole != self.current
            {
                for update in &self.updates {
                    update(&whole);
                }
                self.current = whole;
            }
        });
    }
}
