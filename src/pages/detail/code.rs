//! The Code tab: pasted code, the files that travel in the Service, or where the code is instead.

mod errors;
mod files;

use errors::error_marks;
use files::Files;
use funcboard_api::{Definition, Edit, Language};
use leptos::prelude::*;

use super::{
    Subject,
    change::{DefinitionForm, Form},
    export::ExportCard,
    save_key::save_on_key,
};
use crate::{
    components::{Card, Editor},
    model::{editing::keep_typed, links::is_web_address, syntax::Syntax},
};

const SAVE_TITLE: &str = "Save the code";
const SAVING_REMARK: &str = "Saving makes a new revision. The current one serves until it is ready.";

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Pasted(Language),
    Files,
    Image,
}

#[component]
pub fn CodeTab() -> impl IntoView {
    let definition = expect_context::<Subject>().definition.answer;
    let place = Memo::new(move |_| match definition.read().as_deref() {
        Some(Definition { pasted: Some(pasted), .. }) => Place::Pasted(pasted.language),
        Some(Definition { files, .. }) if !files.is_empty() => Place::Files,
        _ => Place::Image,
    });
    move || match place.get() {
        Place::Pasted(language) => view! { <PastedCode language /> }.into_any(),
        Place::Files => view! { <Files /> }.into_any(),
        Place::Image => view! { <InImage /> }.into_any(),
    }
}

#[component]
fn PastedCode(language: Language) -> impl IntoView {
    let code =
        |definition: &Definition| definition.pasted.as_ref().map(|pasted| pasted.code.clone()).unwrap_or_default();
    let form = Form::new("code", code, keep_typed);
    let save_hint = save_on_key(form, SAVE_TITLE, Edit::Code);
    let marks = error_marks(language.file_name().to_owned(), code);
    view! {
        <Card title="Code" remark=SAVING_REMARK>
            <DefinitionForm form title=SAVE_TITLE edit=Edit::Code>
                <Editor
                    label="Code"
                    syntax=Syntax::of_language(language)
                    value=form.typed()
                    on_input=move |text| form.state.write().typed = text
                    marks
                    save_hint
                />
            </DefinitionForm>
        </Card>
        <ExportCard />
    }
}

#[component]
fn InImage() -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let images = move || detail.read().function.images.join(", ");
    let url = Memo::new(move |_| detail.read().source.as_ref()?.url.clone().filter(|url| is_web_address(url)));
    let link = |url: String| {
        view! {
            <a href=url target="_blank" rel="noreferrer">
                "Open the source in the repository"
            </a>
        }
    };
    view! {
        <Card title="Code">
            <p>"This function's code is not in its Service, so it cannot be shown here."</p>
            <p class="muted">"It runs the image " <code>{images}</code></p>
            {move || url.get().map(link)}
        </Card>
    }
}
