//! A few browsers that the journeys take turns with, since starting one costs more than anything
//! else that they do.

use std::{cell::RefCell, ops::Deref};

use funcboard_tests::{browser::Browser, gateway::Gateway};
use tokio::sync::{Semaphore, SemaphorePermit};

const MAX_BROWSERS: usize = 3;

pub struct Browsers {
    /// A journey holds one permit for each browser that it uses.
    permits: Semaphore,
    idle: RefCell<Vec<Browser>>,
}

/// A browser, for as long as a journey holds it.
pub struct Page<'a> {
    browser: Option<Browser>,
    browsers: &'a Browsers,
    _permit: SemaphorePermit<'a>,
}

impl Browsers {
    pub fn new() -> Self {
        Self { permits: Semaphore::new(MAX_BROWSERS), idle: RefCell::default() }
    }

    /// Each gateway has a port of its own, so no journey sees what another left in the browser's
    /// storage.
    pub async fn open(&self, gateway: &Gateway, page: &str) -> Page<'_> {
        let permit = self.permits.acquire().await.unwrap();
        let idle = self.idle.borrow_mut().pop();
        let browser = match idle {
            Some(browser) => browser,
            None => Browser::start().await,
        };
        // The last page has been complaining that its gateway is gone. Reading the console empties
        // it.
        browser.go("about:blank").await;
        browser.driver.browser_log().await.unwrap();
        browser.go(&format!("{}{page}#token={}", gateway.address, gateway.token)).await;
        Page { browser: Some(browser), browsers: self, _permit: permit }
    }
}

impl Deref for Page<'_> {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        self.browser.as_ref().expect("it is taken only when the page is dropped")
    }
}

impl Drop for Page<'_> {
    fn drop(&mut self) {
        // A journey that fails may leave its browser in any state.
        if std::thread::panicking() {
            return;
        }
        if let Some(browser) = self.browser.take() {
            self.browsers.idle.borrow_mut().push(browser);
        }
    }
}
