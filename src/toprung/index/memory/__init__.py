"""The index in this process's memory."""

from toprung.index.memory.index import MemoryIndex

__all__ = ["MemoryIndex"]
