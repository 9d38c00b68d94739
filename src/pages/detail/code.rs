//! The Code tab, of a function that was pasted.

use funcboard_api::{Definition, Edit};
use leptos::prelude::*;

use super::{
    change::{DefinitionForm, Form},
    export::ExportCard,
};
use crate::{
    components::{Card, Editor},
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
        <ExportCard />
    }
}
