//! The JSON form of a normalized certificate spec in responses, which differs from its stored form.

use serde::Serialize;

use super::certificate::{
    Content, ImportAttachments, ImportedCertificate, IssuanceSpec, KeySource, NormalizedSpec, Settings,
};
use super::key::KeyAlgorithm;
use super::name::Name;
use super::time::{Duration, Instant};
use super::validity::{End, RenewBefore, Start};

impl<P: Serialize> NormalizedSpec<P> {
    /// Returns the flat form that callers see, in `status.normalized` and in a diff.
    pub fn view(&self) -> impl Serialize + '_ {
        let settings = &self.settings;
        View {
            issuance: self.issuance().map(|issuance| IssuanceView::new(issuance, settings)),
            imported: match &self.content {
                Content::Imported(imported) => Some(ImportView { import: true, imported }),
                Content::Signed(_) => None,
            },
            attachments: settings.attachments.as_ref(),
            renew_before: settings.renew_before,
            auto_renew: settings.auto_renew,
            policy: settings.policy.as_ref(),
        }
    }
}

#[derive(Serialize)]
struct View<'a, P> {
    #[serde(flatten)]
    issuance: Option<IssuanceView<'a, P>>,
    #[serde(flatten)]
    imported: Option<ImportView<'a>>,
    #[serde(flatten)]
    attachments: Option<&'a ImportAttachments>,
    renew_before: RenewBefore,
    auto_renew: bool,
    policy: Option<&'a Name>,
}

#[derive(Serialize)]
struct ImportView<'a> {
    import: bool,
    #[serde(flatten)]
    imported: &'a ImportedCertificate,
}

#[derive(Serialize)]
struct IssuanceView<'a, P> {
    issuer: &'a Name,
    #[serde(flatten)]
    profile: &'a P,
    #[serde(flatten)]
    key: KeyView,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_before: Option<BoundView>,
    #[serde(flatten)]
    end: EndView,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum KeyView {
    PublicKey(String),
    Key { algorithm: KeyAlgorithm, reuse: bool },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum EndView {
    Lifetime(Duration),
    NotAfter(BoundView),
}

#[derive(Serialize)]
#[serde(untagged)]
enum BoundView {
    At(Instant),
    Unbounded(&'static str),
}

impl<'a, P> IssuanceView<'a, P> {
    fn new(issuance: &'a IssuanceSpec<P>, settings: &Settings) -> Self {
        Self {
            issuer: &issuance.issuer,
            profile: &issuance.profile,
            key: match issuance.key {
                KeySource::Caller(id) => KeyView::PublicKey(id.to_string()),
                KeySource::Server(algorithm) => KeyView::Key { algorithm, reuse: settings.reuse_key },
            },
            not_before: match issuance.validity.start {
                Start::AtSigning => None,
                Start::Always => Some(BoundView::Unbounded("always")),
                Start::At(start) => Some(BoundView::At(start)),
            },
            end: match issuance.validity.end {
                End::After(lifetime) => EndView::Lifetime(lifetime),
                End::At(end) => EndView::NotAfter(BoundView::At(end)),
                End::Forever => EndView::NotAfter(BoundView::Unbounded("forever")),
            },
        }
    }
}
