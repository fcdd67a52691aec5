"""SQL that keeps the request's indexes small. A query can use such an index only if it repeats the expression."""

from django.db.models import BooleanField, CharField, Func, Transform


@CharField.register_lookup
class DigestStart(Transform):
    """A digest's first 28 bits. Few rows share them, and nobody can aim for that, as our digests are keyed."""

    lookup_name, bilateral = "digest_start", True
    template = "substr(%(expressions)s, 1, 7)"


class Unsuccessful(Func):
    """Any status but `succeeded`. It is a literal, as a parameter would keep a query plan off the partial index."""

    template, output_field = "(%(expressions)s <> 'succeeded')", BooleanField()
