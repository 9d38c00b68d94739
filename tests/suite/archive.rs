//! The release archive, unpacked away from the checkout.

use funcboard_tests::{browser::Browser, gateway::Home};

/// Checks the archive against its checksum, and unpacks it into a new home.
async fn unpacked() -> Home {
    let archive =
        std::env::var("FUNCBOARD_TEST_ARCHIVE").expect("cargo xtask test packs the archive");
    let home = Home::empty();
    let script = r#"cp "$0" "$0.sha256" . && sha256sum --check ./*.sha256 && tar -xzf ./*.tar.gz --strip-components=1"#;
    home.run_program("sh", &["-c", script, &archive]).await.success();
    home
}

/// Unpacking is slow, so the notices and the binary are checked in one test.
#[tokio::test]
async fn a_user_can_start_from_the_archive_alone() {
    let home = unpacked().await;
    let notices = home.run_program("cat", &["LICENSE", "THIRD-PARTY.txt"]).await.success().stdout;
    for part in ["Apache License", "\naxum-", "Permission is hereby granted"] {
        assert!(notices.contains(part), "the notices lack {part:?}");
    }

    let program = home.path().join("funcboard");
    let gateway =
        home.serve_with(&program, &["--local", "--no-open", "--listen", "127.0.0.1:0"]).await;
    let browser = Browser::open(&gateway, "/").await;
    browser.click("link", "shop-echo").await;
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", ["200 OK", "shop-echo-00001"]).await;
    browser.assert_console_is_clean().await;
}
