//! Go: `build.sh` compiles the function and the wrapper. A `bootstrap` program gets the same
//! wrapper.

use super::{Recipe, run, start, words};
use crate::images::{ALPINE, GOLANG};

fn compile(recipe: &Recipe) -> String {
    let source = recipe.source;
    let mut command = vec!["env".to_owned(), format!("FUNCBOARD_STYLE={}", source.style_word())];
    command.push(format!("FUNCBOARD_FOLDER={}", source.inner));
    if let Some(entry) = &source.entry {
        command.push(format!("HANDLER={entry}"));
    }
    command.extend(words("sh /funcboard/build.sh /out"));
    format!("COPY funcboard/ /funcboard/\n{}", run(&command))
}

pub fn dockerfile(recipe: &Recipe) -> String {
    let build = recipe.with_installs(&format!("{} AS build", recipe.image), &[]) + &compile(recipe);
    format!(
        "{build}\nFROM {}\nCOPY --from=build /out/ /\n{}",
        ALPINE.resolve(None, recipe.settings),
        start(&["/server"])
    )
}

pub fn bootstrap_dockerfile(recipe: &Recipe) -> String {
    let build =
        format!("FROM {} AS build\n{}\n", GOLANG.resolve(None, recipe.settings), compile(recipe));
    build
        + &recipe.with_installs(&recipe.image, &[])
        + "COPY --from=build /out/server /server\n"
        + &start(&["/server"])
}
