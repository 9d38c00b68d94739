//! The commands that need no cluster.

use std::path::{Path, PathBuf};

use funcboard_tests::{assert_contains, gateway::Home};

fn home_with_a_misspelt_key() -> Home {
    let home = Home::empty();
    home.write("serverless.yaml", "service: shop\nfunctions:\n  a:\n    imgae: nginx\n");
    home
}

#[tokio::test]
async fn validate_suggests_init_where_there_is_no_file() {
    let home = Home::empty();
    assert_contains(home.run(&["validate"]).await.failure(), "funcboard init");
}

#[tokio::test]
async fn validate_shows_a_mistake_in_its_place_with_the_fix() {
    let home = home_with_a_misspelt_key();
    let expected = "\
error: serverless.yaml:4:5: There is no key imgae in a.
  4 |     imgae: nginx
    |     ^
  Did you mean image?
";
    assert_contains(home.run(&["validate"]).await.failure(), expected);
}

#[tokio::test]
async fn render_prints_nothing_for_a_file_with_a_mistake() {
    let home = home_with_a_misspelt_key();
    assert_eq!(home.run(&["render"]).await.stdout, "");
}

#[tokio::test]
async fn a_file_over_the_size_limit_is_refused() {
    let home = Home::empty();
    home.write("big.yml", "#".repeat(6 * 1024 * 1024));
    assert_contains(home.run(&["validate", "-f", "big.yml"]).await.failure(), "5 MiB");
}

#[tokio::test]
async fn init_keeps_a_pipeline_that_exists() {
    let home = Home::empty();
    let pipeline = home.write("shop/.gitlab-ci.yml", "mine");
    home.run(&["init", "shop"]).await.success();
    assert_eq!(std::fs::read_to_string(pipeline).unwrap(), "mine");
}

#[tokio::test]
async fn init_refuses_a_folder_that_it_has_filled_before() {
    let home = Home::empty();
    home.run(&["init", "shop"]).await.success();
    assert_contains(home.run(&["init", "shop"]).await.failure(), "already exists");
}

#[tokio::test]
async fn what_init_writes_renders_to_a_valid_manifest() {
    let home = Home::empty();
    home.run(&["init", "shop"]).await.success();
    let rendered =
        home.run(&["render", "-f", "shop", "--registry", "r.invalid/team"]).await.success().stdout;
    assert_contains(&rendered, "FUNCBOARD_FILE_1");
    home.write("rendered.yaml", rendered);
    home.run(&["validate", "-f", "rendered.yaml"]).await.success();
}

/// Lists a folder of Funcboard's own repository.
fn paths_in(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn every_example_in_the_repository_is_valid() {
    let home = Home::empty();
    for example in paths_in("examples") {
        let example = example.to_str().unwrap();
        let validated = home.run(&["validate", "-f", example]).await.success();
        assert_eq!(validated.stderr, "", "{example}");
    }
}

/// A block in the manual that begins with `service:` is a whole `serverless.yml`.
#[tokio::test]
async fn every_example_in_the_manual_is_valid() {
    let home = Home::empty();
    let pages = paths_in("docs");
    let manual: String =
        pages.iter().filter_map(|page| std::fs::read_to_string(page).ok()).collect();
    let blocks: Vec<_> = manual
        .split("```yaml\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .filter(|block| block.starts_with("service:"))
        .collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        home.write("serverless.yml", block);
        assert_eq!(home.run(&["render"]).await.success().stderr, "", "{block}");
    }
}
