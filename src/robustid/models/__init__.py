"""Immutable models that compute their response and its sensitivities. They know nothing of estimation."""
