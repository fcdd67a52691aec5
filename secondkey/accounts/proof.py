"""What an unproven account loses when its address is proven, so that its owner can be told first."""

from dataclasses import dataclass

from workspaces import accounts, chat_links
from workspaces.models import User


@dataclass(frozen=True)
class Losses:
    tokens: int
    chats: list[str]
    passkeys: int

    @property
    def count(self) -> int:
        return self.tokens + len(self.chats) + self.passkeys


def losses_of(user: User) -> Losses | None:
    """None if there is nothing to lose but the password."""
    if not (home := accounts.only_workspace(user)):
        return None
    member = user.memberships.get(workspace_id=home)
    losses = Losses(
        tokens=sum(not token.ended for token in member.tokens.filter(revoked_at=None)),
        chats=[kind.capitalize() for kind, field in chat_links.FIELDS.items() if field in member.linked],
        passkeys=user.passkeys.count(),
    )
    return losses if losses.count else None
