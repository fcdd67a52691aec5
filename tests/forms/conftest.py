from tests.accounts.conftest import issuer, sso  # noqa: F401
from tests.support.smtp import smtp  # noqa: F401
