//! The tabs that edit a text: the Service's YAML, and pasted code.

use funcboard_api::Edit;
use leptos::prelude::*;

use super::{Subject, change::Form};
use crate::{
    client::browser::download,
    components::{Card, CopyButton, Editor},
    model::editing::keep_typed,
};

fn editor(form: Form<String>, label: &'static str, title: &'static str, edit: fn(String) -> Edit) -> AnyView {
    form.frame(
        title,
        edit,
        view! { <Editor label value=form.typed() on_input=move |text| form.state.write().typed = text /> }.into_any(),
    )
}

#[component]
pub fn YamlTab() -> impl IntoView {
    let form = Form::new("yaml", |it| it.yaml.clone(), keep_typed);
    view! {
        <section class="card" aria-label="YAML">
            <header>
                <h2>"YAML"</h2>
                <span class="muted grow">"Without its status. The server checks an edit before you confirm it."</span>
                <CopyButton label="Copy the YAML" text=form.typed() />
            </header>
            <div class="body">{editor(form, "YAML", "Save the YAML", Edit::Yaml)}</div>
        </section>
    }
}

#[component]
pub fn CodeTab() -> impl IntoView {
    let subject = expect_context::<Subject>();
    let form = Form::new("code", |it| it.pasted.as_ref().map(|it| it.code.clone()).unwrap_or_default(), keep_typed);
    let pasted = Memo::new(move |_| subject.definition.read().as_ref()?.pasted.clone());
    let export = move || {
        let (pasted, name) = (pasted.get()?, subject.address.read_value().key.name().to_owned());
        let file_name = pasted.language.file_name();
        Some(view! {
            <p>
                <button type="button" class="link" on:click=move |_| _ = download(file_name, pasted.file.as_bytes())>{format!("Download {file_name}")}</button>
                " into " <code>{format!("functions/{name}/")}</code> ", and add this to " <code>"serverless.yml"</code>
                ". Its deploy makes a function of its own, so delete this one afterwards."
            </p>
            <pre tabindex="0">{pasted.entry.clone()}</pre>
            <CopyButton label="Copy the entry" text=pasted.entry />
        })
    };
    view! {
        <Card title="Code" remark="Saving makes a new revision. Until that is ready, the present one serves.">{editor(form, "Code", "Save the code", Edit::Code)}</Card>
        <Card title="Export" remark="Move the function into the repository.">{export}</Card>
    }
}
