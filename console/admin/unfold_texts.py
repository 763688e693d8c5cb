"""Unfold ships no translations. Marking its texts that our pages show adds them to our catalogue."""

from django.utils.translation import gettext_noop

gettext_noop("Apply Filters")
gettext_noop("Dark")
gettext_noop("False")
gettext_noop("Light")
gettext_noop("Select value")
gettext_noop("System")
gettext_noop("Toggle password visibility")
gettext_noop("True")
gettext_noop("Type to search")
gettext_noop("Welcome back to")
gettext_noop("You have been successfully logged out from the administration")
