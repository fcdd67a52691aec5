"""Passkeys: `webauthn` speaks the protocol, `signatures` binds one to a statement, and `enrolment` makes changes."""
