"""The pages of releases. Importing a module registers its pages."""

from console.releases.admin import case_sets, cases, evaluations, rollouts, versions

__all__ = ["case_sets", "cases", "evaluations", "rollouts", "versions"]
