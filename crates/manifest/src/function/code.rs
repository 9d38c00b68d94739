//! What a function is made from.

use super::Reading;
use crate::{
    Code, GitSource, Location, Runtime,
    report::{Report, suggestion},
    runtime::is_python_2,
    source::{Found, find, names_in},
};

const BUILD_ARGUMENTS: [&str; 3] = ["DIRECTORY", "HANDLER", "DOCKERFILE"];

impl Reading<'_> {
    /// A ready image, or code.
    pub(super) fn code(&self, report: &mut Report) -> (Option<String>, Option<Code>) {
        let entry = self.entry;
        let (written, at) =
            (entry.source.as_deref().or(entry.handler.as_deref()), self.first_written(&[&["source"], &["handler"]]));
        if let Some(image) = &entry.image {
            if written.is_some() || entry.runtime.is_some() {
                report.error(
                    self.at(&["image"]),
                    "A function has an image, or a source and a runtime, but not both.",
                    "Remove one of them.",
                );
            }
            return (Some(image.trim().to_owned()), None);
        }
        let source = written.map_or_else(|| format!("./functions/{}", self.key), |source| source.trim().to_owned());
        let [directory, handler, dockerfile] = self.build_arguments(report);
        let named_runtime =
            entry.runtime.as_deref().or(self.file.provider.runtime.as_deref()).filter(|name| !name.trim().is_empty());
        let mut runtime = named_runtime.and_then(|name| self.runtime(name, report));
        // Beside a source, gitlabktl's handler names the function.
        let mut entry_hint = entry.source.as_ref().and(entry.handler.clone());

        let location = match GitSource::parse(&source, entry.revision.as_deref(), directory) {
            Some(Ok(git)) => Location::Git(git),
            Some(Err(error)) => {
                report.refusal(at, error);
                return (None, None);
            }
            None => match find(self.folder, &source, directory, named_runtime.is_some()) {
                Found::Image => {
                    if !source.contains([':', '.']) {
                        let message = format!(
                            "There is no folder {source}, so it is taken as the image of that name on Docker Hub."
                        );
                        report.warning(at, message, "If an image is meant, write image: in place of source:.");
                    }
                    return (Some(source), None);
                }
                Found::Missing(folder) => {
                    if self.needs_sources {
                        let neighbours = names_in(folder.parent().unwrap_or(self.folder));
                        let close = suggestion(
                            &folder.file_name().unwrap_or_default().to_string_lossy(),
                            neighbours.iter().map(String::as_str),
                        );
                        let shown = folder.strip_prefix(self.folder).unwrap_or(&folder).display();
                        report.error(
                            at,
                            format!("The source {shown} does not exist."),
                            close.unwrap_or("Paths start at the folder of this file.".into()),
                        );
                    }
                    Location::Folder(folder)
                }
                Found::Folder(folder, file) => {
                    if named_runtime.is_none() {
                        let names = file
                            .iter()
                            .chain(dockerfile.map(|_| "Dockerfile".to_owned()).as_ref())
                            .cloned()
                            .collect::<Vec<_>>();
                        let told = Runtime::of_files(&names).or_else(|_| Runtime::of_files(&names_in(&folder)));
                        runtime = told
                            .map_err(|error| report.error(at, format!("{source}: {}", error.message), error.next_step))
                            .ok();
                    }
                    let recipe = dockerfile.unwrap_or("Dockerfile");
                    if self.needs_sources && runtime == Some(Runtime::Dockerfile) && !folder.join(recipe).is_file() {
                        report.error(
                            at,
                            format!("The source {source} has no {recipe}."),
                            "Add it, or name it with the build argument DOCKERFILE.",
                        );
                    }
                    entry_hint = file.or(entry_hint);
                    Location::Folder(folder)
                }
            },
        };
        let entry = if runtime.is_none_or(|it| it == Runtime::Dockerfile) {
            dockerfile.or(handler.filter(|_| runtime.is_none()))
        } else {
            handler
        };
        (None, Some(Code { runtime, location, entry: entry.map(str::to_owned), entry_hint }))
    }

    fn runtime(&self, name: &str, report: &mut Report) -> Option<Runtime> {
        let at = self.first_written(&[&["runtime"]]);
        if is_python_2(name) {
            report.warning(
                at,
                "This runtime was Python 2; the function will run on Python 3.",
                "Check that its code does, or use a Dockerfile.",
            );
        }
        Runtime::recognise(name).map_err(|error| report.refusal(at, error)).ok()
    }

    /// In the order of [`BUILD_ARGUMENTS`].
    fn build_arguments(&self, report: &mut Report) -> [Option<&str>; 3] {
        let pairs = self.pairs("buildargs", &self.entry.buildargs, report);
        for (key, _) in pairs.iter().filter(|(key, _)| !BUILD_ARGUMENTS.contains(key)) {
            let next_step =
                suggestion(key, BUILD_ARGUMENTS).unwrap_or("Only DIRECTORY, HANDLER and DOCKERFILE are read.".into());
            report.warning(self.at(&["buildargs"]), format!("The build argument {key} is ignored."), next_step);
        }
        BUILD_ARGUMENTS.map(|wanted| {
            pairs.iter().rfind(|(key, value)| *key == wanted && !value.is_empty()).map(|(_, value)| *value)
        })
    }
}
