"""The transaction, the pass registry and reports."""
