"""Requesting and deciding approvals, and the rules that say who may."""
