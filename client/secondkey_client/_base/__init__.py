"""What every other part uses: errors, outcomes, strict JSON and redaction."""
