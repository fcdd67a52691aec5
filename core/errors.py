"""Domain errors. Each carries the API's `code` and status, and a sentence that any door can show."""


class DomainError(Exception):
    code: str
    status: int

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail


class InvalidRequest(DomainError):
    code, status = "invalid_request", 400

    def __init__(self, field: str | list[str], problem: str) -> None:
        """`field` is a name, or the keys that lead to a nested field."""
        self.path = [field] if isinstance(field, str) else field
        # The field may be a key that the caller made up, so it is bounded and made encodable.
        self.field = ".".join(self.path)[:200].encode(errors="backslashreplace").decode()
        self.problem = problem
        super().__init__(f"{self.field}: {problem}")


class Unauthenticated(DomainError):
    code, status = "unauthenticated", 401


class Forbidden(DomainError):
    code, status = "forbidden", 403


class RuntimeNotAllowed(Forbidden):
    code = "runtime_not_allowed"


class NotFound(DomainError):
    code, status = "not_found", 404


class Conflict(DomainError):
    """The thing is not in a state that allows this."""

    status = 409

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class TooLarge(DomainError):
    code, status = "too_large", 413

    def __init__(self, what: str, limit: int) -> None:
        super().__init__(f"{what}: larger than the limit of {limit // 2**20} MiB ({limit} bytes).")


class Paused(DomainError):
    code, status = "paused", 423


class TooManyPending(DomainError):
    code, status = "too_many_pending", 429


class Unavailable(DomainError):
    """The server cannot answer safely now, as when the store is down. Whatever was under way is rolled back."""

    code, status = "unavailable", 503


class SetupError(Exception):
    """The installation cannot start as it is set up. The message says what to change."""


class StoreUnreachable(SetupError):
    """The database did not answer, and may yet."""
