"""Fuzzing a parser with valid text and small edits of it, so that most examples reach the assertion."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

import robustid as rid


def assert_majority_is_checked(valid_texts, tokens, check_text):
    """`check_text` must pass or raise InputError for every edit, and pass for most examples."""
    outcomes = Counter()

    @settings(max_examples=200)
    @given(valid_texts, st.integers(0, 60), st.integers(0, 2), st.sampled_from(["", *tokens]))
    def check_example(text, position, deleted_count, token):
        position %= len(text) + 1
        for candidate in (text, text[:position] + token + text[position + deleted_count :]):
            try:
                check_text(candidate)
                outcomes["checked"] += 1
            except rid.InputError:
                outcomes["rejected"] += 1

    check_example()
    assert outcomes["checked"] > outcomes["rejected"] > 0
