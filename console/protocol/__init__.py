"""What a worker and a runner share: their messages, and how both name, mask and describe values.

A runner imports this on a project's Python, so it needs only the standard library, pydantic and ormsgpack. Its
imports are relative, because there the package has another name.
"""
