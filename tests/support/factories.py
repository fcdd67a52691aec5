"""Rows in bulk, for tests where only their number matters. Everything else is made through the doors."""

from uuid import uuid4

import factory

from approvals.models import ApprovalRequest


class RequestCopy(factory.django.DjangoModelFactory):
    """Another request `like` a stored one, in the same run."""

    class Meta:
        model = ApprovalRequest

    id = factory.LazyFunction(uuid4)
    call_id = factory.Sequence("copy-{}".format)

    @classmethod
    def _adjust_kwargs(cls, *, like, **own):
        return {field.attname: getattr(like, field.attname) for field in like._meta.concrete_fields} | own
