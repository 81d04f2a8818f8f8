//! The stable error codes that clients match on.

use crate::spec::keywords;

keywords! {
    ErrorCode {
        InvalidJson = "invalid_json",
        InvalidRequest = "invalid_request",
        InvalidParameter = "invalid_parameter",
        InvalidSpec = "invalid_spec",
        TooLarge = "too_large",
        Unauthenticated = "unauthenticated",
        Forbidden = "forbidden",
        PolicyViolation = "policy_violation",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        PreconditionFailed = "precondition_failed",
        Revoked = "revoked",
        ReissueRejected = "reissue_refused",
        GenerationMismatch = "generation_mismatch",
        IssuerExpired = "issuer_expired",
        IssuerNotReady = "issuer_not_ready",
        IssuerInUse = "issuer_in_use",
        KeyVersionRequired = "key_version_required",
        KeyInUse = "key_in_use",
        KeyCompromised = "key_compromised",
        Conflict = "conflict",
        Unavailable = "unavailable",
        Internal = "internal",
    }
}
