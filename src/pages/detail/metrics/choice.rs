//! The range of a function's charts. It is in the address, and the browser tab keeps it for links that name none.

use funcboard_api::{Range, Session};
use leptos::prelude::*;

use crate::{
    client::{
        address::{AddressBar, href, use_address_bar, use_query},
        storage::Shelf,
    },
    pages::detail::Subject,
    reactive::effect,
};

#[derive(Clone, Copy)]
pub struct ChartChoice {
    pub range: Memo<Range>,
    pub by_revision: Memo<bool>,
    subject: Subject,
    address_bar: AddressBar,
}

impl ChartChoice {
    pub fn follow(subject: Subject) -> Self {
        let default_range = expect_context::<Session>().default_range;
        let query = use_query();
        let key = StoredValue::new(subject.storage_key("charts"));
        let kept = move || Shelf::Tab.load::<(Range, bool)>(&key.read_value());
        let in_address = Memo::new(move |_| {
            let query = query.read();
            let range = Range::ALL.into_iter().find(|range| query.get_str("range") == Some(range.code()));
            let by_revision = query.get_str("by") == Some("revision");
            if range.is_none() && !by_revision {
                return None;
            }
            Some((range.unwrap_or(default_range), by_revision))
        });
        let chosen = Memo::new(move |_| in_address.get().or_else(kept).unwrap_or((default_range, false)));
        let choice = Self {
            range: Memo::new(move |_| chosen.get().0),
            by_revision: Memo::new(move |_| chosen.get().1),
            subject,
            address_bar: use_address_bar(),
        };
        effect(move || match (in_address.get(), kept()) {
            (Some(chosen), _) => Shelf::Tab.save(&key.read_value(), &chosen),
            // The router must first finish the step that led here, or Back would skip the page before it.
            (None, Some((range, by_revision))) => request_animation_frame(move || {
                if choice.is_at_bare_address() {
                    choice.show(range, by_revision);
                }
            }),
            (None, None) => {}
        });
        choice
    }

    pub fn show(self, range: Range, by_revision: bool) {
        self.address_bar.replace(&self.subject.address.read_value().charts(range, by_revision));
    }

    fn is_at_bare_address(self) -> bool {
        // The charts may have left the page since.
        if self.range.try_get_untracked().is_none() {
            return false;
        }
        let bare = href(&self.subject.address.read_value().page());
        window().location().href().is_ok_and(|url| url.ends_with(&bare))
    }
}
