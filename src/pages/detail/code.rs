//! The Code tab, of a function that was pasted.

use funcboard_api::{Definition, Edit};
use leptos::prelude::*;

use super::{
    Subject,
    change::{DefinitionForm, Form},
};
use crate::{
    client::export::download,
    components::{Card, CopyButton, Editor},
    model::editing::keep_typed,
};

#[component]
pub fn CodeTab() -> impl IntoView {
    let code =
        |definition: &Definition| definition.pasted.as_ref().map(|pasted| pasted.code.clone()).unwrap_or_default();
    let form = Form::new("code", code, keep_typed);
    view! {
        <Card title="Code" remark="Saving makes a new revision. Until that is ready, the present one serves.">
            <DefinitionForm form title="Save the code" edit=Edit::Code>
                <Editor label="Code" value=form.typed() on_input=move |text| form.state.write().typed = text />
            </DefinitionForm>
        </Card>
        <Card title="Export" remark="Move the function into the repository.">
            <Export />
        </Card>
    }
}

#[component]
fn Export() -> impl IntoView {
    let subject = expect_context::<Subject>();
    let pasted = Memo::new(move |_| subject.definition.answer.read().as_ref()?.pasted.clone());
    move || {
        let pasted = pasted.get()?;
        let file_name = pasted.language.file_name();
        let save = move |_| _ = download(file_name, pasted.file.as_bytes());
        Some(view! {
            <p>
                <button type="button" class="link" on:click=save>
                    {format!("Download {file_name}")}
                </button>
                " into "
                <code>{format!("functions/{}/", subject.name())}</code>
                ", and add this to "
                <code>"serverless.yml"</code>
                ". Its deploy makes a function of its own, so delete this one afterwards."
            </p>
            <pre tabindex="0">{pasted.entry.clone()}</pre>
            <CopyButton label="Copy the entry" text=pasted.entry />
        })
    }
}
