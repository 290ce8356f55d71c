"""Maths and block plumbing that several methods share."""
