//! The arguments that select one resource by name, or one certificate by serial number.

use anyhow::bail;

use super::resource_kind::ResourceKind;
use crate::spec::Name;

#[derive(clap::Args)]
pub struct ResourceSelector {
    /// The name of the resource
    #[arg(required_unless_present = "serial")]
    name: Option<Name>,
    /// A certificate's serial number, instead of a name: hexadecimal for X.509, decimal for SSH
    #[arg(long, conflicts_with = "name")]
    serial: Option<String>,
    /// The kind of resource
    #[arg(short, long, default_value = "x509", ignore_case = true)]
    pub kind: ResourceKind,
}

/// The path `/v1/{collection}/{identifier}`.
pub struct ResourcePath<'a> {
    pub collection: &'static str,
    pub identifier: &'a str,
}

impl ResourceSelector {
    pub fn to_path(&self) -> anyhow::Result<ResourcePath<'_>> {
        if let Some(name) = &self.name {
            return Ok(ResourcePath { collection: self.kind.path(), identifier: name.as_str() });
        }
        let collection = match self.kind {
            ResourceKind::X509 => "x509/issued",
            ResourceKind::Ssh => "ssh/issued",
            _ => bail!("only certificates have serial numbers: pass `--kind x509` or `--kind ssh`"),
        };
        // Accept the output of `openssl x509 -serial`, which has this prefix.
        let identifier = self.serial.as_deref().unwrap_or_default().trim().trim_start_matches("serial=");
        Ok(ResourcePath { collection, identifier })
    }
}
