"""A small policy with a few dials: what it means, and the workspace file that should mean the same."""

from dataclasses import dataclass

START_SECONDS, EXECUTION_SECONDS, REPEAT_SECONDS, ESCALATE_SECONDS = 20, 40, 60, 30
CAP_SECONDS = 50
# The amount that goes through two stages.
STAGED = 300
PEOPLE = ["bo", "cy", "ana"]
DIALS = {
    "small": ("allow", "review"),
    "quorum": (2, 1),
    "finance": (("bo", "cy"), ("cy", "ana")),
    "leads": (("ana",), ("bo",)),
    "reviewers": (("bo", "cy", "ana"), ("cy", "ana")),
    "standing": (True, False),
    "tool_allowed": (True, False),
    "review_seconds": (100, 60),
    "cap": (15_020, 5_500),
}


@dataclass(frozen=True)
class Need:
    team: str | None = None
    quorum: int = 1
    separate: bool = False
    stage: int = 1

    def includes(self, held, waited):
        """For someone who holds these roles and teams. Every rule with a team escalates to the leads."""
        in_team = self.team is None or self.team in held or ("leads" in held and waited >= ESCALATE_SECONDS)
        return "reviewer" in held and in_team


@dataclass(frozen=True)
class Policy:
    small: str = "allow"
    quorum: int = 2
    finance: tuple[str, ...] = ("bo", "cy")
    leads: tuple[str, ...] = ("ana",)
    reviewers: tuple[str, ...] = ("bo", "cy", "ana")
    standing: bool = True
    tool_allowed: bool = True
    review_seconds: int = 100
    cap: int = 15_020

    def verdict(self, arguments, is_over_cap):
        level, needs = self._by_amount(arguments["amount"])
        return ("review", needs | {Need()}) if is_over_cap and level != "deny" else (level, needs)

    def _by_amount(self, amount):
        # No condition can compare text with a number, and that counts against the call.
        if isinstance(amount, str) or amount > 9000:
            return "deny", frozenset()
        if amount > 1000:
            return "review", frozenset({Need("finance", self.quorum, separate=True)})
        if amount > 600:
            return "review", frozenset({Need(), Need("finance")})
        if amount == STAGED:
            return "review", frozenset({Need(), Need("finance", self.quorum, stage=2)})
        if amount > 50 or self.small == "review":
            return "review", frozenset({Need()})
        return "allow", frozenset()

    def held_by(self, person):
        groups = {"reviewer": self.reviewers, "finance": self.finance, "leads": self.leads}
        return {name for name, people in groups.items() if person in people}

    def file(self):
        def rule(name, when, level, **keys):
            if level == "review":
                keys |= {"editable": True, "standing": self.standing}
            if "team" in keys:
                keys |= {"escalate_to": "leads", "escalate_seconds": ESCALATE_SECONDS}
            return {"name": name, "tools": ["refund"], "when": when, "level": level, **keys}

        def member(name):
            held = self.held_by(name)
            roles = ["reviewer" if "reviewer" in held else "viewer"]
            return {"email": f"{name}@example.com", "roles": roles, "teams": sorted(held - {"reviewer"})}

        return {
            "review_seconds": self.review_seconds,
            "start_seconds": START_SECONDS,
            "execution_seconds": EXECUTION_SECONDS,
            "repeat_seconds": REPEAT_SECONDS,
            "members": [member(name) for name in PEOPLE],
            "runners": [{"name": "agent", "tools": ["refund" if self.tool_allowed else "lookup"]}],
            "rules": [
                rule("small", "args.amount <= 50", self.small),
                rule("medium", "args.amount > 50 && args.amount <= 1000", "review"),
                rule("watched", "args.amount > 600 && args.amount <= 1000", "review", team="finance"),
                rule("staged", f"args.amount == {STAGED}", "review", team="finance", quorum=self.quorum, stage=2),
                rule("large", "args.amount > 1000", "review", team="finance", quorum=self.quorum, separate_duties=True),
                rule("huge", "args.amount > 9000", "deny"),
                rule("cap", "true", "review", over={"sum": "args.amount", "seconds": CAP_SECONDS, "max": self.cap}),
            ],
        }
