"""Mutation testing of the core: do the Python tests notice a small change to it?"""
