"""Which of a job's variables a baseline records."""

import pytest

from regress_action.engine.environment import settings_in

COMMIT = "3f2a1c9d07" * 4
EVENT = {
    "GITHUB_SHA": COMMIT,
    "GITHUB_RUN_NUMBER": "8",
    "GITHUB_REF_NAME": "4/merge",
    "GITHUB_HEAD_REF": "debug",
}


@pytest.mark.parametrize(
    "setting", [{"OMP_NUM_THREADS": "8"}, {"GPU_ID": "4"}, {"BUILD_TYPE": "debug"}, {"BUILD_NUMBER": "9"}]
)
def test_a_setting_counts_even_where_it_equals_a_fact_of_the_event(setting):
    assert settings_in(EVENT | setting) == setting


@pytest.mark.parametrize(
    "copy", [{"BUILD_NUMBER": "8"}, {"PR": "4"}, {"CI_BRANCH_NAME": "debug"}, {"VERSION": COMMIT}]
)
def test_a_copy_of_a_fact_does_not(copy):
    assert settings_in(EVENT | copy) == {}
