//! The Settings tab.

use funcboard_api::{Differences, Edit, Result, Right, Setting};
use leptos::prelude::*;

use super::{
    Subject,
    change::{Action, Form, Proposal, submit_button},
    triggers::{TriggerFields, trigger_list},
};
use crate::{
    components::{Card, Check, Field, Refusal, Refused, Variables},
    model::{editing::rebase_settings, trigger_form::TriggerType},
};

#[component]
pub fn SettingsTab() -> impl IntoView {
    let denied = expect_context::<Subject>().denied(Right::Delete);
    view! {
        <div class="beside">
            <Card title="Settings" remark="An empty field is the cluster's default."><SettingsForm /></Card>
            <div class="stack">
                <Card title="Secret value" remark="It is never shown again."><SecretForm /></Card>
                <Card title="Custom domains">{trigger_list(Some("DomainMapping"))}<TriggerFields kind=TriggerType::Domain /></Card>
                <Card title="Redeploy or delete">
                    <div class="actions">
                        <Action title="Redeploy" edit=Edit::Redeploy />
                        <Action title="Delete function" edit=Edit::Delete class="button danger" />
                    </div>
                    <p class="muted">"Redeploying makes a revision from the same settings, with its image's tag resolved afresh. " {denied}</p>
                </Card>
            </div>
        </div>
    }
}

#[component]
fn SettingsForm() -> impl IntoView {
    let form = Form::new("settings", |it| it.settings.clone(), rebase_settings);
    let value = move |setting| {
        Signal::derive(move || form.state.read().typed.values.get(&setting).cloned().unwrap_or_default())
    };
    let set = move |setting, text: String| drop(form.state.write().typed.values.insert(setting, text));
    let field = move |setting: Setting| view! { <Field label=setting.label() refusal=form.refusal value=value(setting) on_input=move |text| set(setting, text) /> };
    let visibility = value(Setting::Visibility);
    let fields = view! {
        {[Setting::Description, Setting::Image].map(field)}
        <Check
            label="Cluster-local: reachable only from inside the cluster"
            value=Signal::derive(move || !visibility.read().is_empty())
            on_change=move |is_private| set(Setting::Visibility, if is_private { "cluster-local" } else { "" }.into())
        />
        <div class="fields">{Setting::ALL.into_iter().skip(3).map(field).collect_view()}</div>
        <Variables
            rows=Signal::derive(move || form.state.read().typed.variables.clone().unwrap_or_default())
            on_change=move |rows| form.state.write().typed.variables = Some(rows)
            refusal=form.refusal
        />
    };
    form.frame("Save the settings", Edit::Settings, fields.into_any())
}

/// Unlike the other forms, this one is not kept in the browser.
#[component]
fn SecretForm() -> impl IntoView {
    let (subject, refusal) = (expect_context::<Subject>(), Refusal::default());
    let [name, key, value] =
        [subject.address.read_value().key.name(), "", ""].map(|text| RwSignal::new(text.to_owned()));
    let on_end =
        Some(Callback::new(move |outcome: Result<Differences>| outcome.iter().for_each(|_| value.set(String::new()))));
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let edit = Edit::Secret {
            name: name.get_untracked().trim().into(),
            key: key.get_untracked().trim().into(),
            value: value.get_untracked(),
        };
        subject.propose(Proposal { refusal: Some(refusal), on_end, ..Proposal::new("Set the secret value", edit) });
    };
    view! {
        <form class="stack" on:submit=submit>
            <div class="fields">
                <Field label="Secret" refusal value=name on_input=move |text| name.set(text) />
                <Field label="Key" example="API_KEY" refusal value=key on_input=move |text| key.set(text) />
            </div>
            <Field label="Secret value" is_secret=true refusal value on_input=move |text| value.set(text) />
            <Refused refusal />
            <div class="actions">{submit_button("Review secret", Right::WriteSecret)}</div>
        </form>
    }
}
