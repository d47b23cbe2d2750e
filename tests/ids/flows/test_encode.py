from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.encode import CLIP, ENCODINGS, FeatureEncoder
from ids.flows.table import FlowTable

TRAIN = np.arange(80)


def table_of(**features):
    words = frozenset(name for name, c in features.items() if isinstance(c, pd.Categorical))
    return FlowTable("flows", "table", "", features, words, None, None)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_held_out_flows_do_not_shape_the_encoder(clean, encoding):
    features = {name: column.copy() for name, column in clean.features.items()}
    for column in features.values():
        column[len(TRAIN) :] = 1e6
    attack = clean.labels.attack ^ (np.arange(len(clean)) >= len(TRAIN))
    changed = replace(clean, features=features, labels=replace(clean.labels, attack=attack))
    one, other = (FeatureEncoder.fit(t, TRAIN, encoding).transform(clean) for t in (clean, changed))
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_stored_encoder_encodes_alike(clean, encoding):
    encoder = FeatureEncoder.fit(clean, TRAIN, encoding)
    restored = FeatureEncoder.restore(encoder.stored())
    np.testing.assert_array_equal(restored.transform(clean), encoder.transform(clean))


def test_numbers_are_logged_standardised_and_finite():
    table = table_of(size=np.float32([0, 9, 99, np.nan, np.inf, 1e27]))
    encoded = FeatureEncoder.fit(table, np.arange(3)).transform(table)[:, 0]
    step = 1.5**0.5
    np.testing.assert_allclose(encoded, [-step, 0, step, -step, CLIP, CLIP], atol=1e-5)


def test_words_are_matched_by_text_and_the_unseen_are_rarest():
    encoder = FeatureEncoder.fit(table_of(app=pd.Categorical(list("aaab"))), np.arange(4))
    rare, common, unseen = encoder.transform(table_of(app=pd.Categorical(list("baA"))))[:, 0]
    assert common < rare < unseen


def test_missing_columns_are_named(clean):
    with pytest.raises(InputError, match="PROTOCOL"):
        FeatureEncoder.fit(clean, TRAIN).transform(table_of(size=np.float32([1])))
