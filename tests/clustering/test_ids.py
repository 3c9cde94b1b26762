import pytest
from hypothesis import given
from hypothesis import strategies as st

from selid.clustering.ids import format_cluster, parse_cluster
from selid.errors import SelidError


@given(st.integers(0, 2**64 - 1))
def test_an_id_survives_as_text(cluster):
    text = format_cluster(cluster)
    assert len(text) == 17
    assert parse_cluster(text) == cluster


@pytest.mark.parametrize(
    "text", ["", "c12", "0" * 17, "c" + "g" * 16, "c-" + "1" * 15, "c" + "1" * 16 + "\n"]
)
def test_other_text_is_refused(text):
    with pytest.raises(SelidError, match="not a cluster id"):
        parse_cluster(text)
