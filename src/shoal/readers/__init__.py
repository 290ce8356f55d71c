"""Turns users' files into blocks of items."""
