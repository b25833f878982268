"""Everything that the page's JavaScript can ask or upload."""

from explorer.web.backend.routes import Call
from explorer.web.core import calls as core
from explorer.web.core import corpora, jobs
from explorer.web.doctor import calls as doctor
from explorer.web.explore import export, places, view
from explorer.web.files import calls as files
from explorer.web.inputs import calls as inputs
from explorer.web.inspector import calls as inspector
from explorer.web.learn import lessons
from explorer.web.tokenizers import calls as tokenizers
from explorer.web.train import calls as train
from explorer.web.weights import calls as weights

SHARED = (core, corpora, jobs, tokenizers)
EXPLORE = (view, places, export, inputs, inspector)
FEATURES = (*SHARED, *EXPLORE, files, doctor, train, lessons, weights)
CALLS: list[Call] = [call for feature in FEATURES for call in feature.CALLS]
RECEIVERS = corpora.RECEIVERS | tokenizers.RECEIVERS | weights.RECEIVERS
