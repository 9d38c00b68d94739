//! The images that functions and builds start from, as the settings replace or mirror them.

use funcboard_manifest::{BuildSettings, Version};

pub struct Image {
    /// Its key under `provider.build.images`.
    pub name: &'static str,
    pub repository: &'static str,
    pub version: &'static str,
    /// What stands before the version in its tag.
    pub prefix: &'static str,
    /// What follows the version in its tag.
    pub variant: &'static str,
}

/// What a compiled function runs on. It has a shell and the CA certificates.
pub const ALPINE: Image = Image::official("alpine", "docker.io/library/alpine", "3.22", "");
pub const DEBIAN: Image =
    Image::official("debian", "docker.io/library/debian", "bookworm", "-slim");
pub const GOLANG: Image = Image::official("go", "docker.io/library/golang", "1.26", "-alpine");
pub const JAVA: Image = Image::official("java", "docker.io/library/eclipse-temurin", "21", "-jre");
/// Its version is that of its JDK.
pub const MAVEN: Image = Image {
    prefix: "3-eclipse-temurin-",
    ..Image::official("maven", "docker.io/library/maven", "21", "")
};
pub const KANIKO: Image =
    Image::official("kaniko", "ghcr.io/osscontainertools/kaniko", "v1.28.3", "");

impl Image {
    pub const fn official(
        name: &'static str,
        repository: &'static str,
        version: &'static str,
        variant: &'static str,
    ) -> Self {
        Self { name, repository, version, prefix: "", variant }
    }

    /// Gives the image's full name. A replacement whose key names no version applies only to the
    /// default version.
    pub fn resolve(&self, version: Option<Version>, settings: &BuildSettings) -> String {
        let Self { name, repository, prefix, variant, .. } = self;
        let version = match version {
            Some(version) => version.to_string(),
            None => self.version.to_owned(),
        };
        if let Some(replacement) = settings.images.get(&format!("{name}@{version}")) {
            return replacement.clone();
        }
        if version == self.version
            && let Some(replacement) = settings.images.get(*name)
        {
            return replacement.clone();
        }
        let tag = format!("{prefix}{version}{variant}");
        if let Some(mirror) = &settings.mirror
            && let Some(path) = repository.strip_prefix("docker.io/")
        {
            return format!("{}/{path}:{tag}", mirror.trim_end_matches('/'));
        }
        format!("{repository}:{tag}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_replaced_for_its_own_version_and_otherwise_mirrored() {
        let node = Image::official("node", "docker.io/library/node", "24", "-slim");
        let images =
            [("node".into(), "r.invalid/ours".into()), ("node@20".into(), "r.invalid/old".into())];
        let settings = BuildSettings {
            images: images.into(),
            mirror: Some("m.invalid/hub/".into()),
            ..BuildSettings::default()
        };
        for (image, version, expected) in [
            (&node, None, "r.invalid/ours"),
            (&node, Some(24), "r.invalid/ours"),
            (&node, Some(20), "r.invalid/old"),
            (&node, Some(22), "m.invalid/hub/library/node:22-slim"),
            (&KANIKO, None, "ghcr.io/osscontainertools/kaniko:v1.28.3"),
        ] {
            assert_eq!(
                image.resolve(version.map(|major| Version(major, None)), &settings),
                expected
            );
        }
    }
}
