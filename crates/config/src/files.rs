use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::Secret;
use crate::scalars::{self, mebibytes};

const CODECS: [&str; 2] = ["deflate", "none"];
/// A file is held in memory, and sent in one request.
const LARGEST_FILE: usize = 1 << 30;

/// Avro files in Datastream's layout, in a bucket or a folder.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// `gs://bucket/prefix`, `s3://bucket/prefix`, `az://container/prefix`, or a local folder.
    #[serde(deserialize_with = "location")]
    #[schemars(with = "String")]
    pub path: Location,
    /// In place of the cloud's own, as for a server that is compatible with S3.
    #[serde(default, deserialize_with = "scalars::some_url")]
    pub endpoint: Option<String>,
    /// For S3. Without it, AWS_REGION is used, or else us-east-1.
    #[serde(default, deserialize_with = "scalars::some_expanded")]
    pub region: Option<String>,
    /// For S3. Without it, AWS's variables or the pod's or instance's role are used.
    pub access_key_id: Option<Secret>,
    pub secret_access_key: Option<Secret>,
    /// For GCS: a service account's JSON key. Without it, application default credentials are used.
    pub credentials: Option<Secret>,
    /// For Azure: the storage account.
    #[serde(default, deserialize_with = "scalars::some_expanded")]
    pub account: Option<String>,
    /// For Azure. Without it, Azure's variables or the pod's or machine's identity are used.
    pub account_key: Option<Secret>,
    /// No file is larger, unless one row is. Each of the `parallel` loads holds this much in memory.
    #[serde(default = "mebibytes::<32>", deserialize_with = "scalars::size")]
    #[schemars(with = "String", extend("default" = "32MiB"))]
    pub max_file_size: usize,
    #[serde(default, deserialize_with = "codec")]
    #[schemars(with = "Option<String>", extend("enum" = CODECS, "default" = "deflate"))]
    compression: Codec,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// The prefix has no slash at either end, and may be empty.
    Bucket {
        cloud: Cloud,
        name: String,
        prefix: String,
    },
    Folder(PathBuf),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cloud {
    Gcs,
    S3,
    Azure,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Codec {
    #[default]
    Deflate,
    None,
}

impl Cloud {
    const ALL: [Self; 3] = [Self::Gcs, Self::S3, Self::Azure];

    fn scheme(self) -> &'static str {
        match self {
            Self::Gcs => "gs",
            Self::S3 => "s3",
            Self::Azure => "az",
        }
    }
}

impl Location {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const FORMS: &str = "write gs://bucket/prefix, s3://bucket/prefix, az://container/prefix or a folder's path";
        let Some((scheme, rest)) = text.split_once("://") else {
            // Nothing expands `~`, and `s3:/lake` is a slip.
            let is_slip = text.is_empty() || text.starts_with('~') || text.contains(":/");
            return if is_slip { Err(FORMS) } else { Ok(Self::Folder(text.into())) };
        };
        let is_named = |cloud: &Cloud| cloud.scheme().eq_ignore_ascii_case(scheme);
        let cloud = Cloud::ALL.into_iter().find(is_named).ok_or(FORMS)?;
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            return Err("a bucket's name has only letters, digits, `-`, `_` and `.`");
        }
        let prefix = prefix.trim_end_matches('/');
        let is_bad =
            |part: &str| ["", ".", ".."].contains(&part) || part.contains(char::is_control);
        if !prefix.is_empty() && prefix.split('/').any(is_bad) {
            return Err(
                "no part of a prefix may be empty, `.` or `..`, or have a control character",
            );
        }
        Ok(Self::Bucket { cloud, name: name.to_owned(), prefix: prefix.to_owned() })
    }
}

/// Without a slash at its end.
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = match self {
            Self::Bucket { cloud, name, prefix } => format!("{}://{name}/{prefix}", cloud.scheme()),
            Self::Folder(path) => path.display().to_string(),
        };
        f.write_str(text.trim_end_matches('/'))
    }
}

impl Files {
    pub fn deflates(&self) -> bool {
        self.compression == Codec::Deflate
    }

    pub(crate) fn anchor(&mut self, config: &str, folder: &Path) {
        if let Location::Folder(path) = &mut self.path {
            *path = folder.join(&*path);
        }
        let Self { access_key_id, secret_access_key, credentials, account_key, .. } = self;
        for secret in [access_key_id, secret_access_key, credentials, account_key] {
            secret.iter_mut().for_each(|secret| secret.anchor(config, folder));
        }
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let cloud = match self.path {
            Location::Bucket { cloud, .. } => Some(cloud),
            Location::Folder(_) => None,
        };
        let keys = [
            ("region", self.region.is_some(), Cloud::S3),
            ("access_key_id", self.access_key_id.is_some(), Cloud::S3),
            ("secret_access_key", self.secret_access_key.is_some(), Cloud::S3),
            ("credentials", self.credentials.is_some(), Cloud::Gcs),
            ("account", self.account.is_some(), Cloud::Azure),
            ("account_key", self.account_key.is_some(), Cloud::Azure),
        ];
        let misplaced = keys.into_iter().filter(|&(_, is_set, of)| is_set && cloud != Some(of));
        let mut problems = Vec::from_iter(misplaced.map(|(key, _, of)| {
            format!("files.{key} is for a path that starts with {}://: remove it", of.scheme())
        }));
        let others = [
            (
                cloud.is_none() && self.endpoint.is_some(),
                "files.endpoint is for a bucket: start files.path with gs://, s3:// or az://",
            ),
            (
                self.access_key_id.is_some() != self.secret_access_key.is_some(),
                "files.access_key_id and files.secret_access_key go together: write both, or neither",
            ),
            (
                cloud == Some(Cloud::Azure) && self.account.is_none(),
                "files.account is missing: write the name of the storage account",
            ),
            (
                self.max_file_size > LARGEST_FILE,
                "files.max_file_size is too large: write at most 1GiB",
            ),
        ];
        problems.extend(others.iter().filter(|(is_so, _)| *is_so).map(|(_, it)| (*it).to_owned()));
        problems
    }
}

fn location<'de, D: Deserializer<'de>>(input: D) -> Result<Location, D::Error> {
    let text: String = scalars::expanded(input)?;
    let wrong = |fix| serde::de::Error::custom(format!("that is not a place for files: {fix}"));
    Location::parse(&text).map_err(wrong)
}

fn codec<'de, D: Deserializer<'de>>(input: D) -> Result<Codec, D::Error> {
    scalars::named(input, "compression", &CODECS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_taken_as_people_paste_it() {
        for (pasted, expected) in [
            ("s3://lake", "s3://lake"),
            ("S3://lake/", "s3://lake"),
            ("gs://my.lake/raw/my sql/", "gs://my.lake/raw/my sql"),
            ("az://lake/raw", "az://lake/raw"),
            ("../lake/", "../lake"),
        ] {
            assert_eq!(Location::parse(pasted).unwrap().to_string(), expected);
        }
        for wrong in [
            "",
            "~/lake",
            "s3:/lake",
            "s3://",
            "https://lake/raw",
            "s3://key:secret@lake",
            "gs://a/../b",
        ] {
            assert!(Location::parse(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn each_problem_names_its_key() {
        for (keys, key) in [
            ("path: lake, endpoint: 'http://host'", "endpoint"),
            ("path: gs://lake, region: eu-west-1", "region"),
            ("path: s3://lake, access_key_id: id", "secret_access_key"),
            ("path: az://lake", "account"),
            ("path: lake, max_file_size: 2GiB", "max_file_size"),
        ] {
            let problems =
                serde_saphyr::from_str::<Files>(&format!("{{ {keys} }}")).unwrap().problems();
            assert!(matches!(&problems[..], [one] if one.contains(key)), "{keys}: {problems:?}");
        }
    }
}
