from itertools import pairwise

import explorer
from tests import references


def test_a_diff_is_the_stretches_between_shared_cuts():
    a, b = explorer.load("gpt2"), explorer.load("bert")
    for text in references.random_texts(100):
        cuts = [
            {0, len(text.encode()), *r.starts.tolist(), *r.ends.tolist()}
            for r in (a.tokenize(text), b.tokenize(text))
        ]
        shared = sorted(cuts[0] & cuts[1])
        pairs = pairwise(shared)
        expected = [(s, e) for s, e in pairs if any(s < cut < e for cut in cuts[0] ^ cuts[1])]
        assert [(region.start, region.end) for region in explorer.diff(a, b, text)] == expected
