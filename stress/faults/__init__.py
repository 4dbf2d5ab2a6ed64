"""Threads, processes, Ctrl-C and memory. Each module is one check, and has

- ``cases(quick)``, the names of its cases, and
- ``run(case, quick)``, which raises on a fault, and otherwise says what it did.
"""
