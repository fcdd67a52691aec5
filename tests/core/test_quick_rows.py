import pytest
from django.apps import apps
from django.db.models import Model

from approvals.models import ContentBlob, EffectReceipt
from core.quick_rows import QuickRows

pytestmark = pytest.mark.once


def made_by_django(model, **values):
    row = model.__new__(model)
    Model.__init__(row, **values)
    return row


def state(row):
    return {**vars(row), "_state": (row._state.adding, row._state.fields_cache)}


@pytest.mark.parametrize("model", [each for each in apps.get_models() if issubclass(each, QuickRows)])
def test_a_row_is_what_django_would_make_and_shares_no_default_with_another(model):
    one, other = model(), model()
    assert state(one) | {"id": None} == state(made_by_django(model)) | {"id": None}
    for field in model._meta.concrete_fields:
        if field.has_default() and callable(field.default):
            assert getattr(one, field.attname) is not getattr(other, field.attname)


def test_values_related_rows_and_mistakes_are_taken_as_django_takes_them():
    blob = ContentBlob(size=1)
    for values in ({"result": blob, "outcome": "failed"}, {"result_id": blob.pk}, {"result": None}, {"pk": 5}):
        assert state(EffectReceipt(**values)) == state(made_by_django(EffectReceipt, **values))
    with pytest.raises(TypeError, match="unexpected keyword arguments: 'colour'"):
        EffectReceipt(colour="red")
