"""The API as a runner or a person sees it, over real HTTP."""

import uuid

import httpx2


class Reply(dict):
    """A JSON answer whose fields read as attributes, with its HTTP status as `http`."""

    def __init__(self, response):
        super().__init__(response.json())
        self.response, self.http = response, response.status_code

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(f"no {name} in {self.http} {dict(self)}")
        return self[name]

    @property
    def problem(self):
        """(HTTP status, code), for comparing in one assertion."""
        return self.http, self.get("code")


class Api:
    """One token's calls. None raises on a refusal: the test looks at the reply."""

    _http = httpx2.Client(timeout=90, trust_env=False, limits=httpx2.Limits(max_connections=None))

    def __init__(self, url, token):
        self.url, self.token = url, token

    def request(self, method, path, **options):
        address = path if "://" in path else f"{self.url}/api/v1{path}"
        headers = {"Authorization": f"Bearer {self.token}", **options.pop("headers", {})}
        return Reply(self._http.request(method, address, headers=headers, **options))

    def get(self, path, **query):
        return self.request("GET", path, params=query or None)

    def post(self, path, /, **body):
        return self.request("POST", path, json=body)

    def open_run(self, key=None, **options):
        return self.post("/runs", key=key or uuid.uuid4().hex, **options)

    def submit(self, run, tool="refund", arguments=None, **options):
        """A new call id each time, unless one (or None) is given."""
        options.setdefault("call_id", uuid.uuid4().hex)
        arguments = {"amount": 120} if arguments is None else arguments
        return self.post(f"/runs/{run['id']}/approvals", tool=tool, arguments=arguments, **options)

    def ask(self, tool="refund", arguments=None, **options):
        """Submit a call in a run of its own."""
        return self.submit(self.open_run(), tool, arguments, **options)

    def read(self, request, **query):
        return self.get(f"/approvals/{request['id']}", **query)

    def act(self, request, action, /, **body):
        return self.post(f"/approvals/{request['id']}/{action}", **body)

    def approve(self, request, **body):
        return self.act(request, "decision", **{"decision": "approve", "digest": request["digest"], **body})

    def deny(self, request, reason="No."):
        return self.act(request, "decision", decision="deny", reason=reason)

    def send_back(self, request, reason="Change it."):
        return self.act(request, "decision", decision="deny", retry=True, reason=reason)

    def edit(self, request, arguments):
        return self.act(request, "edit", digest=request["digest"], arguments=arguments)

    def claim(self, request, claim_id="claim", **body):
        return self.act(request, "claim", claim_id=claim_id, **body)

    def receipt(self, request, outcome="succeeded", claim_id="claim", **body):
        return self.act(request, "receipt", claim_id=claim_id, outcome=outcome, **body)

    def pending(self):
        return self.get("/approvals", status="pending").results

    def execute(self, request, tool, **body):
        """Do as an honest executor does: claim, run `tool` only on a grant, and send the receipt."""
        claim_id = uuid.uuid4().hex
        claimed = self.claim(request, claim_id, **body)
        if not claimed.get("grant"):
            return claimed
        return self.receipt(request, claim_id=claim_id, result=tool(**claimed.grant["arguments"]))


class CountingTool:
    """A tool that does nothing but remember the arguments of each execution."""

    __name__ = "refund"

    def __init__(self):
        self.calls = []

    def __call__(self, **arguments):
        self.calls.append(arguments)
        return {"execution": len(self.calls)}
