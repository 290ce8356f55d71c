"""The steps around a method: ingest, describe, validate and persist."""
