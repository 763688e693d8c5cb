"""The pages that help people to be asked less. Importing a module registers its pages."""

from console.autonomy.admin import proposals, review

__all__ = ["proposals", "review"]
