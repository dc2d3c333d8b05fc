"""The checks that plugin authors run: the conformance kit, and the audit for look-ahead."""

from factorsieve.checks.auditing import Audit, altered_after, audit
from factorsieve.checks.conformance import Finding, check, conformance_test
from factorsieve.checks.watching import files_read

__all__ = ["Audit", "Finding", "altered_after", "audit", "check", "conformance_test", "files_read"]
