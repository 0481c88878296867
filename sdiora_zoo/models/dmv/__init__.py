"""Dependency models with valence, as products of grammars."""
