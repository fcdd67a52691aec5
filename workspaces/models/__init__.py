from workspaces.models.channel import Channel
from workspaces.models.device_login import DeviceLogin
from workspaces.models.example import Example
from workspaces.models.invitation import Invitation
from workspaces.models.passkey import Passkey, PasskeyEvent
from workspaces.models.pause import Pause
from workspaces.models.people import Member, Role, User
from workspaces.models.policy import FormerSecret, Rule, Tool
from workspaces.models.runner import Runner
from workspaces.models.token import Principal, Token
from workspaces.models.workspace import Level, Workspace

__all__ = [
    "Channel",
    "DeviceLogin",
    "Example",
    "FormerSecret",
    "Invitation",
    "Level",
    "Member",
    "Passkey",
    "PasskeyEvent",
    "Pause",
    "Principal",
    "Role",
    "Rule",
    "Runner",
    "Token",
    "Tool",
    "User",
    "Workspace",
]
