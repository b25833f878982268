"""Only the command line and Python can name a server."""

import io

import pytest

import explorer
from explorer.loading.spec import local_spec
from explorer.web.backend import user_tokenizers
from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Visitors
from tests.engines.remote.mocks import LlamaServer
from tests.web.page import Page


@pytest.mark.parametrize("is_launched", [False, True])
def test_no_recipe_link_or_upload_reaches_a_server(is_launched, tmp_path):
    with LlamaServer(tmp_path) as mock:
        page = Page(visitors=Visitors([local_spec(mock.name)] if is_launched else []))
        recipe = f'version = 1\nbase = "{mock.name}"'
        with pytest.raises(explorer.ExplorerError, match="can name a server"):
            page.call("add_recipe", text=recipe)
        upload = Upload("mine.toml", io.BytesIO(recipe.encode()))
        assert "can name a server" in user_tokenizers.add_each(page.visitor, [upload])[1][0]
        page.call("adopt_recipes", recipes=[("linked", recipe)])
        page.tokenizers = ["linked", f"transformers:{mock.name}", f"{mock.name}/v1#other"]
        assert {head["state"] for head in page.show("Hi").reply["columns"]} == {"unloaded"}
        page.visitor.leave()
        assert mock.connections == 0
        assert explorer.load(mock.name).encode("Hi")
