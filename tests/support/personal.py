"""A workspace with a personal runner. Dee and Eli are developers, who have no role."""

from audit.events import COMMAND_LINE
from tests.support.api import Api
from tests.support.workspace import MEMBERS, RUNNERS
from workspaces import tokens

DEE, ELI = "dee@example.com", "eli@example.com"
CODING = {"name": "coding", "tools": ["*"], "personal": True, "teams": ["eng"]}
OWN = {"name": "own", "otherwise": True, "level": "review", "approvers": "requester"}
FINANCE = {"name": "wire", "tools": ["wire"], "level": "review", "team": "finance"}
READS = {"name": "reads", "tools": ["read"], "level": "allow"}
KEYS = {
    "members": [*MEMBERS, {"email": DEE, "teams": ["eng"]}, {"email": ELI, "teams": ["eng"]}],
    "runners": [*RUNNERS, CODING],
    "rules": [OWN, FINANCE, READS],
}


def agent_of(tenant, name, runner="coding"):
    """The API as this member's agent sees it, with a personal runner token."""
    acting = tenant.workspace.runners.get(name=runner).acting_for(tenant.member(name))
    return Api(tenant.url, tokens.create(acting, by=COMMAND_LINE)[1])


def members_with(name, **changes):
    return [each | changes if each["email"] == f"{name}@example.com" else each for each in KEYS["members"]]


class LoginDevice:
    """A program in the middle of the OAuth device flow."""

    def __init__(self, tenant, *, address=None, **wishes):
        self.url, self.headers = tenant.url, {"X-Forwarded-For": address} if address else {}
        self.started = self.send("device_authorization", **wishes)
        self.code = self.started.get("user_code")

    def send(self, route, **fields):
        answer = Api._http.post(f"{self.url}/api/v1/oauth/{route}", data=fields or {"_": ""}, headers=self.headers)
        assert answer.headers["Cache-Control"] == "no-store"
        return {"http": answer.status_code, **answer.json()}

    def poll(self):
        grant_type = "urn:ietf:params:oauth:grant-type:device_code"
        return self.send("token", grant_type=grant_type, device_code=self.started["device_code"])


def answer_login(visitor, tenant, code, answer="allow", runner="coding"):
    consent = visitor.post("/device/", code=code).url.path
    return visitor.post(consent, answer=answer, runner=tenant.workspace.runners.get(name=runner).pk)
