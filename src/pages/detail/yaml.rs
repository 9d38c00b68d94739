//! The YAML tab.

use funcboard_api::Edit;
use leptos::prelude::*;

use super::change::{DefinitionForm, Form};
use crate::{
    components::{Card, CopyButton, Editor},
    model::editing::keep_typed,
};

#[component]
pub fn YamlTab() -> impl IntoView {
    let form = Form::new("yaml", |definition| definition.yaml.clone(), keep_typed);
    view! {
        <Card
            title="YAML"
            remark="Without its status. The server checks an edit before you confirm it."
            tools=move || view! { <CopyButton label="Copy the YAML" text=form.typed() /> }
        >
            <DefinitionForm form title="Save the YAML" edit=Edit::Yaml>
                <Editor label="YAML" value=form.typed() on_input=move |text| form.state.write().typed = text />
            </DefinitionForm>
        </Card>
    }
}
