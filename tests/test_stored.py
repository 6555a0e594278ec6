"""What an earlier emoshard wrote still opens whole. Never regenerate a folder in `stored`.

Each is named for its format version, and holds six synthetic clips' shards, folds, codebooks and
bag models. `happy.json` is what those models said at the time.
"""

import json
from pathlib import Path

import pytest

from emoshard.model.loader import ShardLoader
from emoshard.model.predict import load_model
from emoshard.pipelines.bags.codebook import FoldCodebooks
from emoshard.pipelines.shards.verify import verify
from emoshard.schemas.shards import Shards
from tests.workspace import Workspace


@pytest.fixture(params=["1"])
def stored(request):
    return Workspace(Path(__file__).with_name("stored") / request.param)


def test_shards_folds_and_codebooks(stored):
    verify(str(stored.folder))
    stock = stored.samples()
    batches = [
        batch
        for role in ("train", "val", "test")
        for batch in ShardLoader(stored.shards, 0, role, batch_size=1)
    ]
    assert len(batches) == len(stock) == 6
    for batch in batches:
        sample = stock[batch["key"][0]]
        assert (batch["faces"].numpy().reshape(-1, 48, 3) == sample["faces.jpg"]).all()
        assert (sample["logmel.npy"] == batch["logmel"][0].numpy().T).all()
    sizes = FoldCodebooks.load(Shards(stored.shards).codebooks(2)).sizes
    assert sizes == {"audio": 8, "pose": 3, "eyes": 3, "landmarks": 3}


@pytest.mark.parametrize("name", ["linear", "trifusion", "dnn"])
def test_models_answer_as_they_did(stored, name):
    model, shards = load_model(stored.data / "models" / name), Shards(stored.shards)
    now = {r.key: model.predict(shards.read(r, model.members))["happy"] for r in shards.all_rows}
    then = json.loads((stored.folder / "happy.json").read_text())[name]
    assert now == pytest.approx(then, abs=1e-4)
