use crate::spec::{Instant, Name, RevocationReason};
use crate::store::migration::create_test_database;
use crate::store::*;

fn build_certificate_write(name: &Name, expected_revision: i64) -> Write {
    let (tags_added, tags_removed, current) = Default::default();
    let (kind, name, mut write) = (Kind::X509, name.clone(), Write::default());
    write.certificate =
        Some(CertificateWrite { kind, name, expected_revision, generation: 1, current, tags_added, tags_removed });
    write
}

/// Stores a master key, a policy, a certificate row at revision 1, a revoked leaf that expires at time 100, and a CRL.
async fn populate(store: &Store, name: &Name) -> IssuedCertificate {
    let mut write = build_certificate_write(name, 0);
    write.replace_master_key(None, b"master");
    write.put_resource(Collection::Policies, name, "{}", None);
    write.replace_crl("ca", 0, StoredCrl { number: 7, version: 0, signed_at: Instant::from_unix(1) }, b"crl");
    write.issued.push(IssuedRow {
        kind: Kind::X509,
        serial: Some(vec![1]),
        issuer_key: Some("ca".into()),
        name: Some(name.clone()),
        generation: 1,
        policy: None,
        key_hash: 0,
        not_after: Some(Instant::from_unix(100)),
        record: "{}".into(),
        certificate: vec![0],
    });
    assert_eq!(store.commit(write).await.unwrap(), CommitOutcome::Committed);
    let issued = store.find_by_serial(Kind::X509, &[1]).await.unwrap().unwrap();
    let revocation = Revocation { revoked_at: Instant::from_unix(1), reason: RevocationReason::Superseded };
    let mut write = Write::default();
    write.revoke_certificates(Kind::X509, revocation.reason, vec![RevocationRow::new(&issued, revocation).unwrap()]);
    assert_eq!(store.commit(write).await.unwrap(), CommitOutcome::Committed);
    issued
}

#[tokio::test]
async fn a_write_is_stored_only_if_its_precondition_is_satisfied() {
    use Precondition::*;
    let directory = tempfile::tempdir().unwrap();
    let store = Store::start(create_test_database(&directory).await);
    let name: Name = "web".parse().unwrap();
    let issued = populate(&store, &name).await;
    let epochs = store.get_epochs().await.unwrap();

    let revision = |revision| CertificateRevision { kind: Kind::X509, name: name.clone(), revision };
    let record = |record| ResourceRecord { collection: Collection::Policies, name: name.clone(), record };
    let all_expired_at = |time| NoUnexpiredCertificate { issuer_key: "ca".into(), now: Instant::from_unix(time) };
    let crl_number = |number| CrlNumber { issuer_key: "ca".into(), number };
    let not_revoked = |reason| NotRevoked { issued_ids: vec![issued.id], reason };
    let cases = [
        (SigningEpochs(Epochs { access: 99, ..epochs }), SigningEpochs(Epochs { issuers: 99, ..epochs })),
        (SigningEpochs(epochs), SigningEpochs(Epochs { compromises: 99, ..epochs })),
        (IssuerEpoch(epochs.issuers), IssuerEpoch(99)),
        (revision(1), revision(2)),
        (record(Some("{}".into())), record(None)),
        (all_expired_at(100), all_expired_at(99)),
        (NoLeafCertificate { issuer_key: "other".into() }, NoLeafCertificate { issuer_key: "ca".into() }),
        (MasterKeyId(Some(b"master".into())), MasterKeyId(None)),
        (crl_number(7), crl_number(6)),
        (not_revoked(RevocationReason::KeyCompromise), not_revoked(RevocationReason::Superseded)),
    ];
    for (index, (satisfied, violated)) in cases.iter().enumerate() {
        let target: Name = format!("case{index}").parse().unwrap();
        // The last write expects revision 0, so it commits only if the conflicting writes stored nothing.
        for (preconditions, expected) in [
            (vec![violated], CommitOutcome::Conflict),
            (vec![satisfied, violated], CommitOutcome::Conflict),
            (vec![satisfied], CommitOutcome::Committed),
        ] {
            let mut write = build_certificate_write(&target, 0);
            preconditions.iter().for_each(|&precondition| write.require(precondition.clone()));
            assert_eq!(store.commit(write).await.unwrap(), expected, "{preconditions:?}");
        }
    }
    assert_eq!(store.commit(build_certificate_write(&name, 0)).await.unwrap(), CommitOutcome::Conflict);
}

#[test]
fn signing_epochs_leave_a_write_batchable() {
    let mut write = Write::default();
    write.require(Precondition::SigningEpochs(Epochs::default()));
    assert!(write.is_batchable());
}
