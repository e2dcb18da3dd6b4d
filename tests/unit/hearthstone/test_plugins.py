import io
import json
import pickle
import subprocess
import sys
import tarfile
import zipfile

import manual
import numpy as np
import pytest
from records import as_stored, feature_table, write
from sklearn.metrics import roc_auc_score

from matchlake.demo import card_games
from matchlake.hearthstone.features import extraction, own
from matchlake.hearthstone.features.batch import STATE_COLUMNS
from matchlake.hearthstone.features.cards import Cards
from matchlake.hearthstone.features.encoder import FeatureEncoder
from matchlake.hearthstone.model import classifiers, own_features
from matchlake.hearthstone.training import own_members, recipes
from matchlake.hearthstone.training.fitting import MemberSpec, matching_columns
from matchlake.lake import dependencies
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.location import Location
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.plugins import Plugins
from matchlake.lake.spark import packing

STATES = list(card_games.snapshots(4, seed=1))
EXAMPLES = as_stored(STATES).select(STATE_COLUMNS)
TURNS = np.array([state["turn"] for state in STATES])
HEADER = "import numpy as np\nimport pandas as pd\nimport pyarrow.compute as pc\nfrom matchlake import api\n"


@pytest.fixture
def plugin(tmp_path):
    return lambda text, name="mine": Plugins([write(tmp_path / f"{name}.py", [HEADER + text])])


@pytest.fixture
def features(plugin):
    def fitted(result):
        parts = plugin(f"@api.feature\ndef mine(s):\n    return {result}").parts("feature")
        return own.fit_all(list(parts.values()), EXAMPLES)

    return fitted


@pytest.fixture
def member(plugin):
    return lambda text: plugin(text).parts("member")["mine"]


@pytest.fixture(scope="module")
def examples():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(600, 4)).astype(np.float32)
    return matrix, (2 * matrix[:, 2] + random.logistic(size=600) > 0).astype(int)


@pytest.mark.parametrize(
    "result",
    [
        's["turn"] * 2',
        '{"mine": [2 * record["turn"] for record in s.records]}',
        'pd.DataFrame({"mine": s["turn"] * 2}, dtype="Int64")',
        'pc.multiply(s.table["turn"], 2)',
        'np.multiply(s["turn"], 2, out=s["turn"])',
    ],
)
def test_a_feature_may_read_and_give_its_columns_in_any_usual_form(features, result):
    snapshots = extraction.with_built_in_features(EXAMPLES)
    (feature,) = features(result)
    assert (feature.columns, feature.values(snapshots)[:, 0].tolist()) == (["mine"], (2 * TURNS).tolist())
    assert snapshots["turn"].tolist() == TURNS.tolist()


@pytest.mark.parametrize(
    "missing", ["[None] * len(s)", 's["turn"] * np.nan', 's["turn"] / 0', 'pd.array([None] * len(s), "Int64")']
)
def test_a_missing_value_is_zero(features, missing):
    assert not features(missing)[0].values(extraction.with_built_in_features(EXAMPLES)).any()


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ('s["turn"] - s["turn"].mean()', "another value of 'mine' in another batch"),
        ("np.random.random(len(s))", "another value of 'mine' in another batch"),
        ('pd.get_dummies(s["turn"], prefix="turn")', "in another batch"),
        ('{"turn": s["turn"]}', "gives the column 'turn', as another feature does"),
        ('{"a b": s["turn"]}', "use letters"),
        ("[1, 2]", "one value for each"),
        ("None", "one value for each"),
        ('["a"] * len(s)', "must be numbers"),
        ('s["decision"]', r"the feature mine failed \(.*mine.py, line 7\): LookupError: 'decision' is no number"),
        ('s.records[0]["decision"]', "KeyError: 'decision'"),
    ],
)
def test_a_feature_that_could_not_be_served_as_it_was_trained_is_refused(features, result, message):
    with pytest.raises(MatchlakeError, match=message):
        features(result)


def test_own_columns_of_any_unit_reach_the_members_alike_and_leave_the_others_as_stored(features):
    (stored,) = feature_table(STATES).to_batches()
    names = Cards.from_features(stored).names
    plain = FeatureEncoder(extraction.NUMERIC, list(card_games.HEROES), names, [], [[0, 1], [1, 2]])
    fitted = features('{"tiny": s["turn"] * 1e-6, "huge": s["turn"] * 1e5 + 1e7}')
    encoder = FeatureEncoder(**vars(plain) | {"own_features": fitted})
    matrix = encoder.matrix(encoder.encode_snapshots(EXAMPLES))
    own_columns = matching_columns(encoder, ["tiny", "h*ge"])
    tiny, huge = matrix[:, own_columns].T
    assert tiny == pytest.approx(huge, abs=1e-4)
    assert 3 < tiny.std() < 10
    assert np.array_equal(np.delete(matrix, own_columns, axis=1), plain.matrix(plain.encode(stored)))


def test_a_model_takes_a_tidied_feature_and_names_one_that_is_changed_or_missing(features, plugin, tmp_path):
    fitted, folder = features('{"double": s["turn"] * 2}'), Location.of(tmp_path / "model")
    for name, content in own_features.files(fitted, EXAMPLES).items():
        (folder / name).write(content)
    model = StoredModel("m", "hearthstone", folder, {"needs": [fitted[0].part.record]})

    def load(result):
        return own_features.load(model, plugin(f"@api.feature\ndef mine(s): return {result}", name="moved"))

    assert load('{"new": s["turn"], "double": s["turn"] + s["turn"]}')[0].columns == ["double"]
    with pytest.raises(UsageError, match="no longer gives the values of 'double' that model m"):
        load('{"double": s["turn"].clip(0, 5) * 2}')
    assert "matchlake_plugin_mine" not in sys.modules
    with pytest.raises(UsageError, match="model m needs the feature 'mine' of the plugin 'mine'"):
        own_features.load(model, Plugins())
    assert "matchlake_plugin_mine" not in sys.modules


def test_a_part_reaches_another_process_without_its_file(plugin, tmp_path):
    part = plugin("@api.feature\ndef mine(s): return np.negative(s)", name="random").parts("feature")["mine"]
    (tmp_path / "random.py").unlink()
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).function(3), 'pyspark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(part)).split() == [b"-3", b"False"]


def test_two_plugins_keep_their_own_modules_of_one_name(tmp_path):
    parts = []
    for number in range(2):
        write(tmp_path / f"{number}/helpers.py", [f"NUMBER = {number}"])
        file = write(
            tmp_path / f"{number}/parts.py",
            [HEADER, "import helpers", "@api.feature", "def mine(s): return helpers.NUMBER"],
        )
        parts.append(Plugins([file]).parts("feature")["mine"])
    assert [part.function(None) for part in parts * 2] == [0, 1, 0, 1]
    assert [dependencies.of_plugins([part.plugin]).own_code for part in parts] == [
        {"helpers.py": b"NUMBER = 0\n"},
        {"helpers.py": b"NUMBER = 1\n"},
    ]


def test_a_plugin_may_be_a_module_of_a_package_which_is_packed_with_what_it_imports(tmp_path, monkeypatch):
    write(tmp_path / "team/__init__.py", [])
    write(tmp_path / "team/helpers.py", ["import psutil"])
    write(tmp_path / "team/.env", ["TOKEN=secret"])
    write(tmp_path / "team/parts.py", [HEADER, "from . import helpers", "@api.feature", "def mine(s): ..."])
    monkeypatch.syspath_prepend(tmp_path)
    plugins = Plugins(["team.parts"])
    assert list(plugins.parts("feature")) == ["mine"]
    needed = dependencies.of_plugins(plugins.read())
    assert needed.packages == {"numpy", "pandas", "pyarrow", "psutil"}
    assert list(needed.own_code) == ["team/__init__.py", "team/helpers.py", "team/parts.py"]

    monkeypatch.setattr(packing, "LEFT_OUT", {"matchlake"})  # Its own packages take long to archive.
    assert packing.pack(tmp_path / "a.tar", dependencies.Dependencies({"psutil"}, needed.own_code)) == ["psutil"]
    with tarfile.open(tmp_path / "a.tar") as archive:
        assert {"team/helpers.py", "psutil/__init__.py"} <= set(archive.getnames())


@pytest.mark.parametrize(
    ("text", "message"),
    [("x = 1", "has no feature or member"), ("x = (", "SyntaxError"), ("import no_such", "line 5.*install it")],
)
def test_a_broken_plugin_gets_one_line(plugin, text, message):
    with pytest.raises(MatchlakeError, match=message):
        plugin(text).parts("feature")


OWN_CLASS = """
@api.member
class mine:
    def fit(self, matrix, labels):
        self.weights = matrix.T @ (labels - 0.5) / len(labels)
    def decision_function(self, matrix):
        return matrix @ self.weights
"""
PIPELINE = """
from sklearn import feature_selection, linear_model, pipeline, preprocessing
def squash(matrix): return np.tanh(matrix)
@api.member
def mine():
    steps = preprocessing.FunctionTransformer(FUNCTION), feature_selection.SelectKBest(k=2)
    return pipeline.make_pipeline(*steps, linear_model.LogisticRegression())
"""
FOREST = "from sklearn.ensemble import ExtraTreesClassifier as E\n@api.member\ndef mine(): return E(20, max_depth=4)"
LIGHTGBM = "import lightgbm\n@api.member\ndef mine(): return lightgbm.LGBMClassifier(n_estimators=9, verbose=-1)"


@pytest.mark.parametrize("text", [OWN_CLASS, PIPELINE.replace("FUNCTION", "squash"), FOREST, LIGHTGBM])
def test_a_classifier_is_stored_without_a_pickle_and_served_with_its_importances(member, examples, text):
    (matrix, labels), learner = examples, own_members.learner(member(text))
    fit, again = (learner.fit(matrix[:400].copy(), labels[:400], {}, 7) for _ in range(2))
    served = MemberSpec("mine", learner, {}).to_member(fit)
    assert roc_auc_score(labels[400:], served.matrix_logits(matrix[400:])) > 0.75
    assert fit.importance.argmax() == 2
    assert np.array_equal(fit.importance, again.importance)
    names = zipfile.ZipFile(io.BytesIO(fit.weights)).namelist()
    assert {name.rpartition(".")[2] for name in names} <= {"json", "npy", "bin"}


def test_a_plugin_may_take_its_member_from_a_module_beside_it(member, examples, tmp_path):
    write(tmp_path / "beside.py", [HEADER + LIGHTGBM])
    assert own_members.learner(member("from beside import mine")).fit(*examples, {}, 0).importance.argmax() == 2


def test_a_member_whose_class_has_changed_or_moved_is_refused(member, plugin, examples):
    weights = own_members.learner(member(OWN_CLASS)).fit(*examples, {}, 0).weights
    with pytest.raises(UsageError, match="does not predict what it did"):
        classifiers.load(weights, member(OWN_CLASS.replace("return matrix", "return -matrix")))
    with pytest.raises(MatchlakeError, match=r"plugin called 'mine\.py'"):
        classifiers.load(weights, plugin(OWN_CLASS, name="moved").parts("member")["mine"])


def test_a_lambda_is_refused_in_training(member, examples):
    with pytest.raises(MatchlakeError, match=r"holds a lambda"):
        own_members.learner(member(PIPELINE.replace("FUNCTION", "lambda x: x"))).fit(*examples, {}, 0)


@pytest.mark.parametrize(
    "name",
    [
        "planted.run",
        "posix.getcwd",
        "numpy.load",
        "numpy.memmap",
        "sklearn.utils.parallel.Parallel",
        "sklearn.base.copy",
        "subprocess.Popen",
    ],
)
def test_a_stored_member_cannot_name_other_code(member, examples, tmp_path, monkeypatch, name):
    write(tmp_path / "planted.py", ["def run(matrix): return matrix"])
    monkeypatch.syspath_prepend(tmp_path)
    part = member("import subprocess" + PIPELINE.replace("FUNCTION", "squash"))
    weights = zipfile.ZipFile(io.BytesIO(own_members.learner(part).fit(*examples, {}, 0).weights))
    module, _, attribute = name.rpartition(".")
    with zipfile.ZipFile(edited := io.BytesIO(), "w") as archive:
        for entry in weights.namelist():
            content = weights.read(entry).replace(b'"squash"', json.dumps(attribute).encode())
            archive.writestr(entry, content.replace(b"matchlake_plugin_mine", module.encode()))
    with pytest.raises(MatchlakeError, match=f"holds '{name}'"):
        classifiers.load(edited.getvalue(), part)
    assert "planted" not in sys.modules


def test_a_built_in_recipe_gains_the_members_and_a_file_has_what_it_lists(tmp_path):
    manual.write_files("your-model.md", tmp_path)
    plugins = Plugins([tmp_path / "my_parts.py"])
    assert list(recipes.load("fast", plugins).learners) == ["lightgbm", "boosted"]
    (tmp_path / "r.toml").write_text("\ufeff" + manual.blocks("plugins.md", "toml")[0], newline="\r\n")
    recipe = recipes.load(str(tmp_path / "r.toml"), plugins)
    assert list(recipe.learners) == ["lightgbm", "logistic", "card_network", "small_forest"]
    assert recipe.file.members["lightgbm"].settings.items() >= {"num_leaves": 31, "max_trees": 120}.items()
    assert [part.name for part in recipe.features] == ["pressure"]


def test_a_member_cannot_hide_behind_a_built_in_one(plugin):
    with pytest.raises(UsageError, match="name of a built-in one"):
        recipes.load("paper", plugin(FOREST.replace("mine", "random_forest")))


@pytest.mark.parametrize("name", recipes.BUILT_IN)
def test_a_copy_of_a_built_in_recipe_is_the_same_recipe(name):
    path = manual.DOCS.parent / f"lib/matchlake/hearthstone/recipes/{name}.toml"
    assert recipes.load(str(path), Plugins()).file == recipes.load(name, Plugins()).file


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[members.boosted]", "needs a line such as extends"),
        ('extends = "fast"\n[members.nope]', "no learner 'nope'.*--plugin"),
        ('extends = "fast"\nfeatures = ["nope"]', "no feature 'nope'"),
        ('extends = "fast"\nmembers.boosted.row = 500', "member boosted.*unknown setting `row`"),
        ('extends = "fast"\nmembers.boosted.settings.depth = 2', "member boosted.*unexpected keyword argument 'depth'"),
        ('extends = "fast"\nmembers.lightgbm.settings.n_estimators = 9', "no setting 'n_estimators'"),
        ('extends = "fast"\nmembers."../a".learner = "linear"', "matching regex"),
        ('extends = "fast"\nmembers.lightgbm.settings.num_leaves = "many"', "settings are refused.*num_leaves"),
        ('extends = "fast"\nmembers.lightgbm.settings.num_iterations = 0', "whole number above 0"),
        ('extends = "fast"\nmembers.forest.settings.max_depth = -1', "settings are refused.*max_depth"),
        ('extends = "default"\nmembers.card_network.settings.card_width = -1', "whole number above 0"),
        ('extends = "fast"\nmembers.stack.learner = "linear"', "called stack"),
        ('extends = "fast"\nmembers.linear.search.C = [1, 2]', "unknown setting `search`"),
        ('extends = "paper"\n[members.card_network]', 'needs method = "blend"'),
        ('extends = "paper"\nmembers.boosted.search.max_depth = [0, 3]', "above zero"),
    ],
)
def test_a_mistake_in_a_recipe_is_named_before_any_training(tmp_path, text, message):
    manual.write_files("your-model.md", tmp_path)
    with pytest.raises(UsageError, match=message):
        recipes.load(write(tmp_path / "r.toml", [text]), Plugins([tmp_path / "my_parts.py"]))
