"""Freezing a call: storing it as encrypted blobs, and computing the digests that identify it.

`content` holds what a claim needs. `context` holds what only reviewers read, which can be far larger.
`preview` holds the redacted form of both. What redaction leaves unchanged is stored only once: the preview's blob is
then also the context's. If nothing at all is redacted and the context is small, one blob is all three.
"""

import hashlib
import hmac
import json
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from approvals import previews
from approvals.models import ApprovalRequest, ContentBlob
from approvals.transaction import blobs
from approvals.transaction.slow_work import outside_lock
from core import clock, crypto, limits, strict_json
from core.django_internals import is_stored
from core.errors import Unavailable
from runs.models import Run
from workspaces.policy import requirements
from workspaces.policy.evaluation import Evaluation, Facts, Match, evaluate
from workspaces.policy.snapshot import Policy

#: What a hook found on the disk. It changes as files come and go.
DISK_SCOPE = ("leads_to", "unresolved")
#: What a hook says of the agent. A denied call is the same call when a subagent repeats it.
AGENT_SCOPE = ("subagent", "permission_mode")
#: Policy sees these, but they do not make a hook's call another one. In any other call they are ordinary keys.
REPORTED_SCOPE = (*DISK_SCOPE, *AGENT_SCOPE)
# A blob that is all three leaves these out when they are empty.
_ABSENT = ("preconditions", "prompt", "reason", "changes", "public_paths")
_SMALL_CHARS = 4096


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    scope: dict[str, str] = field(default_factory=dict)
    preconditions: dict[str, str] = field(default_factory=dict)
    #: It states how long its agent's host will wait, as a hook does.
    from_hook: bool = False

    @property
    def identifying_scope(self) -> dict[str, str]:
        """The part of its scope that tells it from other calls."""
        if not self.from_hook:
            return self.scope
        return {key: value for key, value in self.scope.items() if key not in REPORTED_SCOPE}

    def fingerprint(self, origin: Run | ApprovalRequest) -> str:
        """Equal for identical calls of one runner and person."""
        caller = [origin.runner_id, origin.person] if origin.person else origin.runner_id
        scope = self.identifying_scope
        return crypto.digest("identical", strict_json.canonical([caller, self.tool, self.arguments, scope]))

    def agent(self) -> list[str | None]:
        """Its subagent and permission mode."""
        return [self.scope.get(key) for key in AGENT_SCOPE]

    def facts(self, policy: Policy, run: Run, now: datetime) -> Facts:
        return Facts(self.tool, self.arguments, policy.runners[run.runner_id].name, self.scope, run.facts(), now)

    def judge(self, policy: Policy, run: Run, request: ApprovalRequest | None = None) -> Evaluation:
        """What policy says of it now. Pass its `request`, which fixes the time and the remembering rules that match.

        Without one, those rules are left out. For a new or edited call, see `approvals/memory/judging.py`.
        """
        evaluation = evaluate(policy, self.facts(policy, run, request.submitted_at if request else clock.now()))
        return evaluation.adding(_remembered(request, policy)) if request else evaluation


@dataclass(frozen=True)
class Context:
    """What the runner tells reviewers about a call. The server cannot verify it."""

    prompt: str | None = None
    reason: str | None = None
    changes: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Words that are too long are cut, as refusing them would fail a call for what is only its background."""
        for name in ("prompt", "reason"):
            if text := getattr(self, name):
                object.__setattr__(self, name, text[: limits.WORDS_KEPT_CHARS])

    def is_small(self) -> bool:
        """Whether a claim can afford to read it along with the call."""
        texts = [self.prompt, self.reason, *(part for change in self.changes for part in change.values())]
        return sum(len(text) for text in texts if text) <= _SMALL_CHARS


@dataclass(frozen=True)
class Paths:
    """The paths into a call's arguments that are always masked, and those that are never masked for their name."""

    secret: list[str]
    public: list[str]

    def preview(self, call: Call, context: Context) -> dict[str, Any]:
        return previews.preview(
            arguments=call.arguments,
            scope=call.scope,
            secret_paths=self.secret,
            public_paths=self.public,
            **vars(context),
        )


@dataclass(frozen=True)
class Frozen:
    """A call's blobs, yet to be stored. Two of them may be one."""

    content: ContentBlob
    context: ContentBlob | None
    preview: ContentBlob
    # SHA-256 of the `preview_bytes`, which hold a salt. Anyone given those bytes can check it.
    preview_hash: str

    @property
    def new_blobs(self) -> list[ContentBlob]:
        distinct = dict.fromkeys([self.content, self.context, self.preview])
        return [blob for blob in distinct if blob and not is_stored(blob)]


def freeze(
    call: Call, context: Context, policy: Policy, paths: Paths | None = None, context_blob: ContentBlob | None = None
) -> Frozen:
    """For an edit, pass the previous version's `paths`, so that what was masked stays so, and its `context_blob`."""
    paths = paths or Paths(policy.secret_paths(call.tool), policy.public_paths(call.tool))
    workspace_id, has_context = policy.workspace.id, context != Context()
    content = {"arguments": call.arguments, "scope": call.scope, "preconditions": call.preconditions}
    salt, shown = secrets.token_hex(16), paths.preview(call, context)
    preview = {"salt": salt, "preview": shown, "public_paths": paths.public}
    if not context_blob and context.is_small():
        parts = content | vars(context) | {"salt": salt, "public_paths": paths.public}
        whole = {name: part for name, part in parts.items() if part or name not in _ABSENT}
        if preview == (unmasked := _unmasked_preview(whole)):
            blob = ContentBlob.of(whole, workspace_id)
            return Frozen(blob, blob if has_context else None, blob, hashlib.sha256(_spelled(unmasked)).hexdigest())
    preview_blob = ContentBlob.of(preview, workspace_id)
    if has_context and not context_blob:
        context_blob = preview_blob if _context_in(shown) == context else ContentBlob.of(vars(context), workspace_id)
    return Frozen(
        ContentBlob.of(content | {"context": context_blob and context_blob.digest}, workspace_id),
        context_blob,
        preview_blob,
        hashlib.sha256(strict_json.dumps(preview)).hexdigest(),
    )


def terms(call: Call, context: Context) -> str:
    """A digest of the preconditions and changes: equal for calls that expect the same state of the world."""
    return crypto.digest("terms", strict_json.canonical([call.preconditions, context.changes]))


def digest(request: ApprovalRequest, run: Run) -> str:
    """The digest that a reviewer approves. It changes with the call, its version, its attempt or its verdict."""
    return _digest(request, run, request.content.digest)


def _digest(request: ApprovalRequest, run: Run, content_digest: str) -> str:
    parts = [
        *(str(request.id), request.version, str(run.id), request.attempt, run.runtime),
        *(request.call_id, request.tool, content_digest, request.verdict),
        requirements.for_hashing(requirements.load(request.requirements)),
    ]
    return crypto.digest("request", strict_json.dumps(parts))


def read(request: ApprovalRequest, *, original: bool = False) -> Call:
    """The call as it stands, or as it was submitted."""
    return _call(request, blobs.use(request, "original" if original else "content", _opened)[1])


def read_verified(request: ApprovalRequest, run: Run) -> Call:
    """The call of an open request, after checking it against the request's digest."""
    content_digest, content = blobs.use(request, "content", _opened)
    if not hmac.compare_digest(_digest(request, run, content_digest), request.digest):
        raise Unavailable("The stored call is damaged: it does not match the digest that reviewers saw.")
    return _call(request, content)


def _opened(blob: ContentBlob) -> tuple[str, dict[str, Any]]:
    return blob.digest, blob.read()


def _call(request: ApprovalRequest, content: dict[str, Any]) -> Call:
    from_hook = request.host_deadline is not None
    return Call(request.tool, content["arguments"], content["scope"], content.get("preconditions", {}), from_hook)


def evaluation(request: ApprovalRequest, run: Run, policy: Policy) -> Evaluation:
    """What policy says of the request's call now."""
    key = "evaluation", request.content_id, judging_key(run, policy)
    return outside_lock(key, lambda: read(request).judge(policy, run, request))


def judging_key(run: Run, policy: Policy) -> tuple[object, ...]:
    """For `outside_lock`: all that a condition depends on, apart from the call and its time."""
    return policy.judging_key, *run.facts().items()


def _remembered(request: ApprovalRequest, policy: Policy) -> list[Match]:
    """The remembering rules that matched it, as they stand now. A renamed one is known by what it remembers."""
    matches = {}
    for finding in request.remembered or ():
        named = [rule for rule in policy.remembering if rule.name == finding["rule"]]
        for rule in named or (each for each in policy.remembering if each.memory.signature == finding["signature"]):
            matches[rule.name] = Match(rule, finding["error"])
    return list(matches.values())


def read_context(request: ApprovalRequest) -> Context:
    stored = request.context.read() if request.context else {}
    return _context_in(stored.get("preview", stored))


def _context_in(fields: dict[str, Any]) -> Context:
    return Context(fields.get("prompt"), fields.get("reason"), fields.get("changes", []))


def verify_preview(request: ApprovalRequest) -> None:
    """Raise if what reviewers are shown is damaged."""
    blobs.use(request, "preview", _verify)


def _verify(blob: ContentBlob) -> None:
    blob.read_bytes()


def stored_preview(blob: ContentBlob) -> dict[str, Any]:
    """The `preview` that this blob holds or stands for, with its `salt` and `public_paths`.

    To show one, use `masking.preview`, which also masks paths declared secret since.
    """
    stored: dict[str, Any] = blob.read()
    return stored if "preview" in stored else _unmasked_preview(stored)


def preview_bytes(blob: ContentBlob) -> bytes:
    """The `stored_preview`, exactly as its hash in the audit log covers it."""
    plain = blob.read_bytes()
    return plain if plain.startswith(b'{"salt":') else _spelled(_unmasked_preview(json.loads(plain)))


# The audit log holds hashes of what these two give, so that must never change.
def _unmasked_preview(content: dict[str, Any]) -> dict[str, Any]:
    shown = {name: content.get(name) for name in ("arguments", "scope", "prompt", "reason")}
    shown |= {"changes": content.get("changes", []), "warnings": []}
    return {"salt": content["salt"], "preview": shown, "public_paths": content.get("public_paths", [])}


def _spelled(preview: dict[str, Any]) -> bytes:
    return json.dumps(preview, ensure_ascii=False, separators=(",", ":")).encode()
