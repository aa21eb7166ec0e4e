from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("github", "0001_initial")]

    operations = [
        migrations.AlterModelTable("link", "github_link"),
        migrations.RenameModel("Link", "RepositoryLink"),
        migrations.AlterModelTable("tracked", "github_tracked"),
        migrations.RenameModel("Tracked", "PullRequestSync"),
        migrations.AlterModelTable("posting", "github_posting"),
        migrations.RenameModel("Posting", "PostedComment"),
        migrations.AlterField(
            "pullrequestsync",
            "pull_request",
            models.OneToOneField("projects.pullrequest", models.CASCADE, related_name="sync"),
        ),
        migrations.AlterField(
            "postedcomment",
            "pull_request",
            models.ForeignKey(
                "projects.pullrequest", models.CASCADE, related_name="posted_comments"
            ),
        ),
    ]
