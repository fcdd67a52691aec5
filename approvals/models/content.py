import hmac
import json
from typing import Any, Self
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q

from core import crypto, strict_json
from core.errors import Unavailable
from core.quick_rows import QuickRows
from core.statements import prepared
from core.triggers import Refuse, changed, never_deleted


class ContentBlob(QuickRows, models.Model):
    """Frozen JSON, encrypted. It can be erased or encrypted under another key, and nothing else."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace_id = models.UUIDField()
    digest = models.CharField(max_length=64)
    size = models.PositiveIntegerField()
    key_id = models.CharField(max_length=16)
    ciphertext = models.BinaryField(null=True)
    erased_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(ciphertext__isnull=False, erased_at=None) | Q(ciphertext=None, erased_at__isnull=False),
                name="blob_erased_is_empty",
            ),
            Refuse(
                name="blob_frozen",
                on="UPDATE",
                when=f"{changed('id', 'workspace_id', 'digest', 'size')} OR OLD.erased_at IS NOT NULL"
                " OR (NEW.erased_at IS NULL AND (NEW.key_id = OLD.key_id OR NEW.ciphertext = OLD.ciphertext))",
            ),
            *never_deleted("blob"),
        ]

    @classmethod
    def of(cls, value: Any, workspace_id: UUID) -> Self:
        """A blob that is yet to be stored."""
        plain = strict_json.dumps(value)
        blob = cls(workspace_id=workspace_id, size=len(plain))
        blob.digest = blob._digest(plain)
        blob.key_id, blob.ciphertext = crypto.encrypt(plain, bound_to=blob._binding)
        return blob

    def read(self) -> Any:
        return json.loads(self.read_bytes())

    def read_bytes(self) -> bytes:
        if self.ciphertext is None:
            raise Unavailable("Its content was erased, as the workspace's retention period had passed.")
        plain = crypto.decrypt(self.key_id, bytes(self.ciphertext), bound_to=self._binding)
        if not hmac.compare_digest(self._digest(plain), self.digest):
            raise Unavailable("Stored content is damaged: it does not match its digest.")
        return plain

    def reencrypt(self) -> None:
        self.key_id, self.ciphertext = crypto.encrypt(self.read_bytes(), bound_to=self._binding)
        self.save(update_fields=["key_id", "ciphertext"])

    @property
    def _binding(self) -> bytes:
        return self.id.bytes + self.workspace_id.bytes

    def _digest(self, plain: bytes) -> str:
        # With the id mixed in, equal content does not show as equal in the audit log.
        return crypto.digest("blob", self._binding + plain)


@prepared
def blob_by_id(pk: UUID) -> models.QuerySet[ContentBlob]:
    return ContentBlob.objects.filter(pk=pk)
