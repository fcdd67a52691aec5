from django.db import migrations, models

import workspaces.validators


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0019_review_flow"),
    ]

    operations = [
        migrations.AddField(
            model_name="member",
            name="by_groups",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="member",
            name="from_groups",
            field=models.JSONField(blank=True, default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="member",
            name="groups",
            field=models.JSONField(blank=True, default=list, editable=False),
        ),
        migrations.AddField(
            model_name="user",
            name="sso_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="workspace",
            name="groups",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="The roles and teams that each of the identity provider's groups gives. Only the file sets this.",
                validators=[workspaces.validators.groups],
            ),
        ),
        migrations.AddField(
            model_name="workspace",
            name="require_sso",
            field=models.BooleanField(
                default=False,
                help_text="Passwords and passkeys sign no member in, and their tokens lapse unless they have signed in lately.",
                verbose_name="require single sign-on",
            ),
        ),
        migrations.AlterField(
            model_name="workspace",
            name="require_totp",
            field=models.BooleanField(
                default=False,
                help_text="Members need an authenticator app to use the portal, admin and their tokens.",
                verbose_name="require TOTP",
            ),
        ),
    ]
