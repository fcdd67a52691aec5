from django.db import migrations


class Migration(migrations.Migration):
    """Renames only the model. Its table is named first, so that it stays as it is."""

    dependencies = [("operations", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Closure", "operations_closure"),
        migrations.RenameModel("Closure", "OutOfService"),
    ]
