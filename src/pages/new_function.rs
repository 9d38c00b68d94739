//! Makes a function from pasted code, an image or a Git address, and goes on to its page.

use funcboard_api::{Language, Result, Session};
use leptos::{prelude::*, task::spawn_local};

use super::LiveList;
use crate::{
    client::{browser::use_address_bar, http, storage::Shelf},
    components::{Card, Crumb, Editor, Field, Notice, Page, Refusal, Refused, Segments, Select, Tone, Variables},
    model::{
        links::Address,
        new_function::{LANGUAGES, NewDraft, SOURCES},
    },
};

const KEPT_AS: &str = "new-function";

#[component]
pub fn NewFunctionPage() -> impl IntoView {
    let (session, list, address_bar) = (expect_context::<Session>(), expect_context::<LiveList>(), use_address_bar());
    list.want();
    let (draft, refusal, is_busy) =
        (Shelf::Tab.signal::<NewDraft>(KEPT_AS.into()), Refusal::default(), RwSignal::new(false));
    let environments: Vec<_> = session.environments.iter().map(|name| (name.clone(), name.clone())).collect();
    let names = session.environments.clone();
    let environment = Memo::new(move |_| {
        names.iter().find(|name| **name == draft.read().environment).or(names.first()).cloned().unwrap_or_default()
    });
    let denied = Memo::new(move |_| session.why_not_change(&environment.read()));
    let usual_namespace = Memo::new(move |_| list.usual_namespace(&environment.read()));
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let (request, environment) =
            (draft.read_untracked().request(&usual_namespace.read_untracked()), environment.get_untracked());
        let create = async move {
            let (key, new) = request?;
            let address = Address { environment, key };
            http::post::<()>(&address.api("create"), &new, None).await.map(|()| address)
        };
        if !is_busy.try_update(|it| std::mem::replace(it, true)).unwrap_or(true) {
            spawn_local(async move {
                let outcome: Result<Address> = create.await;
                if let (Ok(address), None) = (&outcome, is_busy.try_set(false)) {
                    Shelf::Tab.save(KEPT_AS, &NewDraft::default());
                    address_bar.run((address.page(), false));
                    window().scroll_to_with_x_and_y(0.0, 0.0);
                }
                refusal.0.try_set(outcome.err());
            });
        }
    };
    let field = move |label, example, part: fn(&mut NewDraft) -> &mut String| {
        let value = Signal::derive(move || part(&mut draft.get()).clone());
        view! { <Field label example refusal value on_input=move |text| *part(&mut draft.write()) = text /> }
    };
    let source = Memo::new(move |_| draft.read().source);
    let material = move || {
        match source.get() {
        0 => view! {
            <Segments label="Runtime" choices=LANGUAGES.into() chosen=Signal::derive(move || draft.read().language) on_choose=move |index| draft.write().language = index />
            <Editor
                label="Code"
                value=Signal::derive(move || draft.read().code())
                on_input=move |text| draft.update(|it| it.code.get_mut(it.language).into_iter().for_each(|code| code.clone_from(&text)))
            />
            <p class="muted">{move || match draft.read().language() {
                Language::Go => "Write the imports and func process, with no package line. Go compiles at each start, so one pod is always kept running and no request waits for that.",
                _ => "It runs on the official language image, with no build. For dependencies, or over 64 KiB, use serverless.yml.",
            }}</p>
        }
        .into_any(),
        1 => field("Image", "registry.example.com/acme/hello:1.0", |it| &mut it.image).into_any(),
        _ => view! {
            <p class="muted">"kaniko builds the repository's Dockerfile in the cluster, and pushes the image."</p>
            <div class="fields">
                {field("Git address", "https://gitlab.com/acme/hello.git", |it| &mut it.git.url)}
                {field("Branch or commit", "the default branch", |it| &mut it.git.revision)}
                {field("Folder", "the root", |it| &mut it.git.directory)}
                {field("Registry", "registry.example.com/acme", |it| &mut it.git.registry)}
                {field("Registry Secret", "none", |it| &mut it.git.secret)}
            </div>
        }
        .into_any(),
    }
    };
    let namespace = Signal::derive(move || {
        Some(draft.get().namespace).filter(|it| !it.is_empty()).unwrap_or_else(|| usual_namespace.get())
    });
    view! {
        <Page crumbs=vec![Crumb("New function".into(), "/new".into())]>
            <h1>"New function"</h1>
            <form class="stack narrow" on:submit=submit>
                <Card title="Function">
                    <div class="fields">
                        {field("Name", "hello", |it| &mut it.name)}
                        <label class="field">
                            <span>"Environment"</span>
                            <Select label="Environment" options=environments value=environment on_choose=move |name| draft.update(|it| (it.environment, it.namespace) = (name, String::new())) />
                        </label>
                        // A space stands for a field that was emptied, which would otherwise fill itself in again.
                        <Field label="Namespace" refusal value=Signal::derive(move || namespace.get().trim().to_owned()) on_input=move |text: String| draft.write().namespace = text + " " />
                    </div>
                    {field("Description", "", |it| &mut it.description)}
                    <Variables rows=Signal::derive(move || draft.read().variables.clone()) on_change=move |rows| draft.write().variables = rows refusal />
                </Card>
                <Card title="Source">
                    <Segments label="Source" choices=SOURCES.into() chosen=source on_choose=move |index| draft.write().source = index />
                    {material}
                </Card>
                <Refused refusal />
                {move || denied.get().map(|why| view! { <Notice tone=Tone::Neutral>{why}</Notice> })}
                <div class="actions">
                    <button type="submit" class="button primary" disabled=move || denied.read().is_some() aria-disabled=move || is_busy.get().then_some("true")>"Deploy"</button>
                </div>
            </form>
        </Page>
    }
}
