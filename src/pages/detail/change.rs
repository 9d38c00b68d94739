//! The one way to write: a form or a button proposes an edit, the server previews it, and the user confirms.

use funcboard_api::{Change, Definition, Differences, Edit, ErrorKind, Result, Right};
use leptos::{prelude::*, task::spawn_local};
use serde::{Serialize, de::DeserializeOwned};

use super::Subject;
use crate::{
    client::{browser::use_address_bar, http, storage::Shelf},
    components::{Dialog, Refusal, Refused, differences},
    model::editing::{Editing, Rebase},
};

#[derive(Clone)]
pub struct Proposal {
    /// The dialog's, and its button's.
    pub title: &'static str,
    pub edit: Edit,
    /// By default the one on the page now.
    pub version: Option<String>,
    /// The form that shows a refusal. Without one, the dialog does.
    pub refusal: Option<Refusal>,
    /// Hears how it ended, unless it was cancelled.
    pub on_end: Option<Callback<Result<Differences>>>,
}

impl Proposal {
    pub fn new(title: &'static str, edit: Edit) -> Self {
        Self { title, edit, version: None, refusal: None, on_end: None }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Changer {
    /// With the server's preview, once that has come.
    open: RwSignal<Option<(Proposal, Option<Differences>)>>,
    refusal: Refusal,
    is_busy: RwSignal<bool>,
    pub last_done: RwSignal<Option<&'static str>>,
}

impl Subject {
    pub fn denied(self, right: Right) -> Signal<Option<String>> {
        Signal::derive(move || {
            self.definition.read().as_ref().map_or(Some("Loading…".into()), |it| it.denied.get(&right).cloned())
        })
    }

    pub fn propose(self, mut proposal: Proposal) {
        proposal.version =
            proposal.version.or_else(|| Some(self.definition.read_untracked().as_ref()?.version.clone()));
        proposal.refusal.unwrap_or(self.changer.refusal).0.set(None);
        self.changer.refusal.0.set(None);
        self.changer.last_done.set(None);
        self.send(proposal, true);
    }

    fn send(self, proposal: Proposal, dry_run: bool) {
        let (changer, path) = (self.changer, self.address.read_value().api("change"));
        if changer.is_busy.try_update(|it| std::mem::replace(it, true)) != Some(false) {
            return;
        }
        spawn_local(async move {
            let change =
                Change { version: proposal.version.clone().unwrap_or_default(), edit: proposal.edit.clone(), dry_run };
            let outcome: Result<Differences> = http::post(&path, &change, None).await;
            if changer.is_busy.try_set(false).is_some() {
                return;
            }
            let (form, on_end) = (proposal.refusal.filter(|it| !it.0.is_disposed()), proposal.on_end);
            match (&outcome, form) {
                (Ok(preview), _) if dry_run => return changer.open.set(Some((proposal, Some(preview.clone())))),
                (Ok(_), _) => (changer.open.set(None), changer.last_done.set(Some(proposal.title))).1,
                (Err(error), Some(form)) => (changer.open.set(None), form.0.set(Some(error.clone()))).1,
                (Err(error), None) => {
                    (changer.open.set(Some((proposal, None))), changer.refusal.0.set(Some(error.clone()))).1
                }
            }
            self.changes.update(|count| *count += 1);
            on_end.map(|callback| callback.try_run(outcome));
        });
    }
}

#[component]
pub fn ReviewDialog() -> impl IntoView {
    let (subject, address_bar) = (expect_context::<Subject>(), use_address_bar());
    let (changer, name) = (subject.changer, StoredValue::new(subject.address.read_value().key.name().to_owned()));
    let close = move || changer.open.set(None);
    move || {
        let (mut proposal, preview) = changer.open.get()?;
        let (title, typed, is_deletion) = (proposal.title, RwSignal::new(String::new()), proposal.edit == Edit::Delete);
        let has_effect = preview.as_ref().is_some_and(|it| !it.diff.is_empty() || !it.summary.is_empty());
        if is_deletion {
            proposal.on_end = Some(Callback::new(move |outcome: Result<_>| {
                outcome.iter().for_each(|_| address_bar.run(("/".into(), false)))
            }));
        }
        let is_blocked = move || is_deletion && *typed.read() != *name.read_value();
        let confirm = move |event: leptos::ev::SubmitEvent| {
            event.prevent_default();
            if has_effect && !is_blocked() {
                subject.send(proposal.clone(), false);
            }
        };
        let ask_name = (is_deletion && has_effect).then(|| view! {
            <label class="field"><span>{format!("Type {} to confirm", name.read_value())}</span><input autocomplete="off" bind:value=typed /></label>
        });
        Some(view! {
            <Dialog label=title.to_owned() is_open=true on_close=close>
                <form class="stack" on:submit=confirm>
                    <h2>{title}</h2>
                    {preview.map(|preview| differences(preview, "Nothing would change."))}
                    <Refused refusal=changer.refusal />
                    {ask_name}
                    <div class="actions">
                        {has_effect.then(|| view! {
                            <button type="submit" class="button primary" class:danger=is_deletion disabled=is_blocked aria-disabled=move || changer.is_busy.get().then_some("true")>"Confirm"</button>
                        })}
                        <button type="button" class="button" on:click=move |_| close()>{if has_effect { "Cancel" } else { "Close" }}</button>
                    </div>
                </form>
            </Dialog>
        }
        .into_any())
    }
}

/// A button that proposes one edit. Where the user may not, it is disabled and says why.
#[component]
pub fn Action(
    title: &'static str,
    edit: Edit,
    #[prop(optional, into)] of: String,
    #[prop(default = "button")] class: &'static str,
) -> impl IntoView {
    let subject = expect_context::<Subject>();
    let denied = subject.denied(edit.right());
    let label = format!("{title} {of}");
    view! {
        <button type="button" class=class aria-label=label disabled=move || denied.read().is_some() title=denied on:click=move |_| subject.propose(Proposal::new(title, edit.clone()))>
            {title}
        </button>
    }
    .into_any()
}

/// A form's submit button, with the reason beside it where the user may not.
pub fn submit_button(label: &'static str, right: Right) -> AnyView {
    let denied = expect_context::<Subject>().denied(right);
    view! {
        <button type="submit" class="button primary" disabled=move || denied.read().is_some()>{label}</button>
        <span class="muted">{denied}</span>
    }
    .into_any()
}

/// One part of the definition, as the user is changing it. It survives a reload, and a visit to another tab.
pub struct Form<T: 'static> {
    pub state: RwSignal<Editing<T>>,
    pub refusal: Refusal,
    subject: Subject,
    on_end: Callback<Result<Differences>>,
}

impl<T> Clone for Form<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Form<T> {}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static> Form<T> {
    pub fn new(name: &str, part: fn(&Definition) -> T, rebase: Rebase<T>) -> Self {
        let subject = expect_context::<Subject>();
        let state = Shelf::Tab.signal::<Editing<T>>(format!("{name}{}", subject.address.read_value().page()));
        let follow = move |state: &mut Editing<T>| {
            subject.definition.read_untracked().iter().for_each(|it| state.follow(&it.version, part(it), rebase))
        };
        state.update(follow);
        let standing = Memo::new(move |_| state.with(|it| (it.is_touched(), it.has_conflicted)));
        // Saving makes the form untouched before the new definition is here, and must not bring the old one back.
        let just_saved = StoredValue::new(None);
        Effect::new(move || {
            standing.get();
            if subject.definition.read().as_ref().map(|it| it.version.clone()) != just_saved.get_value() {
                just_saved.set_value(None);
                state.update(follow);
            }
        });
        let on_end = Callback::new(move |outcome: Result<Differences>| {
            state.update(|state| match outcome {
                Ok(_) => (just_saved.set_value(Some(state.version.clone())), state.base = state.typed.clone()).1,
                Err(error) => state.has_conflicted |= error.kind == ErrorKind::Conflict,
            });
        });
        Self { state, refusal: Refusal::default(), subject, on_end }
    }

    pub fn typed(self) -> Signal<T> {
        Signal::derive(move || self.state.read().typed.clone())
    }

    pub fn frame(self, title: &'static str, edit: fn(T) -> Edit, fields: AnyView) -> AnyView {
        let submit = move |event: leptos::ev::SubmitEvent| {
            event.prevent_default();
            let Editing { version, typed, .. } = self.state.get_untracked();
            self.subject.propose(Proposal {
                title,
                edit: edit(typed),
                version: Some(version),
                refusal: Some(self.refusal),
                on_end: Some(self.on_end),
            });
        };
        let discard = move |_| (self.state.update(|it| it.typed = it.base.clone()), self.refusal.0.set(None)).1;
        view! {
            <form class="stack" on:submit=submit>
                {fields}
                <Refused refusal=self.refusal />
                <div class="actions">
                    {submit_button("Review changes", Right::Edit)}
                    <button type="button" class="link" hidden=move || !self.state.read().is_touched() on:click=discard>"Discard changes"</button>
                </div>
            </form>
        }
        .into_any()
    }
}
