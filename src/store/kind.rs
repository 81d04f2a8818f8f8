/// The certificate format. The discriminant is the value of the `kind` column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    X509 = 0,
    Ssh = 1,
}
