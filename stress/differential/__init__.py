"""Generates calls of every decoder, and compares each with `minrisk.reference`."""
