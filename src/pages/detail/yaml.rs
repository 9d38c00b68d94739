//! The YAML tab.

use funcboard_api::Edit;
use leptos::prelude::*;

use super::{
    change::{DefinitionForm, Form},
    save_key::save_on_key,
};
use crate::{
    components::{Card, CopyButton, Editor},
    model::{editor::marks::Marks, merge::merge_yaml, syntax::Syntax},
};

const SAVE_TITLE: &str = "Save the YAML";

#[component]
pub fn YamlTab() -> impl IntoView {
    let form = Form::new("yaml", |definition| definition.yaml.clone(), merge_yaml);
    let save_hint = save_on_key(form, SAVE_TITLE, Edit::Yaml);
    let marks = Memo::new(move |_| match &*form.refusal.0.read() {
        Some(error) => Marks::of_refused_yaml(form.sent.get_value(), error),
        None => Marks::default(),
    });
    view! {
        <Card
            title="YAML"
            remark="The Service without its status. The cluster checks it before it is saved."
            tools=move || view! { <CopyButton label="Copy the YAML" text=form.typed() /> }
        >
            <DefinitionForm form title=SAVE_TITLE edit=Edit::Yaml>
                <Editor
                    label="YAML"
                    syntax=Syntax::Yaml
                    value=form.typed()
                    on_input=move |text| form.state.write().typed = text
                    marks
                    save_hint
                />
            </DefinitionForm>
        </Card>
    }
}
