"""Makes the configuration match a file (docs/reference/apply.md), with one module per section of the file."""

from console.config.apply.whole_file import apply_config

__all__ = ["apply_config"]
