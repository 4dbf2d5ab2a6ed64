"""Long runs that try to break the library. Each is a command: ``python -m stress.NAME``."""
