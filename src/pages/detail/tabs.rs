//! The tabs of a function that exists.

use funcboard_api::{Edit, Environment, is_pinned};
use leptos::prelude::*;

use super::{
    Subject,
    board::DeployBoard,
    change::{Action, ReviewDialog},
    diagnosis::Diagnosis,
    heading::Heading,
    invoke::TestPanel,
    logs::Logs,
    metrics::MetricsPanel,
    revisions::RevisionsTab,
    settings::SettingsTab,
    texts::{CodeTab, YamlTab},
    triggers::TriggersTab,
};
use crate::{
    client::browser::use_query,
    components::{EnvironmentProblem, Notice, Tabs, Tone, loading},
};

const TABS: [&str; 7] = ["Overview", "Code", "Revisions", "Logs", "Triggers", "Settings", "YAML"];

#[component]
pub fn FunctionTabs(environment: RwSignal<Environment>, definition_problem: AnyView) -> impl IntoView {
    let (subject, query) = (expect_context::<Subject>(), use_query());
    let chosen = Memo::new(move |_| {
        TABS.into_iter().find(|tab| query.read().get_str("tab") == Some(&tab.to_lowercase())).unwrap_or(TABS[0])
    });
    let (is_loaded, is_malformed) = (
        Memo::new(move |_| subject.definition.read().is_some()),
        Memo::new(move |_| subject.detail.read().function.malformed),
    );
    let tabs = Signal::derive(move || {
        let (address, has_code) =
            (subject.address.read_value(), subject.definition.read().as_ref().is_some_and(|it| it.pasted.is_some()));
        let page = |tab: &str| if tab == TABS[0] { address.page() } else { address.tab(&tab.to_lowercase()) };
        TABS.into_iter().filter(|tab| *tab != "Code" || has_code).map(|tab| (tab, page(tab))).collect::<Vec<_>>()
    });
    let body = move || match chosen.get() {
        "Overview" if is_malformed.get() => Diagnosis().into_any(),
        "Overview" => view! {
            <div class="overview">
                <div class="state"><Diagnosis /><DeployBoard /></div>
                <TestPanel />
                <MetricsPanel />
            </div>
        }
        .into_any(),
        "Logs" => view! { <div class="beside"><Logs /><TestPanel /></div> }.into_any(),
        "Revisions" => RevisionsTab().into_any(),
        "Triggers" => TriggersTab().into_any(),
        _ if !is_loaded.get() => loading("the definition"),
        "Code" => view! { <div class="beside"><div class="stack"><Diagnosis /><CodeTab /></div><TestPanel /></div> }
            .into_any(),
        "Settings" => SettingsTab().into_any(),
        _ => YamlTab().into_any(),
    };
    let is_pinned = Memo::new(move |_| subject.definition.read().as_ref().is_some_and(|it| is_pinned(&it.traffic)));
    let pinned = move || {
        is_pinned.get().then(|| view! {
            <Notice tone=Tone::Info>
                <p>"Traffic is pinned, so new revisions get none. " <Action title="Follow latest" edit=Edit::FollowLatest class="link" /></p>
            </Notice>
        })
    };
    let owner = Memo::new(move |_| {
        subject
            .detail
            .read()
            .source
            .as_ref()
            .map(|it| it.owner.clone())
            .filter(|_| ["Settings", "YAML"].contains(&chosen.get()))
    });
    let owned = move || {
        owner.get().map(|owner| view! { <Notice tone=Tone::Neutral>{format!("This function is defined in {owner}. Its next deploy will undo an edit made here.")}</Notice> })
    };
    let done = move || {
        let title = subject.changer.last_done.get()?;
        Some(format!(
            "{title}: {}",
            if subject.detail.read().function.rolling_out { "saved. Knative is rolling it out…" } else { "done." }
        ))
    };
    Effect::watch(move || chosen.get(), move |_, _, _| subject.changer.last_done.set(None), false);
    view! {
        <Heading />
        <div class="tab-bar"><Tabs label="Function" tabs chosen /><p class="muted" role="status">{done}</p></div>
        <EnvironmentProblem environment />
        <div class="aside-problem" hidden=move || ["Overview", "Logs"].contains(&chosen.get())>{definition_problem}</div>
        {pinned}
        {owned}
        {body}
        <ReviewDialog />
    }
}
