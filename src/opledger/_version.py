"""The package's version, apart from `opledger` itself so that any module may import it."""

__version__ = "0.1.0"
