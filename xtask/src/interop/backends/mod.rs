pub(super) const SUITES: &[(&str, super::Suite)] = &[];
