from tests.support import zipped

PAGES = {"index.html": "Home", "nn.html": "Layers"}


def test_a_forks_artifact_becomes_its_preview_and_a_bad_one_leaves_it(bot, github, world, repo):
    bot.configure('[docs]\nartifact = "docs"')
    pull = world.open(1, author="stranger", fork=True)
    world.artifact(repo.git("rev-parse", "main").strip(), "docs", zipped(PAGES))
    world.artifact(pull.head, "wheel", b"not the docs")
    world.artifact(pull.head, "docs", zipped(PAGES | {"nn.html": "New layers"}))
    bot.settle()
    link = "[nn.html](http://127.0.0.1:8000/docs/acme/ember/pr/1/nn.html)"
    assert f"Pages that differ from base: {link}\n" in world.summary(pull)

    good = pull.head
    world.push(pull)
    world.artifact(pull.head, "docs", zipped({"../index.html": ""}))
    bot.settle()
    github.requests.clear()
    bot.settle_by_polling()
    assert f"The preview is of `{good[:10]}`" in world.summary(pull)
    assert "leaves the archive" in world.summary(pull)
    assert bot.client.get("/docs/acme/ember/pr/1/nn.html").text == "New layers"
    assert not [line for line in github.requests if line.endswith("/zip")]


def test_docs_hosted_elsewhere_are_linked_by_template(bot, world):
    bot.configure('[docs]\nurl = "https://docs.invalid/docs/{owner}/{repo}/pr/{number}/"')
    pull = world.open(3)
    bot.settle()
    assert (
        "View latest API docs preview at: https://docs.invalid/docs/acme/ember/pr/3/\n"
        in world.summary(pull)
    )


def test_a_private_repository_makes_its_project_private(bot, world, admin_client):
    world.private = True
    bot.configure()
    world.open(1)
    bot.measure()
    run = bot.project.runs.last().pk
    pages = [
        "/projects/demo/",
        "/projects/demo/pulls/1/",
        "/projects/demo/history/",
        f"/runs/{run}/",
        f"/runs/{run}/comment.md",
    ]
    assert {bot.client.get(page).status_code for page in pages} == {404}
    assert {admin_client.get(page).status_code for page in pages} == {200}
    testbed = bot.project.runs.last().jobs.get().testbed.get_absolute_url()
    assert "demo" not in bot.client.get("/").text + bot.client.get(testbed).text


def test_a_preview_follows_a_newer_artifact_and_lasts_through_a_rename(bot, world):
    bot.configure('[docs]\nartifact = "docs"')
    pull = world.open(1)
    for text in ("first", "second"):
        world.artifact(pull.head, "docs", zipped({"index.html": text}))
        bot.settle()
    world.rename("acme/blaze")
    bot.poll()
    assert {bot.client.get(f"/docs/acme/{name}/pr/1/").text for name in ("ember", "blaze")} == {
        "second"
    }
