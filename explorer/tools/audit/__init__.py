"""Audits a fine-tuning data set: each record's length, loss mask and findings."""
