from django.db import migrations, models

import workspaces.validators


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0010_former_secrets"),
    ]

    operations = [
        migrations.AddField(
            model_name="example",
            name="at",
            field=models.CharField(
                blank=True,
                help_text="When the call is made, such as 2030-01-07T22:00:00Z. Empty: whenever the example is checked.",
                max_length=40,
                validators=[workspaces.validators.timestamp],
            ),
        ),
        migrations.AddField(
            model_name="example",
            name="teams",
            field=models.JSONField(
                blank=True,
                help_text="If given, exactly the teams that must be asked to approve it.",
                null=True,
                validators=[workspaces.validators.names],
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="message",
            field=models.CharField(
                blank=True, help_text="Added to what the model is told when this rule denies a call.", max_length=1000
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="observe",
            field=models.BooleanField(
                default=False,
                help_text="Change nothing, and only record the level that a call would have got with this rule.",
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="otherwise",
            field=models.BooleanField(
                default=False, help_text="Stand in for the default: apply only to calls that no ordinary rule matches."
            ),
        ),
        migrations.AddField(
            model_name="runner",
            name="observe",
            field=models.BooleanField(
                default=False,
                help_text="Allow the calls that policy would hold or deny, and record what would have happened.",
            ),
        ),
    ]
