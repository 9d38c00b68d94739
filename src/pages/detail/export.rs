//! The card that moves a pasted function into a repository.

use leptos::prelude::*;

use super::Subject;
use crate::{
    client::export::download,
    components::{Card, CopyButton},
};

#[component]
pub fn ExportCard() -> impl IntoView {
    view! {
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
